// The Cameras page: each camera's status and settings, and the entry points of its dialogs.

import { fetchJson, hasPermission, sendRequest } from "../api.js";
import { openCameraEditor, openCameraRemovalDialog, saveCamera } from "../components/camera_editor.js";
import { openCameraFinder } from "../components/camera_finder.js";
import { openCameraQuality } from "../components/camera_quality.js";
import { openCameraTest } from "../components/camera_test.js";
import { paginateList } from "../components/pagination.js";
import { openRegionEditor } from "../components/region_editor.js";
import { createBadge, createDescriptionList, createEmptyState, createHeading, createIcon, createRecordButton, h, setChildren } from "../dom.js";
import { subscribeToEvents } from "../event_stream.js";
import { formatCount, formatSentence } from "../format.js";

const ICON_PATH = "M3 8h4l2-3h6l2 3h4v11H3zM8.5 13a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0";
// The service stops a request to a camera after 100 s.
const STILL_TIMEOUT_MS = 120_000;
// A capture process starts a saved camera within about 2 s.
const START_TIMEOUT_MS = 15_000;
const READ_ONLY_LABELS = { yaml: "Read-only: in the YAML file", capture: "Read-only: in a capture process's file" };

function loadStill(name) {
  // `still` opens a connection to the camera, which only an administrator may do.
  const path = `cameras/${encodeURIComponent(name)}/${hasPermission("manage_cameras") ? "still" : "snapshot"}`;
  return sendRequest(path, { timeoutMs: STILL_TIMEOUT_MS, readResponse: (response) => response.blob() });
}

function describeSettings({ settings, has_login: hasLogin }) {
  const regions = [
    settings.watch.length > 0 && `${settings.watch.length} watched`,
    settings.ignore.length > 0 && `${settings.ignore.length} ignored`,
    settings.line && "a direction line",
  ];
  return createDescriptionList(
    ["Stream", settings.source],
    ["Substream", settings.substream],
    ["Login", hasLogin && "Stored"],
    ["Rotation", settings.rotate > 0 && `${settings.rotate}°`],
    ["Regions", regions.filter(Boolean).join(", ")],
    ["Analysis", `${formatCount(settings.fps, "frame")} per second${settings.liveness ? "" : "; accepts photos and screens"}`],
  );
}

function createActionButtons(camera) {
  const { name, settings, origin, is_shadowed: isShadowed } = camera;
  const canManage = hasPermission("manage_cameras");
  const canRemove = canManage && origin === "api";
  const createButton = (label, action, selector = "button") => createRecordButton(camera, selector, label, action);
  const editRegions = () =>
    openRegionEditor({
      name,
      settings,
      isReadOnly: !canRemove,
      loadStill: () => loadStill(name),
      save: (regions) => saveCamera(name, camera.revision, { ...settings, ...regions }),
    });
  return [
    !isShadowed && [
      canRemove && createButton("Edit", () => openCameraEditor(camera)),
      settings && canManage && createButton("Test", () => openCameraTest(name)),
      settings && createButton("Regions", editRegions),
      createButton("Quality", () => openCameraQuality(name)),
    ],
    canRemove && createButton("Remove", () => openCameraRemovalDialog(camera), "button.danger"),
  ];
}

/** Returns [label, CSS variant, reason]. `statsByName` is null while the hub does not respond. */
function describeStatus(camera, statsByName, ageMs) {
  if (camera.is_shadowed) return ["Not used", "warning", "the YAML file has a camera of the same name, which is used instead"];
  if (!statsByName) return ["Unknown", "", ""];
  const { online, reason } = statsByName[camera.name] ?? {};
  if (online) return ["Online", "success", reason];
  if (reason) return ["Offline", "error", reason];
  if (online === false || ageMs < START_TIMEOUT_MS) return ["Connecting", "", ""];
  return ["Not running", "error", `no capture process${camera.origin === "api" ? " on the hub's host" : ""} runs this camera`];
}

function createPage(signal, urlParameters) {
  const list = h("ul.stack.camera-list");
  const statusRenderers = new WeakMap();
  let statsByName = null;

  function createCameraCard(camera) {
    const [badgeSlot, reasonNotice, creationTime] = [h("span"), h("p.notice.warning"), performance.now()];
    const card = h(
      "li.card.padded.stack",
      h("div.row", h("h2", camera.name), badgeSlot, camera.origin !== "api" && createBadge(READ_ONLY_LABELS[camera.origin])),
      reasonNotice,
      camera.settings && describeSettings(camera),
      h("div.row", createActionButtons(camera)),
    );
    statusRenderers.set(card, () => {
      const [label, variant, reason] = describeStatus(camera, statsByName, performance.now() - creationTime);
      const reasonText = reason ? formatSentence(reason) : "";
      if (badgeSlot.textContent !== label) setChildren(badgeSlot, createBadge(label, variant));
      if (reasonNotice.textContent !== reasonText) reasonNotice.textContent = reasonText;
    });
    statusRenderers.get(card)();
    return card;
  }

  const canManage = hasPermission("manage_cameras");
  const hint = canManage ? "Add one by its stream URL, or find it on the network." : "An administrator can add cameras.";
  const { footer, refreshList } = paginateList(list, {
    loadPage: async (_cursor, signal) => ({ items: (await fetchJson("camera-settings", { signal })).cameras }),
    getKey: (camera) => `${camera.origin}/${camera.name}`,
    createElement: createCameraCard,
    createPlaceholder: () => createEmptyState(ICON_PATH, "No cameras yet", hint),
    signal,
  });

  function updateStatus(stats) {
    // A reload of a YAML file sends no hint, but changes the cameras that the hub reports.
    const formatNames = (cameras) => Object.keys(cameras).sort().join("/");
    if (stats && statsByName && formatNames(stats.cameras) !== formatNames(statsByName)) refreshList();
    statsByName = stats?.cameras ?? null;
    for (const card of list.children) statusRenderers.get(card)();
  }

  subscribeToEvents({ stats: updateStatus, disconnect: () => updateStatus(null) }, signal);
  fetchJson("health", { signal }).then((health) => statsByName ?? updateStatus(health.stats));
  if (canManage && urlParameters.has("add")) {
    history.replaceState(null, "", "#/cameras");
    queueMicrotask(openCameraEditor); // The router first moves the focus to the page.
  }
  const buttons = canManage && [
    h("button", { onclick: openCameraFinder }, createIcon("search"), "Find cameras"),
    h("button.primary", { onclick: () => openCameraEditor() }, createIcon("add"), "Add camera"),
  ];
  return [createHeading("Cameras", buttons && h("div.row", buttons)), list, footer];
}

export default { title: "Cameras", iconPath: ICON_PATH, permission: "view_cameras", createPage };
