// The quality report of a camera: the share of visits named, why the rest were not, advice, and histograms.

import { createSignalRenewer, fetchJson, hasPermission, sendRequest } from "../api.js";
import { createBadge, createField, createSelect, h, setChildren } from "../dom.js";
import { capitalizeText, formatCount, formatNumber, formatSentence } from "../format.js";
import { openDialog, openFormDialog } from "./dialog.js";

const REFRESH_INTERVAL_MS = 5000;
const PERIOD_OPTIONS = [["1", "Today"], ["7", "Last 7 days"], ["30", "Last 30 days"]];
const VERDICT_STYLES = {
  good: ["Good", "success"],
  marginal: ["Marginal", "warning"],
  poor: ["Poor", "error"],
  too_few_visits: ["Too few visits for a verdict", ""],
};

const formatPercentage = (value, total) => `${(100 * value) / total}%`;

function describeBin({ min, max, good, named, unnamed }) {
  const range = min === null ? `below ${max}` : max === null ? `${min} or more` : `${min} to ${max}`;
  return `${range}${good ? "" : " (outside the limits)"}: ${formatNumber(named)} named, ${formatNumber(unnamed)} not named`;
}

function createHistogram({ title, unit, bins }) {
  const maxCount = Math.max(1, ...bins.map((bin) => bin.named + bin.unnamed));
  const createSegment = (bin, name) => h(`span.${name}`, { style: { height: formatPercentage(bin[name], maxCount) } });
  const createColumn = (bin, index) =>
    h(
      `div.${bin.good ? "" : "outside"}`,
      { title: describeBin(bin) },
      createSegment(bin, "unnamed"),
      createSegment(bin, "named"),
      index % 2 === 0 && index > 0 && h("small", String(bin.min)),
    );
  const description = bins.filter((bin) => bin.named + bin.unnamed).map(describeBin).join("; ");
  return h(
    "figure",
    h("figcaption.row", h("h3.grow", title), h("small", `peak ${formatCount(maxCount, "visit")}`)),
    h("div.histogram", { role: "img", "aria-label": `${title}: ${description}` }, bins.map(createColumn)),
    h("small", capitalizeText(unit)),
  );
}

function createOutcomeList(report) {
  const createRow = ({ label, visits }, className) =>
    h("li", h("span", capitalizeText(label)), h("strong", formatNumber(visits)), h(`div.${className}`, { style: { width: formatPercentage(visits, report.visits) } }));
  const namedRow = createRow({ label: "named", visits: report.named }, "named");
  return h("ul.outcomes", { "aria-label": "Visits by outcome" }, namedRow, report.reasons.map((reason) => createRow(reason, "unnamed")));
}

function renderReport(report) {
  const createAdvice = ({ label, visits, text }) =>
    h("li.notice.warning", h("strong", `${capitalizeText(label)} in ${formatNumber(visits)} of ${formatCount(report.visits, "visit")}`), h("p", text));
  const legend = [["named", "Named"], ["unnamed", "Not named"], ["outside", "Outside the limits"]];
  return [
    h("div.row", h("strong", capitalizeText(report.summary)), createBadge(...VERDICT_STYLES[report.verdict])),
    report.advice.length > 0 && h("ul.stack", { "aria-label": "What to change" }, report.advice.map(createAdvice)),
    report.visits > 0 && createOutcomeList(report),
    report.notes.map((note) => h("p.muted", note)),
    report.visits > 0 && [
      h("div.row", h("small", "Each visit counts with its best face."), legend.map(([name, label]) => h(`small.legend.${name}`, label))),
      h("div.histograms", report.histograms.map(createHistogram)),
    ],
  ];
}

export function openCameraQuality(cameraName) {
  const path = `cameras/${encodeURIComponent(cameraName)}/quality`;
  const periodSelect = createSelect("days", PERIOD_OPTIONS, "7");
  const errorNotice = h("p.notice.error", { role: "alert" });
  const body = h("div.stack");
  const renewSignal = createSignalRenewer();
  let renderedJson;

  async function reloadReport() {
    const signal = renewSignal();
    clearTimeout(refreshTimer);
    try {
      const report = await fetchJson(`${path}?days=${periodSelect.value}`, { signal });
      errorNotice.textContent = "";
      if (renderedJson !== (renderedJson = JSON.stringify(report))) setChildren(body, renderReport(report));
    } catch (error) {
      if (!signal.aborted) errorNotice.textContent = formatSentence(error.message);
    }
    if (dialog.open && !signal.aborted) refreshTimer = setTimeout(reloadReport, REFRESH_INTERVAL_MS);
  }

  const openResetDialog = () =>
    openFormDialog({
      title: "Reset the counts?",
      content: h("p", `The report of ${cameraName} then covers only new visits, which shows the effect of an adjustment. The history is kept.`),
      submitLabel: "Reset",
      isDestructive: true,
      submitForm: () => sendRequest(path, { method: "DELETE" }).then(reloadReport),
    });

  let refreshTimer;
  const resetButton = hasPermission("manage_cameras") && h("button", { type: "button", onclick: openResetDialog }, "Reset counts");
  const dialog = openDialog(`Quality of ${cameraName}`, h("div.row.controls", createField("Period", periodSelect), resetButton), errorNotice, body);
  dialog.classList.add("camera-quality");
  dialog.addEventListener("close", () => clearTimeout(refreshTimer));
  periodSelect.addEventListener("change", reloadReport);
  reloadReport();
}
