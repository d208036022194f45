// The tables and the chart of the Reports page. All times are in the site's time zone, not the browser's.

import { buildQuery, fetchJson, session } from "../api.js";
import { createBadge, createTable, h } from "../dom.js";
import { formatCount, formatNumber } from "../format.js";
import { openDialog } from "./dialog.js";

const STATUS_STYLES = { in: ["Entered", "success"], seen: ["Seen", "warning"] };
const HOURS_PER_AXIS_LABEL = 3;

/** Returns a function that formats a timestamp with the `Intl.DateTimeFormat` `options`. */
function createSiteFormatter(options) {
  const format = new Intl.DateTimeFormat(undefined, { ...options, hourCycle: "h23", timeZone: session.time_zone ?? undefined });
  return (timestamp) => format.format(new Date(timestamp));
}

const createNameButton = (person, date) =>
  h("div", h("button.name", { type: "button", onclick: () => openTimelineDialog(person, date) }, person.name), h("small", person.groups?.join(", ")));

const createSighting = (timeText, camera) => h("div", h("div", timeText), h("small", camera));

async function openTimelineDialog(person, date) {
  const timeline = await fetchJson(`reports/timeline?${buildQuery({ person: person.id, date })}`);
  const formatTime = createSiteFormatter({ timeStyle: "medium" });
  const rows = timeline.visits.map((visit) => [
    `${formatTime(visit.start)} – ${visit.in_view ? "now" : formatTime(visit.end)}`,
    createSighting(visit.camera, visit.direction && `Going ${visit.direction}`),
    visit.with.map(({ name }) => h("div", name)),
  ]);
  const content = rows.length ? createTable(["Time", "Camera", "In view with"], rows) : h("p.muted", "No visits on this day.");
  openDialog(`${timeline.person.name}, ${timeline.date}`, content);
}

/** Returns the roll call of a presence report, with at most `rowLimit` rows. */
export function renderPresence(report, rowLimit) {
  const formatDateTime = createSiteFormatter({ dateStyle: "medium", timeStyle: "short" });
  const formatTime = createSiteFormatter({ timeStyle: "medium" });
  const rows = report.rows.slice(0, rowLimit).map((row) => [
    h("div.row", h("span.check-box.print-only"), createNameButton(row.person)),
    createBadge(...STATUS_STYLES[row.status]),
    createSighting(row.in_view ? "In view" : formatTime(row.last_seen), row.last_camera),
  ]);
  const summary = `${formatCount(report.rows.length, "person", "people")} at ${formatDateTime(report.time)}, from visits since ${formatDateTime(report.since)}.`;
  return [h("p", summary), h("p.muted", report.notices.join(" ")), rows.length > 0 && createTable(["Name", "Status", "Last seen"], rows)];
}

export function renderAttendance(report, rowLimit) {
  const formatTime = createSiteFormatter({ timeStyle: "medium" });
  const hasDateColumn = report.from !== report.to;
  const rows = report.rows.slice(0, rowLimit).map((row) => [
    ...(hasDateColumn ? [row.date] : []),
    createNameButton(row.person, row.date),
    createSighting(formatTime(row.first_seen), row.first_camera),
    createSighting(row.in_view ? "In view" : formatTime(row.last_seen), row.last_camera),
  ]);
  const columnTitles = [...(hasDateColumn ? ["Date"] : []), "Name", "First seen", "Last seen"];
  return rows.length ? createTable(columnTitles, rows) : h("p.muted", "No one was seen.");
}

export function renderHourlyVisits({ date, hours }) {
  const formatTime = createSiteFormatter({ timeStyle: "short" });
  const maxCount = Math.max(...hours.map(({ named, unnamed }) => named + unnamed));
  const createSegment = (className, count) => h(`span.${className}`, { style: { height: `${(100 * count) / (maxCount || 1)}%` } });
  function createBar({ start, named, unnamed }, index) {
    const label = `${formatTime(start)}: ${formatNumber(named)} named, ${formatNumber(unnamed)} unnamed`;
    const axisLabel = index % HOURS_PER_AXIS_LABEL === 0 && h("small", formatTime(start));
    return h("div", { role: "img", title: label, "aria-label": label }, createSegment("unnamed", unnamed), createSegment("named", named), axisLabel);
  }
  return h(
    "figure.card.padded.stack",
    h("figcaption.row", h("small.grow", `${date}, at most ${formatCount(maxCount, "visit")} an hour`), h("small.legend.named", "Named"), h("small.legend.unnamed", "Unnamed")),
    h("div.bars", hours.map(createBar)),
  );
}
