// The tab's one stream of server-sent events. A browser allows only six connections to a host, so pages share it.

import { buildQuery, createSignalRenewer, sendRequest } from "./api.js";
import { throttleCalls } from "./dom.js";

const RECONNECT_DELAY_MS = 1500;
const STREAM_IDLE_TIMEOUT_MS = 10_000;
// A bulk enrollment sends a hint for each person, so reloads are coalesced.
const RELOAD_DELAY_MS = 300;
// `start` is included, because anything may have changed while the stream was closed.
const CHANGE_MESSAGE_NAMES = new Set(["start", "gallery", "correction", "rules", "cameras"]);

const messageTarget = new EventTarget();
const renewStreamSignal = createSignalRenewer();
let currentQuery = null;

const dispatchMessage = (name, data) => messageTarget.dispatchEvent(new CustomEvent(name, { detail: data }));

/** Makes every open view reload its data. */
export const dispatchDataChange = () => dispatchMessage("datachange");

const scheduleDataChange = throttleCalls(dispatchDataChange, RELOAD_DELAY_MS);

/**
 * Calls `handlers[name](data)` for each server-sent event, until `signal` aborts. There are two more names:
 * `disconnect`, with the error, before each reconnection; and `datachange`, after an edit on any screen.
 */
export function subscribeToEvents(handlers, signal) {
  for (const [name, handler] of Object.entries(handlers)) messageTarget.addEventListener(name, (event) => handler(event.detail), { signal });
}

/** Opens the stream with the previews of `previewCameraNames`, unless it is already open with the same ones. */
export function openEventStream(previewCameraNames = []) {
  const query = String(buildQuery({ preview: previewCameraNames, stats: true, hints: true }));
  if (query === currentQuery) return;
  currentQuery = query;
  maintainConnection(`events?${query}`, renewStreamSignal());
}

export function closeEventStream() {
  currentQuery = null;
  renewStreamSignal();
}

/** The stream is closed while the tab is hidden, so that the service encodes no unused previews. */
async function maintainConnection(path, signal) {
  while (!signal.aborted) {
    const attemptController = new AbortController();
    const attemptSignal = AbortSignal.any([signal, attemptController.signal]);
    const visibilityChange = new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { signal: attemptSignal }));
    try {
      if (document.hidden) await visibilityChange;
      else await Promise.race([visibilityChange, readEventStream(path, attemptSignal)]);
    } catch (error) {
      if (!signal.aborted) dispatchMessage("disconnect", error);
      await new Promise((resolve) => setTimeout(resolve, RECONNECT_DELAY_MS));
    }
    attemptController.abort();
  }
}

async function readEventStream(path, signal) {
  const reader = (await sendRequest(path, { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
  let partialMessage = "";
  while (true) {
    const idleTimer = setTimeout(() => reader.cancel(), STREAM_IDLE_TIMEOUT_MS);
    const { value: chunk } = await reader.read().catch(() => ({}));
    clearTimeout(idleTimer);
    if (chunk === undefined) throw new Error("the connection to the service was lost");
    const messages = (partialMessage + chunk).split("\n\n");
    partialMessage = messages.pop();
    for (const message of messages) {
      const [, name, data] = message.match(/^event: (\w+)\ndata: ([^\n]*)/) ?? [];
      if (name) dispatchMessage(name, JSON.parse(data));
      if (CHANGE_MESSAGE_NAMES.has(name)) scheduleDataChange();
    }
  }
}
