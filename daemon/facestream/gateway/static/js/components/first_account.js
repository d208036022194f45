// The banner that leads from the first sign-in, by token, to a named account.

import { fetchJson, hasPermission, session } from "../api.js";
import { createIconButton, h, setChildren } from "../dom.js";
import { signIn } from "../session.js";
import { openFormDialog, showToast } from "./dialog.js";
import { createNewPasswordFields } from "./password_fields.js";
import { createUserNameField } from "./users.js";

const banner = document.querySelector("#banner");
let isSuppressed = false;

function suppressFirstAccountBanner() {
  isSuppressed = banner.hidden = true;
}

/** Shows the banner to an administrator who signed in with a token, while no account exists. */
export async function updateFirstAccountBanner(signal) {
  const isEligible = !isSuppressed && session.kind === "token" && hasPermission("manage_access");
  if (isEligible && (await fetchJson("users", { signal })).length) isSuppressed = true;
  banner.hidden = !isEligible || isSuppressed;
}

function openFirstAccountDialog() {
  openFormDialog({
    title: "Create your account",
    content: [h("p.muted", "It has the role admin, and you are signed in to it at once."), createUserNameField(), createNewPasswordFields("Password")],
    submitLabel: "Create",
    async submitForm(formData) {
      const credentials = Object.fromEntries(formData);
      const { name } = await fetchJson("users", { body: { ...credentials, role: "admin" } });
      await signIn({ ...credentials, name });
      showToast(`Signed in as ${name}. Add your colleagues on the Users page.`);
    },
  });
}

setChildren(
  banner,
  h(
    "div.row.grow",
    "You are using a shared token, so the audit log cannot tell who acts.",
    h("button", { onclick: openFirstAccountDialog }, "Create your account"),
  ),
  createIconButton("close", "Dismiss", suppressFirstAccountBanner),
);
