// The visit dialog: a visit's events and match explanation, and the correction and enrollment actions.

import { buildQuery, fetchJson, hasPermission, RequestError } from "../api.js";
import { createBadge, createChoice, createDescriptionList, h, setChildren } from "../dom.js";
import { formatCount, formatDateTime, formatDuration, formatSentence, formatSubject, formatTime, getStatusStyle, isSpoof } from "../format.js";
import { notifyDataChange, openFormDialog, openRecordDialog } from "./dialog.js";
import { createIdentityFields, readIdentityFields } from "./enrollment.js";
import { formatSimilarPersonWarning } from "./enrollment_report.js";
import { postEnrollment } from "./enrollment_upload.js";
import { createAvatar, createEventPortrait } from "./faces.js";
import { createDetailFields, readDetailFields } from "./person_fields.js";
import { createTime } from "./time.js";

const MISSING_VISIT_MESSAGE = "This visit is not in the history.";
const LIVENESS_LABELS = { live: "Live face", spoof: "Photo or screen", uncertain: "Uncertain", unchecked: "Not checked" };
const EVENT_LABEL_FORMATTERS = {
  appeared: () => "Appeared",
  identified: (event) => (event.person ? `Named ${event.person.name}` : isSpoof(event) ? "Spoof detected" : "Not recognised"),
  left: () => "Left",
};

const createFigure = (image, caption) => h("figure", image, h("figcaption", h("small", caption)));

const createTimelineItem = (event) => h("li", h("time", formatTime(event.time)), EVENT_LABEL_FORMATTERS[event.type](event));

/**
 * Returns the event that represents a visit, from its `events`, newest first. That is the newest one, unless the visit
 * has a correction that no later spoof or other name supersedes.
 */
export function selectDisplayedEvent(events) {
  const [newestEvent, correctedEvent] = [events[0], events.find((event) => event.corrected && event.person)];
  const isSuperseded = isSpoof(newestEvent) || (newestEvent.person && newestEvent.person.id !== correctedEvent?.person?.id);
  return correctedEvent && !isSuperseded ? correctedEvent : newestEvent;
}

async function loadVisit(trackId, signal) {
  const [page, sightings] = await Promise.all([fetchJson(`history?${buildQuery({ track: trackId })}`, { signal }), fetchJson("sightings", { signal })]);
  const events = page.events;
  if (!events.length) throw new RequestError(MISSING_VISIT_MESSAGE, 404);
  const sightingPath = sightings.some((sighting) => sighting.track === trackId) && `sightings/${trackId}`;
  return { events, sightingPath, facePath: page.snapshots.includes(trackId) ? `snapshots/${trackId}` : sightingPath };
}

export const openVisitDialog = (trackId) =>
  openRecordDialog({ loadData: (signal) => loadVisit(trackId, signal), render: renderVisit, deletedMessage: MISSING_VISIT_MESSAGE });

function renderVisit({ events, sightingPath, facePath }) {
  const [lastEvent, firstEvent, event] = [events[0], events.at(-1), selectDisplayedEvent(events)];
  const { why: decisionReason, threshold, quality, faces: faceCount } = lastEvent.explanation ?? {};
  const explanation = decisionReason ?? (lastEvent.reason ? `no face was usable: ${lastEvent.reason}` : "there is no verdict yet");
  const durationS = (new Date(lastEvent.time) - new Date(firstEvent.time)) / 1000;
  const person = !event.corrected && event.person;
  const [statusLabel, statusVariant] = getStatusStyle(event);
  const canEnroll = sightingPath && !events.some(isSpoof);
  const content = [
    (facePath || person) &&
      h(
        "div.faces.large",
        facePath && createFigure(createAvatar(null, facePath), "Seen"),
        person && createFigure(createEventPortrait(event), "Enrolled"),
      ),
    createDescriptionList(
      ["Verdict", createBadge(statusLabel, statusVariant)],
      ["Liveness", LIVENESS_LABELS[event.liveness]],
      ["Camera", event.camera],
      ["Direction", lastEvent.direction && `Going ${lastEvent.direction}`],
      ["Arrived", createTime(firstEvent.time)],
      ["Duration", lastEvent.type === "left" ? formatDuration(durationS) : "Still in view"],
    ),
    event.corrected && h("p.notice.error", `This name was marked as wrong (${formatDateTime(event.corrected)}).`),
    h("section", h("h3", "Why this verdict"), h("p", formatSentence(explanation))),
    threshold != null && lastEvent.score != null && createScoreMeter(lastEvent.score, threshold, statusVariant),
    decisionReason && createDescriptionList(["Based on", formatCount(faceCount, "face")], ["Quality", quality.toFixed(2)]),
    h("ol.timeline", events.toReversed().map(createTimelineItem)),
    hasPermission("edit_people") &&
      h(
        "div.row.end",
        person && h("button.danger", { onclick: () => openCorrectionDialog(event.track, person) }, "Not this person"),
        canEnroll && h("button.primary", { onclick: () => openSightingDialog(event.track, sightingPath, person) }, "Enrol this face"),
      ),
  ];
  return { title: formatSubject(event), content };
}

function createScoreMeter(score, threshold, variant) {
  const formatOffset = (value) => `${100 * Math.min(Math.max(value, 0), 1)}%`;
  const createLabel = (position, name, value) =>
    h(`small.${position}`, { style: { left: formatOffset(value), translate: `-${formatOffset(value)}` } }, `${name} ${value.toFixed(2)}`);
  return h(
    `div.meter.${variant}`,
    h("div.bar", { style: { width: formatOffset(score) } }),
    h("div.threshold", { style: { left: formatOffset(threshold) } }),
    createLabel("above", "similarity", score),
    createLabel("below", "threshold", threshold),
  );
}

function openCorrectionDialog(trackId, person) {
  openFormDialog({
    title: `This was not ${person.name}?`,
    content: h(
      "p",
      `The visit will be marked, and a face will need a higher similarity than this one's to be named ${person.name}. No face data of the unknown person is stored.`,
    ),
    submitLabel: "Mark as wrong",
    isDestructive: true,
    async submitForm() {
      const { least_score: minScore } = await fetchJson("corrections", { body: { track: trackId, person: person.id } });
      notifyDataChange(`${person.name} now needs a similarity of ${minScore.toFixed(2)}.`);
    },
  });
}

/** Enrolls the face of a recent visit. `person` is who the visit was identified as, if anyone. */
function openSightingDialog(trackId, sightingPath, person) {
  const overrideContainer = h("div", { hidden: true });
  openFormDialog({
    title: "Enrol this face",
    content: [
      h("span.large", createAvatar(null, sightingPath)),
      createIdentityFields({ required: true, autofocus: true, value: person?.name }),
      createDetailFields(),
      overrideContainer,
    ],
    submitLabel: "Enrol",
    async submitForm(formData) {
      const { name, id } = readIdentityFields(formData);
      const identity = !id && name === person?.name ? { id: person.id } : { name, id };
      const result = await postEnrollment({ sighting: trackId, ...identity, ...readDetailFields(formData), force: formData.has("force") });
      const [refusal] = result.refused;
      setChildren(overrideContainer, refusal?.can_force && createChoice("It is this person: add it anyway", { name: "force" })).hidden = !refusal?.can_force;
      if (refusal) throw new Error(refusal.reason);
      notifyDataChange(`Enrolled ${result.person.name}. ${formatSimilarPersonWarning(result)}`);
    },
  });
}
