// The Reports page: who is here now, attendance, and visits per hour.

import { buildQuery, createSignalRenewer, fetchJson, hasPermission, session } from "../api.js";
import { createDownloadButton } from "../components/download.js";
import { renderAttendance, renderHourlyVisits, renderPresence } from "../components/report_views.js";
import { createField, createHeading, createIconButton, createOptions, createSelect, h, setChildren, setChildrenKeepingFocus } from "../dom.js";
import { subscribeToEvents } from "../event_stream.js";
import { formatNumber, formatSentence } from "../format.js";

const ROW_LIMIT = 100;
const REFRESH_INTERVAL_MS = 15_000;

/**
 * Returns a section that shows `render(await loadReport(signal), rowLimit)`, and its `reload` function.
 * `reload(true)` also removes the row limit.
 */
function createReportSection({ title, controls, loadReport, render, signal }) {
  const [content, errorNotice, renewSignal] = [h("div.stack"), h("p.notice.error", { role: "alert" }), createSignalRenewer()];
  let rowLimit = ROW_LIMIT;
  async function reload(showsAllRows = false) {
    if (showsAllRows) rowLimit = Infinity;
    const requestSignal = AbortSignal.any([signal, renewSignal()]);
    try {
      const report = await loadReport(requestSignal);
      const showAllButton = report.rows?.length > rowLimit && h("button", { onclick: () => reload(true) }, `Show all ${formatNumber(report.rows.length)}`);
      setChildrenKeepingFocus(content, render(report, rowLimit), showAllButton);
      errorNotice.textContent = "";
    } catch (error) {
      if (requestSignal.aborted) return;
      errorNotice.textContent = formatSentence(error.message);
      // If the service is unreachable, the last roll call is still useful, and it states its time.
      if (error.status === 422) setChildren(content);
    }
  }
  const element = h("section.stack.site-report", { "aria-label": title }, h("div.row", h("h2.grow", title), controls), errorNotice, content);
  return { element, reload };
}

function createPage(signal, urlParameters) {
  const createDateInput = (name) => h("input", { name, type: "date", value: urlParameters.get(name) });
  const initialGroup = urlParameters.get("group");
  const groupSelect = createSelect("group", [["", "Everyone"], ...(initialGroup ? [[initialGroup, initialGroup]] : [])], initialGroup);
  const form = h(
    "form.card.padded.fields",
    { onchange: applyFilters },
    createField("From", createDateInput("from")),
    createField("To", createDateInput("to")),
    createField("Group", groupSelect),
  );
  const getFilters = () => Object.fromEntries(new FormData(form));
  const fetchReport = (name, parameters, signal) => fetchJson(`reports/${name}?${buildQuery(parameters)}`, { signal });
  const createExportButton = (label, extension) =>
    createDownloadButton(label, `facestream-attendance.${extension}`, () => `reports/attendance.${extension}?${buildQuery(getFilters())}`);

  async function loadPresence(signal) {
    const report = await fetchReport("presence", { group: getFilters().group }, signal);
    const notices = [...report.notices, groupSelect.value && `Only the group ${groupSelect.value} is listed.`];
    return { ...report, notices, rows: report.rows.filter(({ status }) => status !== "out") };
  }

  async function printRollCall() {
    await presence.reload(true);
    print();
  }

  const presence = createReportSection({
    title: "Here now",
    controls: h("button", { onclick: printRollCall }, "Print roll call"),
    loadReport: loadPresence,
    render: renderPresence,
    signal,
  });
  const attendance = createReportSection({
    title: "Attendance",
    controls: hasPermission("export_history") && [createExportButton("Export CSV", "csv"), createExportButton("Export xlsx", "xlsx")],
    loadReport: (signal) => fetchReport("attendance", getFilters(), signal),
    render: renderAttendance,
    signal,
  });
  const hourlyVisits = createReportSection({
    title: "Visits per hour",
    loadReport: (signal) => fetchReport("visits", { date: getFilters().to, group: getFilters().group }, signal),
    render: renderHourlyVisits,
    signal,
  });
  const reloadSections = () => [presence, attendance, hourlyVisits].forEach(({ reload }) => reload());

  function applyFilters() {
    history.replaceState(null, "", `#/reports?${buildQuery(getFilters())}`);
    reloadSections();
  }

  async function reloadPage() {
    reloadSections();
    const names = (await fetchJson("groups", { signal })).map(({ name }) => name);
    const options = [...new Set(["", ...names, groupSelect.value])].map((name) => [name, name || "Everyone"]);
    setChildren(groupSelect, createOptions(options, groupSelect.value));
  }

  // Replacing the table would discard the keyboard focus in it.
  const isRefreshDue = () => !document.hidden && !presence.element.querySelector("table:focus-within");
  const timer = setInterval(() => isRefreshDue() && presence.reload(), REFRESH_INTERVAL_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
  subscribeToEvents({ datachange: reloadPage }, signal);
  reloadPage();
  presence.element.classList.add("roll-call");
  const zoneNote = h("p.muted", `Times are in ${session.time_zone ?? "this browser's time zone"}. “To” defaults to today, and “From” to the same day.`);
  const heading = createHeading("Reports", createIconButton("refresh", "Refresh", reloadPage));
  return [heading, presence.element, form, zoneNote, hourlyVisits.element, attendance.element];
}

export default { title: "Reports", iconPath: "M4 20h16M7 16v-5M12 16V5M17 16V9", permission: "view_history", createPage };
