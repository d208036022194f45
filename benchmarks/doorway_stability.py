"""Counting the decisions that a visit reverses, each of which can fire a false alert."""

from collections import Counter, defaultdict


def list_decisions_by_track(events):
    """Return the published decisions of each track, in order: a name, or None for `unknown`."""
    decisions_by_track = defaultdict(list)
    for event in events:
        if event.get("status") in ("known", "unknown"):
            decisions_by_track[event["track"]].append(event["person"] and event["person"]["name"])
    return decisions_by_track


def count_reversals(events) -> Counter:
    """Count the named visits in `events`, and those with each kind of reversed decision."""
    counts = Counter()
    for decisions in list_decisions_by_track(events).values():
        if not (name := next(filter(None, decisions), None)):
            continue
        later_decisions = decisions[decisions.index(name) :]
        withdrawal_index = next((index for index, other in enumerate(later_decisions) if other != name), None)
        is_named_again = withdrawal_index is not None and name in later_decisions[withdrawal_index:]
        counts["named visits"] += 1
        counts["name withdrawn and given again"] += is_named_again
        counts["name withdrawn permanently"] += withdrawal_index is not None and not is_named_again
        counts["`unknown` published before `known`"] += decisions[0] is None
    return counts


def format_reversals(counts):
    return "; ".join(f"{title}: {count}" for title, count in counts.items()) or "named visits: 0"
