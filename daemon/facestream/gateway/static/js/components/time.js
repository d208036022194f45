// Timestamps that omit today's date, and gain it at midnight.

import { h } from "../dom.js";
import { formatDateTime } from "../format.js";

// Polling also detects a change of date after a suspend, which a timer set for midnight would miss.
const DATE_POLL_INTERVAL_MS = 1000;
let renderedDate = new Date().toDateString();

export const createTime = (timestamp) => h("time.date-time", { datetime: timestamp }, formatDateTime(timestamp));

setInterval(() => {
  if (renderedDate === new Date().toDateString()) return;
  renderedDate = new Date().toDateString();
  for (const element of document.querySelectorAll("time.date-time")) element.textContent = formatDateTime(element.dateTime);
}, DATE_POLL_INTERVAL_MS);
