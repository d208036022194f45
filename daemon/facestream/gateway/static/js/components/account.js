// The dialog that shows who is signed in, changes their password, and lists their sessions.

import { fetchJson, sendRequest, session } from "../api.js";
import { createBadge, createDescriptionList, h } from "../dom.js";
import { createRecordItem } from "./access_list.js";
import { closeAllDialogs, openDialog, openFormDialog, showToast } from "./dialog.js";
import { createPasswordChangeFields, submitPasswordChange } from "./password_fields.js";
import { createTime } from "./time.js";

export const SIGN_IN_METHOD_LABELS = { user: "Password", oidc: "Single sign-on", token: "Token" };

export function openAccountDialog() {
  openDialog(
    "Account",
    createDescriptionList(["Name", session.name], ["Role", session.role], ["Signed in by", SIGN_IN_METHOD_LABELS[session.kind]]),
    session.kind !== "token" &&
      h(
        "div.row.end",
        h("button", { onclick: openSessionsDialog }, "Sessions"),
        session.kind === "user" && h("button", { onclick: openPasswordChangeDialog }, "Change password"),
      ),
  );
}

function createSessionItem({ current: isCurrent, address, created, last_active: lastActive }) {
  const detail = ["Signed in ", createTime(created), " · last active ", createTime(lastActive)];
  return createRecordItem(address, isCurrent && createBadge("This browser", "success"), detail);
}

async function openSessionsDialog() {
  const sessions = await fetchJson("sessions");
  openFormDialog({
    title: "Your sessions",
    content: h("ul.access-list", sessions.map(createSessionItem)),
    submitLabel: "End other sessions",
    async submitForm() {
      await sendRequest("sessions", { method: "DELETE" });
      closeAllDialogs();
      showToast("Your other sessions have ended.");
    },
  });
}

function openPasswordChangeDialog() {
  openFormDialog({
    title: "Change your password",
    content: createPasswordChangeFields(),
    submitLabel: "Save",
    async submitForm(formData) {
      await submitPasswordChange(formData);
      closeAllDialogs();
      showToast("Your password is changed, and your other sessions have ended.");
    },
  });
}
