// The arrival feed: one row for each recent track that has an `identified` event.

import { createSignalRenewer, fetchJson } from "../api.js";
import { createBadge, createEmptyState, h, setChildren } from "../dom.js";
import { subscribeToEvents } from "../event_stream.js";
import { formatSubject, getStatusStyle } from "../format.js";
import { createAvatar, createEventPortrait, createListEntry } from "./faces.js";
import { createTime } from "./time.js";
import { openVisitDialog, selectDisplayedEvent } from "./visit.js";

const MAX_ROW_COUNT = 30;
const MAX_SIGHTING_COUNT = 300;

export function createArrivalFeed(signal) {
  const list = h("ol");
  const placeholder = createEmptyState("people", "No one yet", "People appear here as they pass a camera.");
  const rowsByTrackId = new Map();
  const renewSignal = createSignalRenewer();
  let sightingTrackIds = new Set();

  /** An unchanged row is not rebuilt, unless `forceRender` is set. */
  function renderRow(row, forceRender = false) {
    const event = selectDisplayedEvent([...row.eventsBySeq.values()].sort((a, b) => b.seq - a.seq));
    const hasSighting = sightingTrackIds.has(event.track);
    const renderKey = JSON.stringify([formatSubject(event), getStatusStyle(event), hasSighting]);
    if (!forceRender && row.renderKey === renderKey) return;
    row.renderKey = renderKey;
    const avatar = hasSighting ? createAvatar(null, `sightings/${event.track}`) : createEventPortrait(event);
    const detail = [createTime(row.time), ` · ${event.camera}`];
    const entry = createListEntry(avatar, formatSubject(event), detail, () => openVisitDialog(event.track), createBadge(...getStatusStyle(event)));
    // The button is reused, so that it keeps the keyboard focus and a click that has begun.
    if (row.element.firstChild) setChildren(row.element.firstChild, ...entry.children);
    else row.element.append(entry);
  }

  /** Adds `event` to the row of its track, which is created if necessary, and returns the row. */
  function addEvent(event) {
    if (!rowsByTrackId.has(event.track)) {
      rowsByTrackId.set(event.track, { element: h("li"), time: event.time, eventsBySeq: new Map() });
      list.prepend(rowsByTrackId.get(event.track).element);
    }
    const row = rowsByTrackId.get(event.track);
    row.eventsBySeq.set(event.seq, event);
    [...rowsByTrackId.keys()].slice(0, -MAX_ROW_COUNT).forEach(removeRow);
    placeholder.hidden = true;
    return row;
  }

  function removeRow(trackId) {
    rowsByTrackId.get(trackId).element.remove();
    rowsByTrackId.delete(trackId);
    sightingTrackIds.delete(trackId);
  }

  async function reloadFeed() {
    const options = { signal: AbortSignal.any([signal, renewSignal()]) };
    const previousSeqs = [...rowsByTrackId.values()].flatMap((row) => [...row.eventsBySeq.keys()]);
    const [{ events }, sightings] = await Promise.all([
      fetchJson(`history?type=identified&limit=${MAX_ROW_COUNT}`, options),
      fetchJson("sightings", options),
    ]);
    sightingTrackIds = new Set(sightings.map((sighting) => sighting.track));
    // The response replaces the events that were received before the request, because they may have been erased.
    for (const row of rowsByTrackId.values()) for (const seq of previousSeqs) row.eventsBySeq.delete(seq);
    events.reverse().forEach(addEvent);
    rowsByTrackId.forEach((row, trackId) => (row.eventsBySeq.size ? renderRow(row) : removeRow(trackId)));
    placeholder.hidden = rowsByTrackId.size > 0;
  }

  function handleSighting({ track: trackId }) {
    sightingTrackIds = new Set([...sightingTrackIds, trackId].slice(-MAX_SIGHTING_COUNT));
    if (rowsByTrackId.has(trackId)) renderRow(rowsByTrackId.get(trackId), true);
  }

  placeholder.hidden = true;
  subscribeToEvents({ datachange: reloadFeed, identified: (event) => renderRow(addEvent(event)), sighting: handleSighting }, signal);
  reloadFeed();
  return h("section.card.feed", h("h2", "Arrivals"), list, placeholder);
}
