// The form fields of a person's record, shared by enrollment, editing and merging.

import { buildQuery, createSignalRenewer, fetchJson } from "../api.js";
import { createField, h } from "../dom.js";
import { createTagField, readTags } from "./tag_input.js";

export const loadGroupNames = async (_text, signal) => (await fetchJson("groups", { signal })).map((group) => group.name);

/** Returns the fields for groups, consent and expiry, with the values of `person`. */
export const createDetailFields = (person = {}) => [
  createTagField("Groups", "groups", person.groups, { loadSuggestions: loadGroupNames, placeholder: "Type a group, then Enter" }),
  h(
    "div.fields",
    createField("Consent", h("input", { name: "consent", value: person.consent, maxlength: 2000, placeholder: "How they agreed" })),
    createField("Last day", h("input", { name: "expires", type: "date", value: person.expires })),
  ),
];

/** An empty field is null. */
export const readDetailFields = (formData) => ({
  groups: readTags(formData, "groups"),
  consent: formData.get("consent")?.trim() || null,
  expires: formData.get("expires") || null,
});

/** Returns a notice that shows `formatWarning(ids)` while `nameInput` holds the name of people not in `excludedIds`. */
export function createNamesakeNotice(nameInput, formatWarning, excludedIds = []) {
  const notice = h("p.notice.warning", { "aria-live": "polite" });
  const renewSignal = createSignalRenewer();
  nameInput.addEventListener("input", async () => {
    const [name, signal] = [nameInput.value.trim(), renewSignal()];
    const ids = name ? await findNamesakeIds(name, excludedIds, signal) : [];
    notice.textContent = ids.length ? formatWarning(ids) : "";
  });
  return notice;
}

async function findNamesakeIds(name, excludedIds, signal) {
  const { people } = await fetchJson(`people?${buildQuery({ name })}`, { signal });
  return people.map((person) => person.id).filter((id) => !excludedIds.includes(id));
}

/**
 * Returns {content, readChanges(formData)} for editing `person`. `readChanges` resolves to the fields that differ from
 * `person`. It rejects once if the new name is that of someone not in `ownIds` and the user has not been warned yet.
 */
export function createRecordForm(person, ownIds = [person.id]) {
  const nameInput = h("input", { name: "name", value: person.name, required: true, maxlength: 200, autofocus: true });
  const formatWarning = (ids) => `Someone else has this name (id ${ids.join(", ")}). If they are one person, merge them instead.`;
  const namesakeNotice = createNamesakeNotice(nameInput, formatWarning, ownIds);

  async function readChanges(formData) {
    const values = { name: formData.get("name").trim(), ...readDetailFields(formData) };
    const changes = Object.fromEntries(Object.entries(values).filter(([key, value]) => JSON.stringify(value) !== JSON.stringify(person[key])));
    if (changes.name && !namesakeNotice.textContent) {
      const ids = await findNamesakeIds(changes.name, ownIds);
      if (ids.length) {
        namesakeNotice.textContent = formatWarning(ids);
        throw new Error("nothing was changed yet. Submit again to keep this name");
      }
    }
    return changes;
  }

  return { content: [createField("Name", nameInput), namesakeNotice, createDetailFields(person)], readChanges };
}
