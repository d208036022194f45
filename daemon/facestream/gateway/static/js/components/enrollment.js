// The enrollment dialog. A photo stays selected until the service has answered for it.

import { createField, h, setChildren } from "../dom.js";
import { dispatchDataChange } from "../event_stream.js";
import { formatCount, formatSentence } from "../format.js";
import { openDialog, preventClosing, showToast } from "./dialog.js";
import { createEnrollmentReport } from "./enrollment_report.js";
import { createBulkUploader, createPersonUploader } from "./enrollment_upload.js";
import { createDirectoryButton, createDropZone, mergeSelections, registerDropTarget } from "./files.js";
import { createDetailFields, createNamesakeNotice, readDetailFields } from "./person_fields.js";
import { createNameInput } from "./person_picker.js";

/** Returns the fields that select a person by name or id, or create one. */
export function createIdentityFields(nameAttributes) {
  const nameField = createNameInput({ name: "name", ...nameAttributes });
  const formatWarning = (ids) => `This name is enrolled (id ${ids.join(", ")}), so they get the photos. For a namesake, enter a new id.`;
  return [
    h("div.fields", createField("Name", nameField.element), createField("Id", h("input", { name: "id", maxlength: 200, placeholder: "Optional" }))),
    createNamesakeNotice(nameField.input, formatWarning),
  ];
}

export const readIdentityFields = (formData) => ({ name: formData.get("name").trim(), id: formData.get("id").trim() });

/** Enrolls new people, or adds photos to `person` if given. */
export function openEnrollmentDialog(photos = [], person = null) {
  const fieldContainer = h("div.stack", { hidden: Boolean(person) });
  const selectionSummary = h("p.muted");
  const errorNotice = h("p.notice.error", { role: "alert" });
  const progressBar = h("progress", { hidden: true, "aria-label": "Photos uploaded" });
  const report = createEnrollmentReport();
  const submitButton = h("button.primary", "Enrol");
  const stopButton = h("button", { type: "button", onclick: () => (isStopRequested = true) }, "Stop");
  const clearButton = h("button", { type: "button", onclick: clearPhotos }, "Clear");
  const pendingPhotos = new Set();
  // The paths of the whole selection. After an interruption, the remaining files are grouped as they were before it.
  let selectedPaths = [];
  let isUploading = false;
  let isStopRequested = false;

  function resetFields() {
    const details = h("details", h("summary", "Groups, consent and expiry"), h("div.stack", createDetailFields()));
    setChildren(fieldContainer, createIdentityFields({ placeholder: "From file names", autofocus: !person }), details);
  }

  function updateControls() {
    selectionSummary.textContent = pendingPhotos.size ? `${formatCount(pendingPhotos.size, "file")} to upload` : "";
    selectionSummary.hidden = !pendingPhotos.size;
    submitButton.ariaDisabled = !pendingPhotos.size || isUploading ? "true" : null;
    clearButton.hidden = !pendingPhotos.size || isUploading;
    progressBar.hidden = stopButton.hidden = !isUploading;
  }

  function addPhotos(newPhotos) {
    if (isUploading) return showToast("Wait for this upload to end before adding more photos.");
    for (const photo of mergeSelections([...pendingPhotos], newPhotos)) pendingPhotos.add(photo);
    selectedPaths = [...new Set([...selectedPaths, ...[...pendingPhotos].map((photo) => photo.path)])];
    updateControls();
  }

  function clearPhotos() {
    pendingPhotos.clear();
    selectedPaths = [];
    updateControls();
  }

  function createUploader(formData) {
    if (person) return createPersonUploader({ id: person.id, revision: person.revision });
    const [identity, details] = [readIdentityFields(formData), readDetailFields(formData)];
    return identity.name || identity.id ? createPersonUploader({ ...identity, ...details }) : createBulkUploader(details, selectedPaths);
  }

  async function uploadPendingPhotos(uploader) {
    Object.assign(progressBar, { max: pendingPhotos.size }).removeAttribute("value");
    for (const batch of uploader.splitIntoBatches([...pendingPhotos])) {
      if (isStopRequested || !dialog.open) return;
      report.addResult(await uploader.uploadBatch(batch), batch, uploader);
      if (person) person = { id: person.id }; // This upload has changed the revision.
      batch.forEach((photo) => pendingPhotos.delete(photo));
      progressBar.value = progressBar.max - pendingPhotos.size;
      updateControls();
    }
    clearPhotos();
    resetFields();
  }

  async function onsubmit(event) {
    event.preventDefault();
    if (submitButton.ariaDisabled) return;
    [isUploading, isStopRequested, errorNotice.textContent] = [true, false, ""];
    updateControls();
    submitButton.focus();
    const allowClosing = preventClosing(dialog, "Enrolment is in progress. Press Stop to end it.");
    try {
      await uploadPendingPhotos(createUploader(new FormData(event.target)));
    } catch (error) {
      errorNotice.textContent = `${formatSentence(error.message)} The remaining files are still selected.`;
    }
    allowClosing();
    isUploading = false;
    updateControls();
    if (dialog.open) submitButton.focus();
    else showToast(`${report.formatTotals()} ${formatCount(pendingPhotos.size, "file was", "files were")} not uploaded.`);
    dispatchDataChange();
  }

  resetFields();
  const dialog = openDialog(
    person ? `Add photos of ${person.name}` : "Enrol people",
    h(
      "form.stack",
      { onsubmit },
      createDropZone("Drop photos or folders, or choose files", "A few clear, recent photos of each person work best.", addPhotos, { multiple: true }),
      selectionSummary,
      fieldContainer,
      progressBar,
      report.element,
      errorNotice,
      h("div.row.end", createDirectoryButton(addPhotos), h("span.grow"), clearButton, stopButton, submitButton),
    ),
  );
  registerDropTarget(dialog, addPhotos);
  addPhotos(photos);
}
