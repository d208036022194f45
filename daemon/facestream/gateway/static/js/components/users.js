// The list of accounts, and the dialogs that change one.

import { fetchJson, session } from "../api.js";
import { createBadge, createEmptyState, createField, createRecordButton, h } from "../dom.js";
import { createAccessSection, createRecordItem, createRoleField } from "./access_list.js";
import { SIGN_IN_METHOD_LABELS } from "./account.js";
import { notifyDataChange, openDeletionDialog, openFormDialog } from "./dialog.js";
import { createNewPasswordFields } from "./password_fields.js";
import { createTime } from "./time.js";

const getUserPath = ({ id }) => `users/${encodeURIComponent(id)}`;

export const createUserNameField = () =>
  createField("Name", h("input", { name: "name", required: true, autocomplete: "off", autocapitalize: "none", spellcheck: "false", autofocus: true }));

function createUserItem(user) {
  const createButton = (...parameters) => createRecordButton(user, ...parameters);
  const isOwnAccount = user.id === session.id;
  const badges = [
    createBadge(user.role),
    isOwnAccount && createBadge("You", "success"),
    user.disabled && createBadge("Disabled", "error"),
    user.must_change_password && createBadge("Temporary password", "warning"),
  ];
  const detail = [SIGN_IN_METHOD_LABELS[user.kind], " · ", user.last_sign_in ? ["last signed in ", createTime(user.last_sign_in)] : "never signed in"];
  if (user.password_expires) detail.push(" · password valid until ", createTime(user.password_expires));
  const controls = !isOwnAccount && [
    user.kind === "user" && [createButton("button", "Role", openRoleDialog), createButton("button", "Reset", openPasswordResetDialog)],
    createButton("button", user.disabled ? "Enable" : "Disable", toggleDisabled),
    createButton("button.danger", "Remove", openRemovalDialog),
  ];
  return createRecordItem(user.name, badges, detail, controls);
}

async function toggleDisabled(user) {
  await fetchJson(getUserPath(user), { method: "PATCH", body: { disabled: !user.disabled } });
  notifyDataChange(user.disabled ? `Enabled ${user.name}.` : `Disabled ${user.name}. Their sessions have ended.`);
}

function openAddDialog() {
  openFormDialog({
    title: "Add an account",
    content: [createUserNameField(), createRoleField(), createNewPasswordFields("Temporary password")],
    submitLabel: "Add",
    async submitForm(formData) {
      const user = await fetchJson("users", { body: Object.fromEntries(formData) });
      notifyDataChange(`Added ${user.name}.${user.must_change_password ? " They choose their own password when they sign in." : ""}`);
    },
  });
}

function openRoleDialog(user) {
  openFormDialog({
    title: `Role of ${user.name}`,
    content: createRoleField(user.role),
    submitLabel: "Save",
    async submitForm(formData) {
      const { role } = await fetchJson(getUserPath(user), { method: "PATCH", body: Object.fromEntries(formData) });
      notifyDataChange(`${user.name} has the role ${role}.`);
    },
  });
}

function openPasswordResetDialog(user) {
  openFormDialog({
    title: `Reset the password of ${user.name}`,
    content: [h("p.muted", "Their sessions end, and they choose their own password when they sign in."), createNewPasswordFields("Temporary password", { autofocus: true })],
    submitLabel: "Reset password",
    async submitForm(formData) {
      await fetchJson(`${getUserPath(user)}/password`, { body: Object.fromEntries(formData) });
      notifyDataChange(`The password of ${user.name} is reset.`);
    },
  });
}

function openRemovalDialog(user) {
  const oidcWarning = user.kind === "oidc" ? " They can sign in again while the identity provider grants them a role. To prevent that, disable the account instead." : "";
  openDeletionDialog({
    title: `Remove ${user.name}?`,
    consequence: `Their sessions end, and the audit log shows their id in place of their name.${oidcWarning}`,
    submitLabel: "Remove account",
    path: getUserPath(user),
    successMessage: `Removed ${user.name}.`,
  });
}

export function createUserSection(signal) {
  const createPlaceholder = () => createEmptyState("account", "No accounts yet", "With an account for each person, the audit log names who did what.");
  return createAccessSection({ title: "Accounts", path: "users", addLabel: "Add account", onAdd: openAddDialog, createElement: createUserItem, createPlaceholder, signal });
}
