// The Health page: current problems, latency and throughput charts, cameras and outputs.

import { fetchJson } from "../api.js";
import { computeMax, computeMean, computeMedian, computeSum, createChart } from "../components/chart.js";
import { createBadge, createHeading, createTable, h, setChildren } from "../dom.js";
import { formatCount, formatDuration, formatNumber, formatSentence, getStatusStyle } from "../format.js";

// The service provides one sample per second.
const MAX_SAMPLE_COUNT = 900;
const POLL_INTERVAL_MS = 2000;
const POLL_TIMEOUT_MS = 4000;
const STAGE_TITLES = {
  end_to_end: "From packet to event",
  decode: "Decode",
  detect: "Detect",
  queue: "Wait for a worker",
  features: "Embed",
  solve: "Solve",
  store: "Store",
};

const createTile = (title, value, variant = "") => h("div.card.padded", h("dt", title), h(`dd.metric.${variant}`, value));

function listProblems({ stats, outputs, warnings }) {
  if (!stats) return ["the hub does not respond"];
  const offlineCount = Object.values(stats.cameras).filter((camera) => !camera.online).length;
  return [
    !stats.workers && "no worker is connected, so no one is being recognised",
    stats.history_error && `events are not being stored: ${stats.history_error}`,
    offlineCount && `${formatCount(offlineCount, "camera is", "cameras are")} offline`,
    ...Object.entries(stats.cameras).map(([name, { online, reason }]) => online && reason && `camera ${name}: ${reason}`),
    ...outputs.map(({ name, error }) => error && `${name}: ${error}`),
    ...warnings,
  ].filter(Boolean);
}

function createOverview({ stats, viewers }) {
  const cameras = Object.values(stats.cameras);
  const onlineCount = cameras.filter((camera) => camera.online).length;
  return h(
    "dl.tiles",
    createTile("Cameras online", `${onlineCount} of ${cameras.length}`, onlineCount < cameras.length ? "error" : ""),
    createTile("Workers", stats.workers, stats.workers ? "" : "error"),
    createTile("Faces waiting", stats.queue),
    createTile("People", formatNumber(stats.people)),
    createTile("Viewers", viewers),
  );
}

function createCharts(samples) {
  const latencyCharts = Object.entries(STAGE_TITLES).map(([stage, title]) =>
    createChart(title, "ms", samples, [
      [(sample) => sample.latency_ms[stage]?.p50, computeMedian],
      [(sample) => sample.latency_ms[stage]?.p95, computeMax],
    ]),
  );
  latencyCharts[0].classList.add("double");
  const dropsByReason = Map.groupBy(samples.flatMap((sample) => Object.entries(sample.drops)), ([reason]) => reason);
  const dropLabels = [...dropsByReason].map(
    ([reason, entries]) => `${reason.replaceAll("_", " ")}: ${formatNumber(computeSum(entries.map(([, count]) => count)))}`,
  );
  const createRateChart = (title, getValue) => createChart(title, "/ s", samples, [[getValue, computeMean]]);
  return [
    h("div.row", h("h2", "Latency by stage"), h("small", "median, and 95th percentile in the paler line")),
    h("div.charts", latencyCharts),
    h("div.row", h("h2", "Rates"), h("small", dropLabels.length ? `dropped (${dropLabels.join(", ")})` : "nothing was dropped")),
    h(
      "div.charts.three",
      createRateChart("Frames received", (sample) => sample.frames_per_s),
      createRateChart("Faces matched", (sample) => sample.faces_per_s),
      createRateChart("Drops", (sample) => computeSum(Object.values(sample.drops))),
    ),
  ];
}

function createCameraRow([name, { online, reason, frames_per_s: frameRate, last_frame_age_s: frameAgeS }]) {
  const status = [createBadge(...getStatusStyle({ status: online ? "online" : "offline" })), reason && h("div", h("small", reason))];
  return [name, status, formatNumber(frameRate), frameAgeS < 1 ? "now" : `none for ${formatDuration(frameAgeS)}`];
}

const createOutputRow = ({ name, error, backlog }) => [
  name,
  error ? createBadge("Failing", "error") : createBadge("Working", "success"),
  formatNumber(backlog),
];

function createPage(signal) {
  const statusElement = h("span");
  const body = h("div.stack");
  let samples = [];
  let lastPollTimeMs = -Infinity;

  function renderHealth(health) {
    const latestSampleTime = samples.at(-1)?.time ?? "";
    samples = [...samples, ...health.trend.filter((sample) => sample.time > latestSampleTime)].slice(-MAX_SAMPLE_COUNT);
    const problems = listProblems(health);
    const cameraRows = Object.entries(health.stats?.cameras ?? {}).map(createCameraRow);
    const outputRows = health.outputs.map(createOutputRow);
    setChildren(statusElement, problems.length ? createBadge("Needs attention", "error") : createBadge("All is well", "success"));
    setChildren(
      body,
      problems.map((text) => h("p.notice.error", formatSentence(text))),
      health.stats && createOverview(health),
      samples.length > 0 && createCharts(samples),
      cameraRows.length > 0 && [h("h2", "Cameras"), createTable(["Name", "State", "Frames/s", "Last frame"], cameraRows)],
      outputRows.length > 0 && [h("h2", "Integrations"), createTable(["Name", "State", "Events behind"], outputRows)],
    );
  }

  async function pollHealth() {
    try {
      if (document.hidden) return;
      const seconds = Math.min(Math.ceil((Date.now() - lastPollTimeMs) / 1000) + 2, MAX_SAMPLE_COUNT);
      renderHealth(await fetchJson(`health?warnings=true&seconds=${Math.max(seconds, 1)}`, { signal, timeoutMs: POLL_TIMEOUT_MS }));
      lastPollTimeMs = Date.now();
    } catch (error) {
      setChildren(statusElement, createBadge("No response", "error"));
      setChildren(body, h("p.notice.error", `${formatSentence(error.message)} Trying again…`));
    } finally {
      if (!signal.aborted) setTimeout(pollHealth, POLL_INTERVAL_MS);
    }
  }

  pollHealth();
  return [createHeading("Health", statusElement), body];
}

export default { title: "Health", iconPath: "M3 12h4l3-7 4 14 3-7h4", permission: "view_status", createPage };
