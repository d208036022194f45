// Formatting numbers, times and event statuses for display.

const TIME_FORMAT = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const DATE_FORMAT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const STATUS_STYLES = {
  known: ["Known", "success"],
  unknown: ["Unknown", "warning"],
  unusable: ["No clear face", ""],
  online: ["Online", "success"],
  offline: ["Offline", "error"],
};

export const formatNumber = (value) => value.toLocaleString(undefined, { maximumFractionDigits: value < 10 ? 1 : 0 });

export const formatCount = (count, singular, plural = `${singular}s`) => `${formatNumber(count)} ${count === 1 ? singular : plural}`;

export const formatPhotoCount = (person) => formatCount(person.photos, "photo");

export const capitalizeText = (text) => text[0].toUpperCase() + text.slice(1);

export const formatSentence = (text) => `${capitalizeText(text)}${/[.?]$/.test(text) ? "" : "."}`;

export const formatTime = (timestamp) => TIME_FORMAT.format(new Date(timestamp));

/** The date is omitted if `timestamp` is today. */
export function formatDateTime(timestamp) {
  const date = DATE_FORMAT.format(new Date(timestamp));
  return date === DATE_FORMAT.format(new Date()) ? formatTime(timestamp) : `${date}, ${formatTime(timestamp)}`;
}

/** Returns local midnight, `offsetDays` after `date`, as ISO 8601; or null if `date` is invalid. */
export function getStartOfDay(date, offsetDays = 0) {
  const time = new Date(`${date}T00:00`);
  time.setDate(time.getDate() + offsetDays);
  return Number.isNaN(+time) ? null : time.toISOString();
}

export const formatDuration = (seconds) => (seconds < 90 ? `${formatNumber(seconds)} s` : `${Math.round(seconds / 60)} min`);

export const isSpoof = (event) => event.liveness === "spoof" || event.status === "spoof";

/** Returns [label, CSS variant] for the status of `event`. */
export function getStatusStyle(event) {
  if (event.corrected) return ["Corrected", "error"];
  return isSpoof(event) ? ["Spoof", "error"] : (STATUS_STYLES[event.status] ?? ["Appeared", ""]);
}

/** Returns the display name of the person or camera that `event` refers to. */
export function formatSubject(event) {
  if (event.type === "camera") return `Camera ${event.camera}`;
  if (event.person) return event.corrected ? `Not ${event.person.name}` : event.person.name;
  if (isSpoof(event)) return "Photo or screen";
  return event.status === "unknown" ? "Unknown person" : "Someone";
}
