// The History page: filtering and exporting stored events.

import { buildQuery, fetchJson, getPersonPath, hasPermission, session } from "../api.js";
import { showToast } from "../components/dialog.js";
import { createDownloadButton } from "../components/download.js";
import { createAvatar, createListEntry } from "../components/faces.js";
import { paginateList } from "../components/pagination.js";
import { openPersonPicker } from "../components/person_picker.js";
import { createTime } from "../components/time.js";
import { openVisitDialog } from "../components/visit.js";
import { createBadge, createEmptyState, createField, createHeading, createIconButton, createSelect, h, ICON_PATHS } from "../dom.js";
import { subscribeToEvents } from "../event_stream.js";
import { formatCount, formatSentence, formatSubject, getStartOfDay, getStatusStyle } from "../format.js";

const FILTER_PRESETS = {
  visits: { label: "All visits", filters: { type: "left" } },
  known: { label: "Known people", filters: { type: "left", status: "known" } },
  unknown: { label: "Unknown people", filters: { type: "left", status: "unknown" } },
  spoof: { label: "Spoof attempts", filters: { type: "left", liveness: "spoof" } },
  corrected: { label: "Corrected visits", filters: { type: "left", status: "corrected" } },
  unusable: { label: "No clear face", filters: { type: "left", status: "unusable" } },
  cameras: { label: "Camera changes", filters: { type: "camera" } },
  everything: { label: "Every event", filters: {} },
};

function createEventRow({ event, showsEventType, hasSnapshot }) {
  const onclick = () => (event.track ? openVisitDialog(event.track) : showToast(formatSentence(event.reason || event.status)));
  const detail = [showsEventType && "person" in event && event.type, event.direction && `going ${event.direction}`, event.reason].filter(Boolean).join(": ");
  const avatar = createAvatar(event.corrected ? null : event.person?.name, hasSnapshot && `snapshots/${event.track}`);
  return h(
    "tr",
    { onclick },
    h("td", createListEntry(avatar, formatSubject(event), detail)),
    h("td", createBadge(...getStatusStyle(event))),
    h("td.wide-only", h("span.truncate", event.camera)),
    h("td.wide-only", event.score?.toFixed(2)),
    h("td", createTime(event.time)),
  );
}

function createPage(signal, urlParameters) {
  const createFilterSelect = (name, options) => createSelect(name, options, urlParameters.get(name));
  const createDateInput = (name) => h("input", { name, type: "date", value: urlParameters.get(name) });
  const personInput = h("input", { name: "person", type: "hidden", value: urlParameters.get("person") });
  const personLabel = h("span.truncate");
  const personButton = h("button.grow", { type: "button", onclick: () => openPersonPicker("Whose visits?", selectPerson) }, personLabel);
  const clearPersonButton = createIconButton("close", "Show everyone", () => selectPerson(null));
  const errorNotice = h("p.notice.error", { role: "alert" });
  const exportButton = createDownloadButton("Export CSV", "facestream-history.csv", () => `history.csv?${buildQuery(getFilters())}`);
  const tableBody = h("tbody");
  const form = h(
    "form.card.padded.fields",
    { onchange: applyFilters },
    createField("Show", createFilterSelect("show", Object.entries(FILTER_PRESETS).map(([value, { label }]) => [value, label]))),
    createField("Camera", createFilterSelect("camera", [["", "All cameras"], ...session.cameras.map((name) => [name, name])])),
    createField("From", createDateInput("from")),
    createField("To", createDateInput("to")),
    createField("Person", h("span.row", personButton, clearPersonButton)),
    personInput,
  );
  const getFormValues = () => Object.fromEntries(new FormData(form));

  function getFilters() {
    const { show, from, to, ...otherValues } = getFormValues();
    return { ...FILTER_PRESETS[show].filters, ...otherValues, since: getStartOfDay(from), until: getStartOfDay(to, 1) };
  }

  function applyFilters() {
    history.replaceState(null, "", `#/history?${buildQuery(getFormValues())}`);
    resetList();
  }

  function selectPerson(person) {
    renderPersonControl(person);
    personButton.focus();
    applyFilters();
  }

  function renderPersonControl(person) {
    personInput.value = person?.id ?? "";
    personLabel.textContent = person?.name ?? "Anyone";
    clearPersonButton.hidden = !person;
  }

  async function reloadPersonName() {
    const id = personInput.value;
    if (!id) return;
    const person = await fetchJson(getPersonPath(id), { signal }).catch((error) => error.status === 404 && { id, name: "No longer enrolled" });
    if (person && personInput.value === id) renderPersonControl(person);
  }

  async function loadPage(before, signal) {
    const filters = getFilters();
    const isRangeEmpty = Boolean(filters.since && filters.until && filters.since >= filters.until);
    errorNotice.textContent = isRangeEmpty ? "“From” is later than “To”, so no day is selected." : "";
    exportButton.disabled = isRangeEmpty;
    if (isRangeEmpty) return { items: [] };
    const { events, next, snapshots } = await fetchJson(`history?${buildQuery({ ...filters, before })}`, { signal });
    return { items: events.map((event) => ({ event, showsEventType: !filters.type, hasSnapshot: snapshots.includes(event.track) })), nextCursor: next };
  }

  const headerRow = h("tr", h("th", "Who"), h("th", "Verdict"), h("th.wide-only", "Camera"), h("th.wide-only", "Similarity"), h("th", "Time"));
  const table = h("div.card.visits", h("table", h("thead", headerRow), tableBody));
  const createPlaceholder = () =>
    !errorNotice.textContent &&
    createEmptyState("history", "Nothing found", `A visit is listed once it has ended, and kept for ${formatCount(session.retention_days, "day")}.`);
  const getKey = ({ event }) => event.seq;
  const { footer, refreshList, resetList } = paginateList(tableBody, { loadPage, getKey, createElement: createEventRow, createPlaceholder, signal });
  renderPersonControl(personInput.value ? { id: personInput.value, name: "…" } : null);
  subscribeToEvents({ datachange: reloadPersonName }, signal);
  reloadPersonName();
  return [createHeading("History", createIconButton("refresh", "Refresh", refreshList), hasPermission("export_history") && exportButton), form, errorNotice, table, footer];
}

export default { title: "History", iconPath: ICON_PATHS.history, permission: "view_history", createPage };
