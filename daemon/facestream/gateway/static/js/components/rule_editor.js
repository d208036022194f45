// The dialogs that create, edit and delete a rule. The service validates every value, as it does for the YAML file.

import { fetchJson, session } from "../api.js";
import { createChoice, createField, createSelect, h } from "../dom.js";
import { notifyDataChange, openDeletionDialog, openFormDialog } from "./dialog.js";
import { loadGroupNames } from "./person_fields.js";
import { loadPersonNames } from "./person_picker.js";
import { createTagField, readTags } from "./tag_input.js";

export const STATUS_LABELS = { known: "Known people", unknown: "Unknown people", spoof: "Photos or screens" };
const LIVENESS_OPTIONS = [
  ["auto", "Required by outputs that act"],
  ["live", "Always required"],
  ["any", "Not required"],
];
const LIST_KEYS = ["status", "groups", "people", "exclude_groups", "exclude_people", "cameras", "schedule", "outputs"];
const TEXT_KEYS = ["cooldown", "max_age", "unknown_after", "liveness"];
const BOOLEAN_KEYS = ["enabled", "snapshot", "picture"];
const NEW_RULE = { revision: 0, people: [], settings: { status: ["known"], enabled: true } };

const getRulePath = (name, revision) => `rules/${encodeURIComponent(name)}?revision=${revision}`;

/** A rule stores ids. Returns the current name of the person `reference`, if they are enrolled. */
export const formatPersonReference = (rule, reference) => rule.people.find((person) => person.id === reference)?.name ?? reference;

function createRuleFields(rule, { cameras, outputs: outputKinds }) {
  const { settings } = rule;
  /** A selected value that is no longer available stays listed, so that saving does not silently widen the rule. */
  function createChoiceGroup(legend, name, values, formatLabel, emptyText) {
    const selectedValues = settings[name] ?? [];
    const choices = [...new Set([...values, ...selectedValues])].map((value) =>
      createChoice(formatLabel(value), { name, value, checked: selectedValues.includes(value) }),
    );
    return h("fieldset", h("legend", legend), h("div.choices", choices.length ? choices : h("small", emptyText)));
  }
  const createGroupField = (label, name) => createTagField(label, name, settings[name], { loadSuggestions: loadGroupNames });
  const createPeopleField = (label, name) =>
    createTagField(label, name, settings[name], {
      loadSuggestions: loadPersonNames,
      placeholder: "Name or id",
      formatTag: (reference) => formatPersonReference(rule, reference),
    });
  const createDurationField = (label, name) => createField(label, h("input", { name, value: name in settings && `${settings[name]} s`, placeholder: "Default" }));
  const createSwitch = (label, name) => createChoice(label, { name, checked: Boolean(settings[name]) });
  const formatOutput = (name) => `${name} (${outputKinds[name] ?? "not configured"})`;
  return [
    createChoiceGroup("Visits by", "status", Object.keys(STATUS_LABELS), (status) => STATUS_LABELS[status]),
    h("div.fields", createGroupField("Only these groups", "groups"), createPeopleField("or these people", "people")),
    h("div.fields", createGroupField("Except these groups", "exclude_groups"), createPeopleField("and these people", "exclude_people")),
    createChoiceGroup("Cameras (none selected: all)", "cameras", cameras, String, "There is no camera yet."),
    createTagField(`Schedule (${session.time_zone ?? "the site's time"})`, "schedule", settings.schedule, { placeholder: "Always, or Mon-Fri 08:00-18:00" }),
    createChoiceGroup("Outputs", "outputs", Object.keys(outputKinds), formatOutput, "Outputs are defined in the YAML file."),
    h(
      "details",
      h("summary", "Timing, liveness and pictures"),
      h(
        "div.stack",
        h("div.fields", createDurationField("Cooldown", "cooldown"), createDurationField("Maximum age", "max_age"), createDurationField("Unknown after", "unknown_after")),
        createField("Live face", createSelect("liveness", LIVENESS_OPTIONS, settings.liveness)),
        h("div", createSwitch("Store the face picture", "snapshot"), createSwitch("Send it with notifications", "picture")),
      ),
    ),
    createSwitch("Enabled", "enabled"),
  ];
}

/** An empty text field is undefined, so that JSON omits it and the service's default applies. */
const readRuleFields = (formData) =>
  Object.fromEntries([
    ...LIST_KEYS.map((key) => [key, readTags(formData, key)]),
    ...TEXT_KEYS.map((key) => [key, formData.get(key).trim() || undefined]),
    ...BOOLEAN_KEYS.map((key) => [key, formData.has(key)]),
  ]);

export async function openRuleEditor(rule = NEW_RULE) {
  const nameField = !rule.name && createField("Name", h("input", { name: "name", required: true, maxlength: 64, autofocus: true }));
  openFormDialog({
    title: rule.name ? `Edit ${rule.name}` : "New rule",
    content: [nameField, createRuleFields(rule, await fetchJson("rules"))],
    submitLabel: "Save",
    async submitForm(formData) {
      const name = rule.name ?? formData.get("name").trim();
      // A URL cannot carry these names as one path segment.
      if (/\/|^\.{0,2}$/.test(name)) throw new Error("a rule's name needs a letter or digit, and cannot contain a slash");
      await fetchJson(getRulePath(name, rule.revision), { method: "PUT", body: { ...rule.settings, ...readRuleFields(formData) } });
      notifyDataChange(`Saved ${name}.`);
    },
  });
}

export const openRuleDeletionDialog = ({ name, revision }) =>
  openDeletionDialog({
    title: `Delete ${name}?`,
    consequence: "It gives no further alerts. Its earlier alerts are kept.",
    submitLabel: "Delete rule",
    path: getRulePath(name, revision),
    successMessage: `Deleted ${name}.`,
  });
