// A form field for a list of strings. A value may contain any character, so there is no separator.

import { createSignalRenewer } from "../api.js";
import { createIconButton, h, setChildren } from "../dom.js";

let fieldCount = 0;

/** Enter adds the typed text as a tag. `loadSuggestions(text, signal)` returns or resolves to an array of strings. */
export function createTagField(label, name, values = [], { loadSuggestions, placeholder, formatTag = String } = {}) {
  const id = `tag-field-${++fieldCount}`;
  const suggestions = h("datalist", { id: `${id}-suggestions` });
  const input = h("input", { id, name, list: suggestions.id, placeholder, maxlength: 200, autocomplete: "off", onkeydown });
  const tagList = h("ul.tags");
  const renewSignal = createSignalRenewer();

  function addTag(value) {
    function removeTag() {
      tag.remove();
      input.focus();
    }
    const text = formatTag(value);
    const tag = h("li", h("span.truncate", text), h("input", { type: "hidden", name, value }), createIconButton("close", `Remove ${text}`, removeTag));
    tagList.append(tag);
  }

  function onkeydown(event) {
    if (event.key !== "Enter" || event.isComposing || !input.value.trim()) return;
    event.preventDefault();
    addTag(input.value.trim());
    input.value = "";
  }

  async function updateSuggestions() {
    const texts = await loadSuggestions(input.value.trim(), renewSignal());
    setChildren(suggestions, texts.map((value) => h("option", { value })));
  }

  if (loadSuggestions) for (const eventType of ["focus", "input"]) input.addEventListener(eventType, updateSuggestions);
  values.forEach(addTag);
  return h("div.tag-field", h("label", { for: id }, h("span", label)), tagList, input, suggestions);
}

/** Returns the distinct values of the tag field `name`, including text that was typed but not yet added. */
export const readTags = (formData, name) => [...new Set(formData.getAll(name).map((value) => value.trim()).filter(Boolean))];
