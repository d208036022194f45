// The list of API tokens, and the dialogs that create and revoke one.

import { fetchJson, session } from "../api.js";
import { createBadge, createField, createRecordButton, h } from "../dom.js";
import { createAccessSection, createRecordItem, createRoleField } from "./access_list.js";
import { notifyDataChange, openDeletionDialog, openDialog, openFormDialog, showToast } from "./dialog.js";
import { createTime } from "./time.js";

const STATUS_STYLES = { expired: ["Expired", "warning"], revoked: ["Revoked", "error"] };

function createTokenItem(token) {
  const badges = [createBadge(token.role), token.built_in && createBadge("Built in"), token.status !== "active" && createBadge(...STATUS_STYLES[token.status])];
  const detail = [
    token.expires ? ["Valid until ", createTime(token.expires)] : "No expiry",
    " · ",
    token.last_used ? ["last used ", createTime(token.last_used)] : "never used",
  ];
  return createRecordItem(token.name, badges, detail, token.status === "active" && createRecordButton(token, "button.danger", "Revoke", openRevocationDialog));
}

function openCreationDialog() {
  openFormDialog({
    title: "Create an API token",
    content: [
      createField("Name", h("input", { name: "name", required: true, autocomplete: "off", placeholder: "What uses it", autofocus: true })),
      createRoleField(),
      createField("Last day (optional)", h("input", { name: "expires", type: "date" })),
    ],
    submitLabel: "Create",
    async submitForm(formData) {
      const { token, secret } = await fetchJson("tokens", { body: { ...Object.fromEntries(formData), expires: formData.get("expires") || null } });
      notifyDataChange(`Created ${token.name}.`);
      openSecretDialog(token, secret);
    },
  });
}

function createCopyField(label, value) {
  const input = h("input.secret", { readonly: true, value, onfocus: () => input.select() });
  async function onclick() {
    await navigator.clipboard.writeText(value);
    showToast("Copied.");
  }
  return [createField(label, input), h("div.row.end", h("button", { onclick }, `Copy the ${label.toLowerCase()}`))];
}

function openSecretDialog(token, secret) {
  const dialog = openDialog(
    `Token ${token.name}`,
    h("p.notice.warning", "Copy it now. Only its hash is stored, so it cannot be shown again."),
    createCopyField("Token", secret),
    token.role === "viewer" && createCopyField("Link for a wall display", `${location.origin}${location.pathname}#token=${secret}`),
  );
  dialog.querySelector("input").focus();
}

function openRevocationDialog(token) {
  const ownSessionWarning = token.id === session.id ? " You signed in with it, so you are signed out too." : "";
  openDeletionDialog({
    title: `Revoke ${token.name}?`,
    consequence: `Programs and displays that use it lose access at once.${ownSessionWarning}`,
    submitLabel: "Revoke token",
    path: `tokens/${encodeURIComponent(token.id)}`,
    successMessage: `Revoked ${token.name}.`,
  });
}

export const createTokenSection = (signal) =>
  createAccessSection({ title: "API tokens", path: "tokens", addLabel: "Create token", onAdd: openCreationDialog, createElement: createTokenItem, createPlaceholder: () => null, signal });
