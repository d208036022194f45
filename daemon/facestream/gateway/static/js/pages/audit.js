// The Audit page: who changed, viewed or exported what, and who was refused.

import { buildQuery, fetchJson } from "../api.js";
import { paginateList } from "../components/pagination.js";
import { createTime } from "../components/time.js";
import { createBadge, createEmptyState, createField, createHeading, createIconButton, createOptions, createSelect, h, setChildren } from "../dom.js";
import { capitalizeText, formatCount, getStartOfDay } from "../format.js";

const ICON_PATH = "M6 3h12v18H6zM9 8h6M9 12h6M9 16h3";
const OUTCOME_VARIANTS = { succeeded: "success", refused: "error", failed: "warning", interrupted: "warning", unchanged: "", running: "" };

const formatIdentifier = (text) => capitalizeText(text.replace(/[._]/g, " "));

/** An id that is stored as a hash cannot be shown once its object is deleted. */
const formatTarget = (record) =>
  `${record.target_type} ${record.target_name ?? record.target}${record.target === record.target_hash ? " (hashed)" : ""}`;

function createRecordRow(record) {
  const notes = [record.target && formatTarget(record), ...Object.entries(record.details).map(([name, value]) => `${name}: ${value}`)];
  const createNote = (text) => h("div.muted", { style: { overflowWrap: "anywhere" } }, text);
  return h(
    "tr",
    h("td", formatIdentifier(record.action), createNote(notes.filter(Boolean).join(", "))),
    h("td", h("div", { title: record.actor, style: { overflowWrap: "anywhere" } }, record.actor_name ?? record.actor), createNote(record.source)),
    h(
      "td",
      createBadge(formatIdentifier(record.outcome), OUTCOME_VARIANTS[record.outcome]),
      record.count > 1 && createNote(formatCount(record.count, "time")),
      h("div", createTime(record.time)),
    ),
  );
}

function createPage(signal, urlParameters) {
  const createInput = (name, attributes) => h("input", { name, value: urlParameters.get(name), ...attributes });
  const createTextInput = (name, placeholder) => createInput(name, { type: "search", maxlength: 200, placeholder });
  const outcomeOptions = [["", "Any outcome"], ...Object.keys(OUTCOME_VARIANTS).map((outcome) => [outcome, formatIdentifier(outcome)])];
  const actionSelect = h("select", { name: "action" });
  const form = h(
    "form.card.padded.fields",
    { onchange: applyFilters, onsubmit: (event) => event.preventDefault() },
    createField("Actor", createTextInput("actor", "Name or id")),
    createField("Action", actionSelect),
    createField("Target", createTextInput("target", "Name or id")),
    createField("Outcome", createSelect("outcome", outcomeOptions, urlParameters.get("outcome"))),
    createField("Source", createTextInput("source", "IP or cli")),
    createField("From", createInput("from", { type: "date" })),
    createField("To", createInput("to", { type: "date" })),
  );
  const getFormValues = () => Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()]));

  function applyFilters() {
    history.replaceState(null, "", `#/audit?${buildQuery(getFormValues())}`);
    resetList();
  }

  /** Offers each action, and each part before a dot. An unchanged list is kept, because it may be open. */
  function renderActions(actions, selectedValue) {
    const values = [...new Set([...actions.flatMap((action) => [action.split(".")[0], action]), selectedValue])].filter(Boolean).sort();
    if (values.length + 1 === actionSelect.length) return;
    const options = values.map((value) => [value, `${formatIdentifier(value)}${value.includes(".") ? "" : ": all"}`]);
    setChildren(actionSelect, createOptions([["", "Any action"], ...options], selectedValue));
  }

  async function loadPage(before, signal) {
    const { from, to, ...otherValues } = getFormValues();
    const filters = { ...otherValues, since: getStartOfDay(from), until: getStartOfDay(to, 1) };
    let page;
    do {
      page = await fetchJson(`audit?${buildQuery({ ...filters, before })}`, { signal });
      before = page.next;
    } while (before && !page.records.length); // Each request scans only part of a long log.
    renderActions(page.actions, actionSelect.value);
    return { items: page.records, nextCursor: before };
  }

  renderActions([], urlParameters.get("action"));
  const tableBody = h("tbody");
  const headerRow = h("tr", h("th", "What"), h("th", "Who"), h("th", "Outcome"));
  const table = h("div.card", h("table", { style: { tableLayout: "fixed" } }, h("thead", headerRow), tableBody));
  const createPlaceholder = () => createEmptyState(ICON_PATH, "Nothing found", "No audit record matches these filters.");
  const getKey = (record) => record.seq ?? JSON.stringify(record);
  const { footer, refreshList, resetList } = paginateList(tableBody, { loadPage, getKey, createElement: createRecordRow, createPlaceholder, signal });
  return [createHeading("Audit", createIconButton("refresh", "Refresh", refreshList)), form, table, footer];
}

export default { title: "Audit", iconPath: ICON_PATH, permission: "view_audit", createPage };
