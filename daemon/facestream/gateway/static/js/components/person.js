// The person dialog: the record, and the actions that change it. Each change names the revision that the operator saw.

import { buildQuery, fetchJson, getPersonPath, hasPermission, sendRequest } from "../api.js";
import { createBadge, createDescriptionList, h } from "../dom.js";
import { dispatchDataChange } from "../event_stream.js";
import { formatPhotoCount } from "../format.js";
import { notifyDataChange, openFormDialog, openRecordDialog } from "./dialog.js";
import { createDownloadButton } from "./download.js";
import { openEnrollmentDialog } from "./enrollment.js";
import { createPortrait } from "./faces.js";
import { selectMergeTarget } from "./merge.js";
import { createRecordForm } from "./person_fields.js";
import { createTime } from "./time.js";

const MAX_PORTRAIT_COUNT = 12;
const DELETED_MESSAGE = "That person is no longer enrolled.";

/** Returns a badge with the reason why `person` is not recognized, or false. */
export function createPersonBadge(person) {
  if (person.consent_declined) return createBadge("Consent declined", "error");
  if (person.left) return createBadge("Left", "error");
  return person.expired && createBadge("Expired", "error");
}

async function loadPersonAndLatestEvent(personId, signal) {
  const person = await fetchJson(getPersonPath(personId), { signal });
  const { events } = await fetchJson(`history?${buildQuery({ person: personId, limit: 1 })}`, { signal });
  return { person, latestEvent: events[0] };
}

export const openPersonDialog = (personId) =>
  openRecordDialog({ loadData: (signal) => loadPersonAndLatestEvent(personId, signal), render: renderPerson, deletedMessage: DELETED_MESSAGE });

function renderPerson({ person, latestEvent }) {
  const createActionButton = (selector, label, action, permission = "edit_people") => hasPermission(permission) && h(selector, { onclick: () => action(person) }, label);
  const createWarning = (text, label, action) => h("div.notice.warning.row", h("span.grow", text), createActionButton("button", label, action));
  const content = [
    h("div.portrait-list.large", person.portraits.slice(0, MAX_PORTRAIT_COUNT).map((_, index) => createPortrait(person, index))),
    createDescriptionList(
      ["Id", person.id],
      ["Not recognised", createPersonBadge(person)],
      ["Groups", person.groups.join(", ")],
      ["Lists", person.lists.join(", ")],
      ["Enrolled from", formatPhotoCount(person)],
      ["Last seen", latestEvent ? [createTime(latestEvent.time), `, ${latestEvent.camera}`] : "Not yet"],
      ["Last day", person.expires],
      ["Consent", person.consent],
      ["Same name as", person.namesakes.join(", ")],
    ),
    person.left && createWarning("They are no longer on their list.", "Reinstate", reinstatePerson),
    person.least_score > 0 &&
      createWarning(`After a correction, this name needs a similarity of ${person.least_score.toFixed(2)}.`, "Reset", resetMinScore),
    h(
      "div.row",
      h("a.button", { href: `#/history?${buildQuery({ person: person.id })}` }, "Visits"),
      createActionButton("button", "Edit", openEditDialog),
      createActionButton("button", "Add photos", () => openEnrollmentDialog([], person)),
      person.portraits.length > 1 && createActionButton("button", "Remove a photo", openPhotoListDialog),
      createActionButton("button", "Merge", selectMergeTarget),
      hasPermission("export_person") && createDownloadButton("Export data", `facestream-person-${person.id}.zip`, () => `person-exports/${encodeURIComponent(person.id)}`),
      createActionButton("button.danger", "Forget", openForgetDialog, "forget_people"),
    ),
  ];
  return { title: person.name, content };
}

const updatePerson = (person, changes) => fetchJson(getPersonPath(person.id), { method: "PATCH", body: { ...changes, revision: person.revision } });

async function resetMinScore(person) {
  await updatePerson(person, { least_score: 0 });
  notifyDataChange(`${person.name} has the default threshold again.`);
}

async function reinstatePerson(person) {
  await updatePerson(person, { reinstate: true });
  notifyDataChange(`${person.name} is reinstated.`);
}

function openEditDialog(person) {
  const form = createRecordForm(person);
  const dialog = openFormDialog({
    title: `Edit ${person.name}`,
    content: form.content,
    submitLabel: "Save",
    async submitForm(formData) {
      const { name } = await updatePerson(person, await form.readChanges(formData));
      notifyDataChange(`Saved ${name}.`);
    },
  });
  dialog.querySelector("input").select();
}

function openPhotoListDialog({ id }) {
  function render(person) {
    const createItem = (_, index) =>
      h("li", createPortrait(person, index), h("button.danger", { "aria-label": `Remove photo ${index + 1}`, onclick: () => openPhotoRemovalDialog(person, index) }, "Remove"));
    return { title: `Photos of ${person.name}`, content: h("ul.photo-grid.large", person.portraits.map(createItem)) };
  }
  return openRecordDialog({ loadData: (signal) => fetchJson(getPersonPath(id), { signal }), render, deletedMessage: DELETED_MESSAGE });
}

function openPhotoRemovalDialog(person, index) {
  openFormDialog({
    title: `Remove this photo of ${person.name}?`,
    content: [h("span.large", createPortrait(person, index)), h("p", "It is erased permanently.")],
    submitLabel: "Remove photo",
    isDestructive: true,
    async submitForm() {
      await sendRequest(`portraits/${person.portraits[index]}`, { method: "DELETE" });
      dispatchDataChange();
    },
  });
}

function openForgetDialog(person) {
  openFormDialog({
    title: `Forget ${person.name}?`,
    content: h("p", "Their name, photos and visits are erased permanently."),
    submitLabel: "Forget permanently",
    isDestructive: true,
    async submitForm() {
      await sendRequest(`${getPersonPath(person.id)}?revision=${person.revision}`, { method: "DELETE" });
      notifyDataChange("Forgotten.");
    },
  });
}
