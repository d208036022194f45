// An SVG line chart of a time series, and the functions that aggregate its samples.

import { h } from "../dom.js";
import { formatNumber } from "../format.js";

const MAX_BUCKET_COUNT = 60;
const MIN_BUCKET_WIDTH_MS = 2000;
// Events are sparse, so points up to this many buckets apart are connected.
const MAX_GAP_BUCKETS = 4;
const MINUTE_MS = 60_000;

export const computeSum = (values) => values.reduce((sum, value) => sum + value, 0);
export const computeMean = (values) => computeSum(values) / values.length;
export const computeMedian = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
export const computeMax = (values) => Math.max(...values);

/** Returns the smallest 1, 2 or 5 times a power of ten that is at least `value`. */
function computeAxisMax(value) {
  const magnitude = 10 ** Math.floor(Math.log10(value || 1));
  return magnitude * [1, 2, 5, 10].find((factor) => factor * magnitude >= value);
}

/** Each of `lines` is [getValue(sample), aggregate(values)]. The first line is the primary one. */
export function createChart(title, unit, samples, lines) {
  const endTimeMs = +new Date(samples.at(-1).time);
  const spanMs = Math.max(Math.ceil((endTimeMs - new Date(samples[0].time)) / MINUTE_MS), 1) * MINUTE_MS;
  // Buckets are aligned to absolute time, so that a line keeps its shape as it scrolls.
  const getBucket = (time) => Math.floor(new Date(time) / Math.max(spanMs / MAX_BUCKET_COUNT, MIN_BUCKET_WIDTH_MS));
  const [firstBucket, lastBucket] = [getBucket(endTimeMs - spanMs), getBucket(endTimeMs)];
  const series = lines.map(([getValue, aggregate]) => {
    const buckets = Map.groupBy(samples.filter((sample) => getValue(sample) !== undefined), (sample) => getBucket(sample.time));
    return [...buckets].map(([bucket, bucketSamples]) => [bucket, aggregate(bucketSamples.map(getValue))]);
  });
  const axisMax = computeAxisMax(computeMax([0, ...series.flat().map(([, value]) => value)]));
  function formatPathCommand([bucket, value], index, points) {
    const command = points[index - 1]?.[0] >= bucket - MAX_GAP_BUCKETS ? "L" : "M";
    return `${command}${(100 * (bucket - firstBucket)) / (lastBucket - firstBucket)} ${100 - (100 * value) / axisMax}h0`;
  }
  const paths = series.map((points, index) => h(`path.${index ? "secondary" : ""}`, { d: points.map(formatPathCommand).join("") }));
  const latestLabel = series[0].length ? `${formatNumber(series[0].at(-1)[1])} ${unit}` : "idle";
  return h(
    "figure.card.chart",
    h("figcaption.row", h("h3", title), h("strong", latestLabel)),
    h("small", `${formatNumber(axisMax)} ${unit}`),
    h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, paths.reverse()),
    h("div.row", h("small", `${Math.round(spanMs / MINUTE_MS)} min ago`), h("small", "now")),
  );
}
