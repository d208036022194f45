// The region editor's shapes, and their conversion from and to camera settings. Coordinates are fractions of the frame.
// A shape is {kind: "watch" | "ignore" | "line", points}. A line also has `anchor`, and `sign`, which selects its inner side.

export const MAX_POINT_COUNT = 64;
const REGION_KINDS = ["watch", "ignore"];
const INWARD_VECTORS = { up: [0, -1], down: [0, 1], left: [-1, 0], right: [1, 0] };
export const KIND_LABELS = { watch: "Watch region", ignore: "Ignore region", line: "Line" };

const computeDotProduct = ([x1, y1], [x2, y2]) => x1 * x2 + y1 * y2;
const computeSide = ([x1, y1], [x2, y2], [x, y]) => Math.sign((x2 - x1) * (y - y1) - (y2 - y1) * (x - x1));
const listCorners = ([left, top, right, bottom]) => [[left, top], [right, top], [right, bottom], [left, bottom]];

export const clampPoint = (point) => point.map((value) => Math.round(1000 * Math.min(Math.max(value, 0), 1)) / 1000);

export const interpolatePoints = ([x1, y1], [x2, y2], fraction) => [x1 + (x2 - x1) * fraction, y1 + (y2 - y1) * fraction];

export const listEdges = (points) => points.map((point, index) => [point, points[(index + 1) % points.length]]);

export function computeBounds(points) {
  const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
  return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
}

/** Returns `points` moved by `offset`, or by as much of it as keeps them in the frame. */
export function translatePoints(points, offset) {
  const bounds = computeBounds(points);
  const [dx, dy] = offset.map((value, axis) => Math.min(Math.max(value, -bounds[axis]), 1 - bounds[axis + 2]));
  return points.map(([x, y]) => clampPoint([x + dx, y + dy]));
}

/** Returns a vector that is perpendicular to the line, toward its inner side. */
export const computeInwardNormal = ({ points: [[x1, y1], [x2, y2]], sign }) => [sign * (y1 - y2), sign * (x2 - x1)];

/** Returns the line through `points` whose inner side is toward `inward`. */
export function createLine(points, inward, anchor = "face") {
  const sign = Math.sign(computeDotProduct(computeInwardNormal({ points, sign: 1 }), INWARD_VECTORS[inward])) || 1;
  return { kind: "line", points, sign, anchor };
}

/** Returns the key of `INWARD_VECTORS` that is nearest to the line's normal. */
export function computeInward(line) {
  const computeAlignment = (name) => computeDotProduct(computeInwardNormal(line), INWARD_VECTORS[name]);
  return Object.keys(INWARD_VECTORS).reduce((best, name) => (computeAlignment(name) > computeAlignment(best) ? name : best));
}

/** For immediate feedback only. The server also rejects edges that touch, and polygons without an area. */
export function hasCrossingEdges({ points }) {
  const edges = listEdges(points);
  const separatesEndpoints = (edge, [start, end]) => computeSide(...edge, start) * computeSide(...edge, end) < 0;
  return edges.some((first) => edges.some((second) => separatesEndpoints(first, second) && separatesEndpoints(second, first)));
}

export function getShapeLabel(shape, shapes) {
  const number = shapes.filter(({ kind }) => kind === shape.kind).indexOf(shape) + 1;
  return shape.kind === "line" ? KIND_LABELS.line : `${KIND_LABELS[shape.kind]} ${number}`;
}

export function parseShapes(settings) {
  const parseRegion = (region) => (Array.isArray(region[0]) ? structuredClone(region) : listCorners(region));
  const regions = REGION_KINDS.flatMap((kind) => (settings[kind] ?? []).map((region) => ({ kind, points: parseRegion(region) })));
  const { line } = settings;
  return line ? [...regions, createLine([line.start, line.end], line.inward, line.anchor)] : regions;
}

/** Returns {watch, ignore, line}. A region that is still a rectangle keeps that form. */
export function serializeShapes(shapes) {
  function serializeRegion({ points }) {
    const bounds = computeBounds(points);
    return String(listCorners(bounds)) === String(points) ? bounds : points;
  }
  const [watch, ignore] = REGION_KINDS.map((name) => shapes.filter(({ kind }) => kind === name).map(serializeRegion));
  const line = shapes.find(({ kind }) => kind === "line");
  return { watch, ignore, line: line ? { start: line.points[0], end: line.points[1], inward: computeInward(line), anchor: line.anchor } : null };
}

/** Returns the settings as lines for a camera's section of the configuration file, indented as in the manual. */
export function formatYaml({ watch, ignore, line, presence }) {
  const formatValue = (value) => (Array.isArray(value) ? `[${value.map(formatValue).join(", ")}]` : value);
  const formatBlock = (key, items) => (items.length ? [`${key}:`, ...items.map((item) => `  ${item}`)] : []);
  const lines = [
    ...Object.entries({ watch, ignore }).flatMap(([key, regions]) => formatBlock(key, regions.map((region) => `- ${formatValue(region)}`))),
    ...formatBlock("line", Object.entries(line ?? {}).map(([key, value]) => `${key}: ${formatValue(value)}`)),
    ...(presence ? [`presence: ${presence}`] : []),
  ];
  return lines.map((text) => `    ${text}\n`).join("");
}
