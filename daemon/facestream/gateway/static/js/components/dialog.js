// Modal dialogs and toast notifications.

import { createSignalRenewer, sendRequest } from "../api.js";
import { createIconButton, h, setChildrenKeepingFocus } from "../dom.js";
import { dispatchDataChange, subscribeToEvents } from "../event_stream.js";
import { formatSentence } from "../format.js";

const TOAST_DURATION_MS = 5000;
let toastTimer;

export function showToast(text) {
  const element = document.querySelector("#toast");
  element.textContent = text;
  element.togglePopover(false); // Reopening the popover raises it above any dialog in the top layer.
  element.showPopover();
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.hidePopover(), TOAST_DURATION_MS);
}

/** Esc and the close button send the dialog a `cancel` event, and do not close it if the default is prevented. */
export function openDialog(title, ...content) {
  function onclose() {
    dialog.remove();
    dispatchEvent(new Event("dialogclose"));
  }
  const closeButton = createIconButton("close", "Close", () => dialog.requestClose());
  const dialog = h("dialog", { "aria-label": title, onclose }, h("div.stack", h("div.row.title", h("h2.grow", title), closeButton), content));
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Answers Esc and the close button with `message`, and makes the browser confirm leaving the site. Returns the undo function. */
export function preventClosing(dialog, message) {
  const controller = new AbortController();
  const options = { signal: controller.signal };
  function refuseClosing(event) {
    event.preventDefault();
    showToast(message);
  }
  dialog.addEventListener("cancel", refuseClosing, options);
  // A second Esc closes a dialog even if `cancel` is prevented, but not if the key press is.
  addEventListener("keydown", (event) => event.key === "Escape" && refuseClosing(event), options);
  addEventListener("beforeunload", (event) => event.preventDefault(), options);
  return () => controller.abort();
}

export const closeAllDialogs = () => document.querySelectorAll("dialog").forEach((dialog) => dialog.close());

/**
 * Opens a dialog that shows `render(await loadData(signal))`, which returns {title, content}, and updates it after each
 * data change. If `loadData` then rejects with status 404, every dialog closes, because the others act on the same record.
 */
export async function openRecordDialog({ loadData, render, deletedMessage }) {
  let data = await loadData();
  const { title, content } = render(data);
  const body = h("div.stack", content);
  const dialog = openDialog(title, body);
  const closeController = new AbortController();
  const renewSignal = createSignalRenewer();

  function updateDialog(newData) {
    if (JSON.stringify(newData) === JSON.stringify(data)) return;
    data = newData;
    const { title, content } = render(data);
    dialog.ariaLabel = dialog.querySelector("h2").textContent = title;
    setChildrenKeepingFocus(body, content);
  }

  function handleError(error) {
    if (error.status !== 404) throw error;
    closeAllDialogs();
    showToast(deletedMessage);
  }

  const reloadData = () => loadData(AbortSignal.any([closeController.signal, renewSignal()])).then(updateDialog, handleError);
  dialog.addEventListener("close", () => closeController.abort());
  subscribeToEvents({ datachange: () => dialog.open && reloadData() }, closeController.signal);
}

/** Returns a form's `submit` listener. It runs one `submitForm(formData)` at a time, and shows its error in `errorNotice`. */
export const createSubmitHandler = (submitButton, errorNotice, submitForm) => async (event) => {
  event.preventDefault();
  // Unlike `disabled`, this attribute leaves the keyboard focus on the button.
  if (submitButton.ariaDisabled) return;
  submitButton.ariaDisabled = "true";
  try {
    await submitForm(new FormData(event.target));
  } catch (error) {
    errorNotice.textContent = formatSentence(error.message);
    errorNotice.scrollIntoView({ block: "nearest" });
  }
  submitButton.ariaDisabled = null;
};

/** Opens a form that closes when `submitForm(formData)` resolves, and shows the error if it rejects. */
export function openFormDialog({ title, content, submitLabel, isDestructive, submitForm }) {
  const errorNotice = h("p.notice.error", { role: "alert" });
  const submitButton = h(`button.primary.${isDestructive ? "danger" : ""}`, submitLabel);
  const onsubmit = createSubmitHandler(submitButton, errorNotice, async (formData) => {
    await submitForm(formData);
    dialog.close();
  });
  const cancelButton = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const dialog = openDialog(title, h("form.stack", { onsubmit }, content, errorNotice, h("div.row.end", cancelButton, submitButton)));
  return dialog;
}

/** Closes all dialogs, makes the page reload its data, and shows `message`. */
export function notifyDataChange(message) {
  closeAllDialogs();
  dispatchDataChange();
  showToast(message);
}

/** Asks for confirmation, then sends DELETE to `path`. */
export function openDeletionDialog({ title, consequence, submitLabel, path, successMessage }) {
  async function submitForm() {
    await sendRequest(path, { method: "DELETE" });
    notifyDataChange(successMessage);
  }
  openFormDialog({ title, content: h("p", consequence), submitLabel, isDestructive: true, submitForm });
}
