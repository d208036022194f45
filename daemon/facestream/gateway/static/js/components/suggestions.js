// Suggested photos: a notice on the People page, and the dialog in which each is approved or dismissed.

import { createSignalRenewer, fetchJson, hasPermission, sendRequest } from "../api.js";
import { h, setChildren, throttleCalls } from "../dom.js";
import { subscribeToEvents } from "../event_stream.js";
import { formatCount, formatDateTime, formatSentence } from "../format.js";
import { openDialog, showToast } from "./dialog.js";
import { createAvatar, createPortrait } from "./faces.js";

const RELOAD_DELAY_MS = 300;
// Each card loads two images. Further cards appear as these are decided.
const MAX_CARD_COUNT = 10;

/** Calls `onLoad(suggestions)` now and after each change, until `signal` aborts. Returns the function that reloads. */
function watchSuggestions(onLoad, signal) {
  const renewSignal = createSignalRenewer();
  const reloadSuggestions = async () => signal.aborted || onLoad((await fetchJson("suggestions", { signal: AbortSignal.any([signal, renewSignal()]) })).suggestions);
  const scheduleReload = throttleCalls(reloadSuggestions, RELOAD_DELAY_MS);
  subscribeToEvents({ suggestions: scheduleReload, datachange: scheduleReload }, signal);
  reloadSuggestions();
  return scheduleReload;
}

function createCard({ id, person, camera, time }, onDecision) {
  const errorNotice = h("p.notice.error", { role: "alert" });
  function createButton(selector, label, path, method, message) {
    async function onclick() {
      if (card.ariaBusy) return;
      card.ariaBusy = "true";
      try {
        await sendRequest(path, { method });
        showToast(message);
        onDecision();
      } catch (error) {
        errorNotice.textContent = formatSentence(error.message);
        card.ariaBusy = null;
      }
    }
    return h(selector, { type: "button", "aria-label": `${label} the photo of ${person.name} from ${camera}`, onclick }, label);
  }
  // The oldest portrait, because a later one may itself be a wrongly approved suggestion.
  const enrolledPortrait = createPortrait(person, person.portraits.indexOf(Math.min(...person.portraits)));
  const createFigure = (avatar, caption) => h("figure", avatar, h("figcaption", h("small", caption)));
  const card = h(
    "li.card.padded.stack",
    { tabindex: -1, "aria-label": person.name },
    h("div", h("h3", person.name), h("small", [person.namesakes.length && `id ${person.id}`, camera, formatDateTime(time)].filter(Boolean).join(" · "))),
    h("div.faces", createFigure(enrolledPortrait, "Enrolled"), createFigure(createAvatar(null, `suggestions/${id}`), "Suggested")),
    errorNotice,
    h(
      "div.row.end",
      createButton("button", "Dismiss", `suggestions/${id}`, "DELETE", "The photo was discarded."),
      createButton("button.primary", "Approve", `suggestions/${id}/approval`, "POST", `The photo was added to ${person.name}.`),
    ),
  );
  return card;
}

function openReviewDialog() {
  const list = h("ul.stack");
  const explanation = h("p.muted", { tabindex: -1 });
  const dialog = openDialog("Suggested photos", explanation, list);
  const closeController = new AbortController();
  const cardsById = new Map();

  // A card is never rebuilt or reordered, and the focus moves to a card, not a button, so no key press hits another photo.
  function updateList(suggestions) {
    explanation.textContent = suggestions.length
      ? "Approve a photo only if both pictures show the same person. Suggestions are kept in memory for up to a day."
      : "No photos are waiting.";
    const currentIds = new Set(suggestions.map(({ id }) => id));
    for (const [id, card] of cardsById) {
      if (currentIds.has(id)) continue;
      if (card.contains(document.activeElement)) (card.nextSibling ?? card.previousSibling ?? explanation).focus();
      card.remove();
      cardsById.delete(id);
    }
    for (const suggestion of suggestions) {
      if (cardsById.size < MAX_CARD_COUNT && !cardsById.has(suggestion.id)) cardsById.set(suggestion.id, list.appendChild(createCard(suggestion, scheduleReload)));
    }
  }

  const scheduleReload = watchSuggestions(updateList, closeController.signal);
  dialog.classList.add("suggestions");
  dialog.addEventListener("close", () => closeController.abort());
}

/** Returns a notice that is hidden while there is nothing to review. It updates itself until `signal` aborts. */
export function createSuggestionList(signal) {
  const label = h("span.grow");
  const notice = h("div.card.row.suggestion-notice", { hidden: true }, label, h("button", { type: "button", onclick: openReviewDialog }, "Review"));
  function updateNotice(suggestions) {
    notice.hidden = !suggestions.length;
    setChildren(label, `${formatCount(suggestions.length, "suggested photo")} from the cameras`);
  }
  if (hasPermission("review_suggestions")) watchSuggestions(updateNotice, signal);
  return notice;
}
