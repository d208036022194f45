"""Fuzz the input parsers and validators with Hypothesis. Each input is a mutation of a valid one.

python -m scripts.fuzz [TARGET...] [--inputs 10000]

A failing input is minimized, printed, and saved in .hypothesis/, from which the next run retries it.
Add it as a regression test.
"""

import argparse
import logging
import socket
import sys
from contextlib import suppress

import hypothesis

from scripts.fuzz import backups, lists, messages, onvif, settings, streams, text_fields

FUZZ_TARGETS = {
    name: target
    for module in (messages, settings, text_fields, lists, streams, onvif, backups)
    for name, target in module.FUZZ_TARGETS.items()
}
INPUT_TIMEOUT_MS = 5000
_NETWORK_AUDIT_EVENTS = {"socket.connect", "socket.sendto", "socket.gethostbyname", "socket.gethostbyaddr"}


class NetworkAccessError(BaseException):
    """Not an `Exception`, so that the code under test cannot handle it."""


def forbid_network_access():
    """Make every connection and DNS query through Python's sockets fail before it starts."""
    get_address_info = socket.getaddrinfo

    def parse_numeric_address(host, port, family=0, type=0, proto=0, flags=0):
        if not flags & socket.AI_NUMERICHOST:
            raise NetworkAccessError(f"a DNS query for {host!r}")
        return get_address_info(host, port, family, type, proto, flags)

    def check_audit_event(event, arguments):
        if event in _NETWORK_AUDIT_EVENTS:
            raise NetworkAccessError(event, arguments)

    socket.getaddrinfo = parse_numeric_address
    sys.addaudithook(check_audit_event)


def run_target(target, seed_input, input_count):
    """Run the seed, which must be accepted, and its mutations. Return whether each mutation was accepted."""
    assert target.run_input(seed_input), "the seed was rejected"
    results = []

    def run_input(mutated_input):
        results.append(False)
        with suppress(*target.rejection_errors):
            results[-1] = bool(target.run_input(mutated_input))

    # Hypothesis derives the key of the saved failures from the function's source, which all targets share.
    run_input._hypothesis_internal_add_digest = target.run_input.__name__.encode()
    if input_count:
        configure_run = hypothesis.settings(
            max_examples=input_count,
            deadline=INPUT_TIMEOUT_MS,
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        configure_run(hypothesis.given(target.mutate_input(seed_input))(run_input))()
    else:
        target.mutate_input(seed_input).validate()
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", choices=FUZZ_TARGETS, help="default: all")
    parser.add_argument("--inputs", type=int, default=10_000, help="per target; 0 runs only the seed")
    arguments = parser.parse_args()
    logging.disable()
    # The ONVIF seed is recorded from a local server, so the seeds are built first.
    seeds = {name: FUZZ_TARGETS[name].build_seed() for name in arguments.targets or FUZZ_TARGETS}
    forbid_network_access()
    for name, seed_input in seeds.items():
        results = run_target(FUZZ_TARGETS[name], seed_input, arguments.inputs)
        print(
            f"{name}: no failure in {len(results):,} inputs, of which {sum(results):,} were accepted",
            flush=True,
        )


if __name__ == "__main__":
    main()
