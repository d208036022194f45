// The notice that a page of live data shows while that data may be outdated.

import { h } from "../dom.js";
import { subscribeToEvents } from "../event_stream.js";
import { formatSentence } from "../format.js";

// The hub publishes a `stats` event every second. After this long without one, it is considered down.
const STATS_TIMEOUT_MS = 5000;

export function createConnectionNotice(signal, onDisconnect) {
  const notice = h("p.notice.error", { role: "alert" });
  let statsTimer;

  function restartStatsTimer() {
    clearTimeout(statsTimer);
    statsTimer = setTimeout(() => handleDisconnect(new Error("the hub does not respond")), STATS_TIMEOUT_MS);
  }

  function handleStats({ workers: workerCount, history_error: historyError }) {
    restartStatsTimer();
    if (!workerCount) notice.textContent = "No worker is connected, so no one is being recognised.";
    else notice.textContent = historyError ? `Events are not being stored: ${historyError}.` : "";
  }

  function handleDisconnect(error) {
    clearTimeout(statsTimer);
    notice.textContent = `${formatSentence(error.message)} Trying again…`;
    onDisconnect?.();
  }

  subscribeToEvents({ start: restartStatsTimer, stats: handleStats, disconnect: handleDisconnect }, signal);
  restartStatsTimer();
  return notice;
}
