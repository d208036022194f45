// The merge dialog: both records side by side, and the resulting record, which the operator can change.

import { fetchJson } from "../api.js";
import { createTable, h } from "../dom.js";
import { notifyDataChange, openFormDialog } from "./dialog.js";
import { createPortrait } from "./faces.js";
import { createRecordForm } from "./person_fields.js";
import { openPersonPicker } from "./person_picker.js";

const FIELD_FORMATTERS = {
  Id: (person) => person.id,
  Groups: (person) => person.groups.join(", ") || "None",
  Consent: (person) => (person.consent_declined ? "Declined" : (person.consent ?? "No note")),
  "Last day": (person) => person.expires ?? "No expiry",
};

export const selectMergeTarget = (source) => openPersonPicker(`Merge ${source.name} into…`, (target) => openMergeDialog(source, target), source.id);

async function openMergeDialog(source, target) {
  const request = { person: source.id, into: target.id, person_revision: source.revision, into_revision: target.revision };
  const preview = await fetchJson("merges", { body: { ...request, preview: true } });
  const form = createRecordForm(preview, [source.id, target.id]);
  const rows = Object.entries(FIELD_FORMATTERS).map(([title, formatField]) => [title, formatField(source), formatField(target)]);
  openFormDialog({
    title: `Merge ${source.name} into ${target.name}?`,
    content: [
      h("div.row.center.large", createPortrait(source), "→", createPortrait(target)),
      createTable(["Now", source.name, target.name], rows),
      h("h3", "The resulting record"),
      form.content,
      source.expires !== target.expires && h("p.notice.warning", "Their last days differ. The earlier one applies, unless you change it."),
      preview.consent_declined && h("p.notice.warning", "Consent is declined, so they will not be recognised."),
      preview.left && h("p.notice.warning", "They have left the list, so they will not be recognised."),
      h("p.muted", `It has the id ${preview.id}, and all the photos and visits of both. This cannot be undone.`),
    ],
    submitLabel: "Merge",
    isDestructive: true,
    async submitForm(formData) {
      const { name } = await fetchJson("merges", { body: { ...request, result: await form.readChanges(formData) } });
      notifyDataChange(`Merged into ${name}.`);
    },
  });
}
