// The Alerts page: what the rules have fired, which outputs dropped it, and whether it has been acknowledged.

import { buildQuery, fetchJson, hasPermission } from "../api.js";
import { createConnectionNotice } from "../components/connection_notice.js";
import { createAvatar, createListEntry } from "../components/faces.js";
import { paginateList } from "../components/pagination.js";
import { createTime } from "../components/time.js";
import { openVisitDialog } from "../components/visit.js";
import { createBadge, createChoice, createEmptyState, createHeading, h, ICON_PATHS, setChildren, throttleCalls } from "../dom.js";
import { subscribeToEvents } from "../event_stream.js";
import { formatNumber, formatSubject } from "../format.js";

const REFRESH_DELAY_MS = 300;
const DROP_REASON_LABELS = {
  expired: "the alert was too old to act on",
  not_live: "no live face was confirmed",
  invalid_rule: "an exclusion of the rule selects no one",
  rejected: "the receiver rejected it",
  unconfirmed: "the receiver did not answer, and a retry could act twice",
  restarted: "the service restarted before it was sent",
  filtered: "the output's filters exclude it",
};

const createDropItem = ({ output, reason }) => h("li.error", `Dropped by ${output}: ${DROP_REASON_LABELS[reason] ?? reason}.`);

function createPage(signal, urlParameters) {
  const list = h("ol.alerts");
  const countElement = h("span", { "aria-live": "polite" });
  const filter = createChoice("Only unacknowledged", { checked: urlParameters.has("unacknowledged"), onchange: applyFilter });
  const acknowledgeAllButton = h("button", { hidden: true, onclick: acknowledgeAll }, "Acknowledge all");
  const canAcknowledge = hasPermission("acknowledge_alerts");
  let newestSeq;

  function applyFilter() {
    history.replaceState(null, "", `#/alerts?${buildQuery({ unacknowledged: filter.control.checked })}`);
    resetList();
  }

  async function acknowledgeAlert(seq, includeEarlier = false) {
    await fetchJson(`alerts/${seq}/acknowledgement?${buildQuery({ earlier: includeEarlier })}`, { method: "POST" });
    await refreshList();
  }

  /** An alert that is newer than those on the screen stays unacknowledged. */
  function acknowledgeAll() {
    filter.control.focus();
    return acknowledgeAlert(newestSeq, true);
  }

  function createAlertItem({ alert, acknowledged: acknowledgmentTime, drops, snapshot: hasSnapshot }) {
    const avatar = createAvatar(alert.corrected ? null : alert.person?.name, hasSnapshot && `snapshots/${alert.track}`);
    const detail = [createTime(alert.time), ` · ${alert.camera} · rule ${alert.rule}`];
    const createAction = () => (canAcknowledge ? h("button", { onclick: () => acknowledgeAlert(alert.seq) }, "Acknowledge") : createBadge("New", "warning"));
    return h(
      `li.card.${acknowledgmentTime ? "" : "unacknowledged"}`,
      createListEntry(avatar, formatSubject(alert), detail, () => openVisitDialog(alert.track)),
      acknowledgmentTime ? h("small", "Acknowledged ", createTime(acknowledgmentTime)) : createAction(),
      drops.length > 0 && h("ul.drops", drops.map(createDropItem)),
    );
  }

  async function loadPage(before, signal) {
    const query = buildQuery({ before, acknowledged: filter.control.checked && "false" });
    const { alerts, next, unacknowledged: count } = await fetchJson(`alerts?${query}`, { signal });
    if (!before) newestSeq = alerts[0]?.alert.seq;
    const label = `${formatNumber(count)} unacknowledged`;
    if (countElement.textContent !== label) setChildren(countElement, createBadge(label, count ? "warning" : ""));
    acknowledgeAllButton.hidden = !canAcknowledge || !count;
    return { items: alerts, nextCursor: next };
  }

  const createPlaceholder = () => createEmptyState("alerts", "No alerts", "An alert is listed when a visit matches a ", h("a", { href: "#/rules" }, "rule"), ".");
  const getKey = ({ alert }) => alert.seq;
  const { footer, refreshList, resetList } = paginateList(list, { loadPage, getKey, createElement: createAlertItem, createPlaceholder, signal });
  const scheduleRefresh = throttleCalls(refreshList, REFRESH_DELAY_MS);
  subscribeToEvents({ alert: scheduleRefresh, drop: scheduleRefresh, acknowledgement: scheduleRefresh }, signal);
  return [createHeading("Alerts", countElement, filter, acknowledgeAllButton), createConnectionNotice(signal), list, footer];
}

export default { title: "Alerts", iconPath: ICON_PATHS.alerts, permission: "view_history", keepsSessionActive: true, createPage };
