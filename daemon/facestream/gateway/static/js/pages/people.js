// The People page: searching the gallery, and the entry points for enrollment, list sync and identification.

import { buildQuery, fetchJson, hasPermission } from "../api.js";
import { openEnrollmentDialog } from "../components/enrollment.js";
import { createListEntry, createPortrait } from "../components/faces.js";
import { registerDropTarget } from "../components/files.js";
import { openIdentifyDialog } from "../components/identify.js";
import { isListFile, openListSyncDialog } from "../components/list_sync.js";
import { paginateList } from "../components/pagination.js";
import { createPersonBadge, openPersonDialog } from "../components/person.js";
import { createSearchInput } from "../components/person_picker.js";
import { createSuggestionList } from "../components/suggestions.js";
import { createEmptyState, createHeading, createIcon, createOptions, h, ICON_PATHS, setChildren, throttleCalls } from "../dom.js";
import { subscribeToEvents } from "../event_stream.js";
import { formatCount, formatNumber, formatPhotoCount } from "../format.js";

const PAGE_SIZE = 36;
const SEARCH_DELAY_MS = 120;

function createPersonCard(person) {
  const detail = [person.namesakes.length && `id ${person.id}`, formatPhotoCount(person), person.groups.join(", ")].filter(Boolean).join(" · ");
  return h("li.card", createListEntry(createPortrait(person), person.name, detail, () => openPersonDialog(person.id), createPersonBadge(person)));
}

function openDialogForFiles(files) {
  const hasList = files.some((file) => isListFile(file) && !file.path.includes("/"));
  (hasList ? openListSyncDialog : openEnrollmentDialog)(files);
}

function createPage(signal) {
  const canEdit = hasPermission("edit_people");
  const searchInput = createSearchInput();
  const groupSelect = h("select", { "aria-label": "Group", hidden: true });
  const list = h("ul.people");
  const countLabel = h("small", { "aria-live": "polite" });

  async function loadPage(offset = 0, signal) {
    const query = buildQuery({ search: searchInput.value.trim(), group: groupSelect.value, offset, limit: PAGE_SIZE });
    const { total, people } = await fetchJson(`people?${query}`, { signal });
    countLabel.textContent = total ? formatCount(total, "person", "people") : "";
    return { items: people, nextCursor: offset + PAGE_SIZE < total && offset + PAGE_SIZE };
  }

  async function reloadGroups() {
    const groups = await fetchJson("groups", { signal });
    const selectedName = groupSelect.value;
    if (selectedName && !groups.some(({ name }) => name === selectedName)) groups.push({ name: selectedName, people: 0 });
    const options = groups.map(({ name, people }) => [name, `${name} (${formatNumber(people)})`]);
    setChildren(groupSelect, createOptions([["", "All groups"], ...options], selectedName)).hidden = !groups.length;
  }

  function createPlaceholder() {
    if (searchInput.value || groupSelect.value) return createEmptyState("search", "No one matches", "Try a part of the name, or all groups.");
    const hint = canEdit
      ? "Drop photos anywhere on this page, or open an arrival on the Live page and enrol that face."
      : "An operator or an administrator can enrol people.";
    return createEmptyState("people", "No one is enrolled yet", hint);
  }

  const getKey = (person) => person.id;
  const { footer, resetList } = paginateList(list, { loadPage, getKey, createElement: createPersonCard, createPlaceholder, signal });
  searchInput.addEventListener("input", throttleCalls(resetList, SEARCH_DELAY_MS));
  groupSelect.addEventListener("change", resetList);
  subscribeToEvents({ datachange: reloadGroups }, signal);
  reloadGroups();
  if (canEdit) registerDropTarget(document, openDialogForFiles, signal);
  const controls = [
    hasPermission("identify_photo") && h("button", { onclick: openIdentifyDialog }, "Try a photo"),
    canEdit && h("button", { onclick: () => openListSyncDialog() }, "Sync a list"),
    canEdit && h("button.primary", { onclick: () => openEnrollmentDialog() }, createIcon("add"), "Enrol"),
  ];
  return [createHeading("People", controls), createSuggestionList(signal), h("div.search-bar", searchInput, groupSelect), countLabel, list, footer];
}

export default { title: "People", iconPath: ICON_PATHS.people, permission: "view_people", createPage };
