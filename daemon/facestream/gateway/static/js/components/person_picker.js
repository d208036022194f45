// Inputs that search the gallery as the user types.

import { buildQuery, createSignalRenewer, fetchJson } from "../api.js";
import { h, setChildren } from "../dom.js";
import { formatPhotoCount } from "../format.js";
import { openDialog } from "./dialog.js";
import { createListEntry, createPortrait } from "./faces.js";

const MAX_RESULT_COUNT = 7;

const findPeople = async (text, signal) => (await fetchJson(`people?${buildQuery({ search: text, limit: MAX_RESULT_COUNT })}`, { signal })).people;

export const loadPersonNames = async (text, signal) => (await findPeople(text, signal)).map((person) => person.name);

/** Calls `onResults(people)` after each edit of `input`. Returns the function that runs one search. */
function bindSearch(input, onResults) {
  const renewSignal = createSignalRenewer();
  const searchPeople = async () => onResults(await findPeople(input.value.trim(), renewSignal()));
  input.addEventListener("input", searchPeople);
  return searchPeople;
}

export const createSearchInput = (attributes) =>
  h("input", { type: "search", placeholder: "Search by name or id", "aria-label": "Search", maxlength: 200 }, attributes);

/** A text input that suggests enrolled names. */
export function createNameInput(attributes) {
  const suggestions = h("datalist", { id: "names" });
  const input = h("input", { list: "names", maxlength: 200, autocomplete: "off" }, attributes);
  bindSearch(input, (people) => setChildren(suggestions, people.map(({ name }) => h("option", { value: name }))));
  return { input, element: [input, suggestions] };
}

export function openPersonPicker(title, onSelect, excludedPersonId) {
  const input = createSearchInput({ autofocus: true });
  const list = h("div");
  const dialog = openDialog(title, input, list);
  const createOption = (person) =>
    createListEntry(createPortrait(person), person.name, `${formatPhotoCount(person)} · ${person.id}`, () => {
      dialog.close();
      onSelect(person);
    });
  const searchPeople = bindSearch(input, (people) => {
    const candidates = people.filter((person) => person.id !== excludedPersonId);
    setChildren(list, candidates.length ? candidates.map(createOption) : h("p.muted", "No one matches."));
  });
  searchPeople();
}
