// The form fields that set a password.

import { session } from "../api.js";
import { createChoice, createField, h } from "../dom.js";
import { changePassword } from "../session.js";

/** The service validates the password. Typing it twice, or seeing it, guards against a typing error. */
export function createNewPasswordFields(label, attributes) {
  const createInput = (extraAttributes) => h("input", { type: "password", required: true, autocomplete: "new-password", oninput: validateMatch }, extraAttributes);
  const inputs = [createInput({ name: "password", ...attributes }), createInput()];
  function validateMatch() {
    inputs[1].setCustomValidity(inputs[0].value === inputs[1].value ? "" : "The two passwords differ.");
  }
  const onchange = ({ target }) => inputs.forEach((input) => (input.type = target.checked ? "text" : "password"));
  return [
    createField(label, inputs[0]),
    createField("Repeat it", inputs[1]),
    h("div.row", h("small.grow", "12 characters or more. A few unrelated words work well."), createChoice("Show", { onchange })),
  ];
}

export const createPasswordChangeFields = () => [
  h("input", { hidden: true, autocomplete: "username", value: session.name }),
  createField("Current password", h("input", { name: "current", type: "password", required: true, autocomplete: "current-password", autofocus: true })),
  createNewPasswordFields("New password"),
];

export const submitPasswordChange = (formData) => changePassword(formData.get("current"), formData.get("password"));
