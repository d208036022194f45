// The Rules page: a summary of each rule, and the entry points of the rule editor.

import { fetchJson, hasPermission } from "../api.js";
import { paginateList } from "../components/pagination.js";
import { formatPersonReference, openRuleDeletionDialog, openRuleEditor, STATUS_LABELS } from "../components/rule_editor.js";
import { createBadge, createDescriptionList, createEmptyState, createHeading, createIcon, createRecordButton, h, ICON_PATHS } from "../dom.js";
import { formatSentence } from "../format.js";

const LIVENESS_SUMMARIES = { live: "Always required", any: "Not required" };

function describeRule(rule) {
  const { settings } = rule;
  const formatSelection = (groups, people) =>
    [...groups.map((group) => `group ${group}`), ...people.map((reference) => formatPersonReference(rule, reference))].join(", ");
  return createDescriptionList(
    ["Visits by", settings.status.map((status) => STATUS_LABELS[status]).join(", ")],
    ["Only", formatSelection(settings.groups, settings.people)],
    ["Except", formatSelection(settings.exclude_groups, settings.exclude_people)],
    ["Cameras", settings.cameras.join(", ") || "All"],
    ["Schedule", settings.schedule.join("; ") || "Always"],
    ["Cooldown", settings.cooldown > 0 && `${settings.cooldown} s`],
    ["Maximum age", settings.outputs.length > 0 && `${settings.max_age} s`],
    ["Unknown after", settings.status.includes("unknown") && `${settings.unknown_after} s`],
    ["Live face", LIVENESS_SUMMARIES[settings.liveness]],
    ["Face picture", settings.picture ? "Stored and sent" : settings.snapshot && "Stored"],
    ["Outputs", settings.outputs.join(", ") || "Only the Alerts page"],
  );
}

function createRuleCard(rule) {
  const createButton = (...parameters) => createRecordButton(rule, ...parameters);
  const controls =
    rule.source === "yaml"
      ? createBadge("Read-only: in the YAML file")
      : hasPermission("manage_rules") && [createButton("button", "Edit", openRuleEditor), createButton("button.danger", "Delete", openRuleDeletionDialog)];
  return h(
    "li.card.padded.stack",
    h("div.row", h("h2.grow", rule.name), !rule.settings.enabled && createBadge("Disabled", "warning"), controls),
    describeRule(rule),
    rule.warnings.map((warning) => h("p.notice.warning", formatSentence(warning))),
  );
}

function createPage(signal) {
  const list = h("ul.stack.rules");
  const { footer } = paginateList(list, {
    loadPage: async (_cursor, signal) => ({ items: (await fetchJson("rules", { signal })).rules }),
    getKey: (rule) => rule.name,
    createElement: createRuleCard,
    createPlaceholder: () => createEmptyState("rules", "No rules yet", "A rule turns matching visits into alerts, and sends them to outputs."),
    signal,
  });
  const createButton = hasPermission("manage_rules") && h("button.primary", { onclick: () => openRuleEditor() }, createIcon("add"), "New rule");
  return [createHeading("Rules", createButton), list, footer];
}

export default { title: "Rules", iconPath: ICON_PATHS.rules, permission: "view_status", createPage };
