// The results of an enrollment: the totals, each problem with its path and person, and each person's added photos.

import { h, setChildren } from "../dom.js";
import { dispatchDataChange } from "../event_stream.js";
import { formatCount, formatSentence } from "../format.js";

export const formatSimilarPersonWarning = ({ look_alike: similarPerson }) =>
  similarPerson ? `They look like ${similarPerson.name}, so neither may get a name. If they are one person, merge them.` : "";

export const createNoticeItem = (variant, subject, text, ...controls) =>
  h(`li.notice.row.${variant}`, h("span.grow", h("strong", subject), ": ", text), controls);

export function createEnrollmentReport() {
  const totalsLabel = h("p", { "aria-live": "polite", tabindex: -1 });
  const [problemList, personList] = [h("ul.results"), h("ul.results")];
  const resultsByPersonId = new Map();
  let refusalCount = 0;

  function formatTotals() {
    const addedCounts = [...resultsByPersonId.values()].map((result) => result.addedCount).filter(Boolean);
    const photoCount = addedCounts.reduce((sum, count) => sum + count, 0);
    return `${formatCount(photoCount, "photo")} added for ${formatCount(addedCounts.length, "person", "people")}; ${refusalCount} refused.`;
  }

  function createRefusalItem({ path, reason, person, can_force: canForce }, photos, uploader) {
    const photo = photos.find((photo) => photo.path === path);
    async function forceEnrollment() {
      const result = await uploader.uploadBatch([photo], true);
      if (!item.isConnected) return; // The button was pressed twice.
      item.remove();
      refusalCount--;
      addResult(result, [photo], uploader);
      totalsLabel.focus();
      dispatchDataChange();
    }
    const forceButton = canForce && photo && h("button", { type: "button", "aria-label": `Add ${path} anyway`, onclick: forceEnrollment }, "Add anyway");
    const item = createNoticeItem("error", person?.name ? `${path} (${person.name})` : path, formatSentence(reason), forceButton);
    return item;
  }

  /** Adds the result of `uploader.uploadBatch(photos)`. */
  function addResult({ people, refusals, notices }, photos, uploader) {
    refusalCount += refusals.length;
    problemList.append(
      ...refusals.map((refusal) => createRefusalItem(refusal, photos, uploader)),
      ...notices.map(({ source, message }) => createNoticeItem("warning", source, formatSentence(message))),
      ...people.filter((result) => result.look_alike).map((result) => createNoticeItem("warning", result.person.name, formatSimilarPersonWarning(result))),
    );
    for (const { person, added } of people) {
      const addedCount = added + (resultsByPersonId.get(person.id)?.addedCount ?? 0);
      resultsByPersonId.set(person.id, { name: person.name, addedCount });
    }
    const createPersonItem = ({ name, addedCount }) =>
      addedCount ? createNoticeItem("success", name, `Added ${formatCount(addedCount, "photo")}.`) : createNoticeItem("muted", name, "No new photo.");
    setChildren(personList, [...resultsByPersonId.values()].map(createPersonItem));
    totalsLabel.textContent = formatTotals();
  }

  return { element: h("div.stack.report", totalsLabel, problemList, personList), addResult, formatTotals };
}
