// The forms that replace the page until the user has signed in.

import { fetchJson, session } from "../api.js";
import { createField, h } from "../dom.js";
import { signIn, signOut, startOidcSignIn } from "../session.js";
import { createSubmitHandler } from "./dialog.js";
import { createPasswordChangeFields, submitPasswordChange } from "./password_fields.js";

const createCard = (...content) =>
  h("div.card.stack.sign-in", h("h1.brand", h("img", { src: "logo.svg", alt: "", width: 36, height: 36 }), "facestream"), content);

const createForm = (fields, submitButton, errorNotice, submitForm) =>
  h("form.stack", { onsubmit: createSubmitHandler(submitButton, errorNotice, submitForm) }, fields, submitButton);

export async function createSignInForm(notice, signal) {
  const { label: providerLabel } = await fetchJson("oidc", { signal });
  const errorNotice = h("p.notice.error", { role: "alert" }, notice);
  const passwordFields = [
    createField("Name", h("input", { name: "name", required: true, autocomplete: "username", autocapitalize: "none", spellcheck: "false", autofocus: true })),
    createField("Password", h("input", { name: "password", type: "password", required: true, autocomplete: "current-password" })),
  ];
  const tokenFields = [
    h("p.muted", "Run ", h("code", "facestream token --link"), " on the service's host, and open the link. Or paste a token here."),
    createField("Token", h("input", { name: "token", type: "password", required: true, autocomplete: "off" })),
  ];
  return createCard(
    errorNotice,
    createForm(passwordFields, h("button.primary", "Sign in"), errorNotice, (formData) => signIn(Object.fromEntries(formData))),
    providerLabel && createForm([], h("button", `Sign in with ${providerLabel}`), errorNotice, startOidcSignIn),
    h(
      "details",
      h("summary", "No account yet?"),
      createForm(tokenFields, h("button", "Sign in with the token"), errorNotice, (formData) => signIn({ token: formData.get("token").trim() })),
    ),
  );
}

export function createRequiredPasswordForm() {
  const errorNotice = h("p.notice.error", { role: "alert" });
  return createCard(
    h("p", `An administrator set the password of ${session.name}. Choose your own to continue.`),
    errorNotice,
    createForm(createPasswordChangeFields(), h("button.primary", "Change password"), errorNotice, submitPasswordChange),
    h("button", { onclick: signOut }, "Sign out"),
  );
}
