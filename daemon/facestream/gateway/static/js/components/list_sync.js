// The dialog that syncs the gallery with a CSV or xlsx list. It shows the service's plan, and applies only that plan.

import { buildFormData, fetchJson } from "../api.js";
import { createChoice, createField, h, setChildren } from "../dom.js";
import { formatCount, formatNumber, formatSentence } from "../format.js";
import { notifyDataChange, openDialog, preventClosing } from "./dialog.js";
import { createNoticeItem } from "./enrollment_report.js";
import { countBytes, MAX_IMPORT_BYTES, toUploadFile } from "./enrollment_upload.js";
import { createDirectoryButton, createDropZone, mergeSelections, registerDropTarget } from "./files.js";

// One request reads every new photo of the list, up to 2,000 of them.
const SYNC_TIMEOUT_MS = 30 * 60_000;
const MAX_PHOTO_COUNT = 2000;
const SIZE_LIMIT_MESSAGE =
  "one sync takes up to 2,000 photos and 128 MB. Sync the whole list several times, each with a part of the photos; people who are enrolled need none";
const CHANGE_STYLES = { left: ["Leaves", "warning"], joined: ["Joins", "success"], returned: ["Returns", "success"], updated: ["Changes", "muted"] };

export const isListFile = ({ path }) => /\.(csv|tsv|xlsx)$/i.test(path);

function formatPlanTotals({ changes, unchanged, skipped, refused }) {
  const countChanges = (kind) => formatNumber(changes.filter((change) => change.kind === kind).length);
  const counts = ["joined", "updated", "returned", "left"].map((kind) => `${countChanges(kind)} ${kind}`);
  return `${counts.join(", ")}; ${formatNumber(unchanged)} unchanged; ${skipped ? `${formatNumber(skipped)} skipped; ` : ""}${formatNumber(refused.length)} refused`;
}

function renderPlan(plan) {
  const createChangeItems = ([kind, [label, variant]]) =>
    plan.changes
      .filter((change) => change.kind === kind)
      .map(({ id, name, description }) => createNoticeItem(variant, id ? `${name} (${id})` : name, [label, description].filter(Boolean).join(": ")));
  return [
    h("h3", `Plan for ${plan.is_new_list ? "the new list" : "the list"} “${plan.list}”`),
    h("p", `If applied: ${formatPlanTotals(plan)}.`),
    h(
      "ul.results",
      { tabindex: 0, "aria-label": "Plan" },
      plan.refused.map(({ source, reason }) => createNoticeItem("error", source, formatSentence(reason))),
      plan.notices.map(({ source, message }) => createNoticeItem("warning", source, formatSentence(message))),
      Object.entries(CHANGE_STYLES).map(createChangeItems),
    ),
    plan.blocked && [
      h("p.notice.error", formatSentence(plan.blocked)),
      createChoice("The list is complete: apply it anyway", { name: "allow_mass_leaving", value: "true", required: true }),
    ],
  ];
}

export function openListSyncDialog(initialFiles = []) {
  const selectionSummary = h("p.muted");
  const planElement = h("div.stack", { "aria-live": "polite" });
  const errorNotice = h("p.notice.error", { role: "alert" });
  const progressBar = h("progress", { hidden: true, "aria-label": "Reading the list" });
  const submitButton = h("button.primary");
  const options = h(
    "fieldset.fields",
    { oninput: () => setPlan(null) },
    createField("List name", h("input", { name: "list_name", maxlength: 200, placeholder: "Automatic" })),
    createField("Sheet", h("input", { name: "sheet", maxlength: 200, placeholder: "Automatic" })),
  );
  let photos = [];
  let listFile, plan;

  function setPlan(newPlan) {
    plan = newPlan;
    setChildren(planElement, plan && renderPlan(plan));
    submitButton.textContent = plan ? "Apply" : "Show the plan";
    submitButton.ariaDisabled = listFile ? null : "true";
  }

  function addFiles(files) {
    if (!progressBar.hidden) return;
    const listFiles = files.filter(isListFile);
    errorNotice.textContent = listFiles.length > 1 ? `There are ${listFiles.length} lists among these files. Choose one of them on its own.` : "";
    if (listFiles.length) listFile = listFiles.length === 1 ? listFiles[0] : null;
    photos = mergeSelections(photos, files.filter((file) => !isListFile(file)));
    selectionSummary.textContent = `${listFile?.path ?? "No list"}, ${formatCount(photos.length, "photo")}`;
    setPlan(null);
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (submitButton.ariaDisabled) return;
    const fields = { ...Object.fromEntries(new FormData(event.target)), apply: Boolean(plan), revision: plan && String(plan.revision) };
    const body = buildFormData({ ...fields, list: toUploadFile(listFile), photos: photos.map(toUploadFile) });
    const allowClosing = plan && preventClosing(dialog, "The list is being applied.");
    submitButton.focus();
    [submitButton.ariaDisabled, options.disabled, progressBar.hidden, errorNotice.textContent] = ["true", true, false, ""];
    try {
      if (photos.length > MAX_PHOTO_COUNT || countBytes([listFile, ...photos]) > MAX_IMPORT_BYTES) throw new Error(SIZE_LIMIT_MESSAGE);
      const result = await fetchJson("syncs", { body, timeoutMs: SYNC_TIMEOUT_MS });
      if (result.applied) notifyDataChange(`Applied: ${formatPlanTotals(result)}.`);
      else setPlan(result);
    } catch (error) {
      errorNotice.textContent = formatSentence(error.message);
      setPlan(null);
    }
    allowClosing?.();
    [options.disabled, progressBar.hidden] = [false, true];
  }

  const hint = "People who are no longer on the list stop being recognised. You see the plan first.";
  const dialog = openDialog(
    "Sync a list",
    h(
      "form.stack",
      { onsubmit },
      createDropZone("Drop a CSV or xlsx list and its photos, or choose files", hint, addFiles, { multiple: true, accept: null }),
      selectionSummary,
      h("details", h("summary", "List name and sheet"), options),
      planElement,
      progressBar,
      errorNotice,
      h("div.row.end", createDirectoryButton(addFiles), h("span.grow"), submitButton),
    ),
  );
  registerDropTarget(dialog, addFiles);
  addFiles(initialFiles);
}
