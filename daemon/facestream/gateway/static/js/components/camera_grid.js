// The grid of camera previews. It shows one page of cameras, or one enlarged camera.

import { hasPermission } from "../api.js";
import { createBadge, createEmptyState, createIconButton, h, setChildren } from "../dom.js";
import { formatSentence } from "../format.js";
import { createAnnotatedImage } from "./faces.js";

const PAGE_SIZE = 9;

function decodeBase64(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  return bytes;
}

function createCameraTile(name, toggleEnlarged) {
  const image = createAnnotatedImage(`The view of ${name}`);
  const statusOverlay = h("p", "Waiting for video…");
  const statusElement = h("span");
  const enlargeButton = createIconButton("enlarge", `Enlarge or shrink ${name}`, toggleEnlarged);
  const caption = h("figcaption.row", h("strong.truncate.grow", name), statusElement, enlargeButton);
  let isDecoding = false;
  return {
    element: h("figure.card.camera", h("div.viewport", { ondblclick: toggleEnlarged }, image.element, statusOverlay), caption),
    /** An opaque overlay hides an offline camera's last frame, so that it cannot be mistaken for live video. */
    updateStatus({ online, reason }) {
      setChildren(statusElement, online ? createBadge("Live", "success") : createBadge("Offline", "error"));
      if (!online) statusOverlay.textContent = formatSentence(reason || "connecting");
    },
    async renderPreview({ boxes, jpeg }) {
      if (isDecoding) return;
      isDecoding = true;
      try {
        image.renderImage(await createImageBitmap(new Blob([decodeBase64(jpeg)])), boxes.size, boxes.tracks);
        statusOverlay.textContent = "";
      } finally {
        isDecoding = false;
      }
    },
  };
}

function createPlaceholder() {
  const hint = hasPermission("manage_cameras") ? h("a.button", { href: "#/cameras?add" }, "Add a camera") : "An administrator can add cameras.";
  return h("div.card", createEmptyState("live", "No cameras yet", hint));
}

/** Calls `onVisibleChange(cameraNames)` whenever the set of visible cameras changes. */
export function createCameraGrid(onVisibleChange) {
  const grid = h("div.camera-grid");
  const pager = h("div.row.center");
  let statsByName = {};
  let tilesByName = new Map();
  let pageIndex = 0;
  let enlargedName = null;
  let previousLayoutKey = null;

  function toggleEnlarged(name) {
    enlargedName = enlargedName === name ? null : name;
    renderGrid();
  }

  function createPageButton(label, targetIndex, pageCount) {
    function onclick() {
      pageIndex = targetIndex;
      renderGrid();
    }
    return h("button", { disabled: targetIndex < 0 || targetIndex >= pageCount, onclick }, label);
  }

  function renderGrid() {
    const names = Object.keys(statsByName).sort((a, b) => a.localeCompare(b, undefined, { numeric: true }));
    const pageCount = Math.ceil(names.length / PAGE_SIZE);
    pageIndex = Math.max(Math.min(pageIndex, pageCount - 1), 0);
    const isEnlarged = names.includes(enlargedName);
    const visibleNames = isEnlarged ? [enlargedName] : names.slice(pageIndex * PAGE_SIZE, (pageIndex + 1) * PAGE_SIZE);
    const layoutKey = `${pageCount}/${visibleNames.join("/")}`;
    if (layoutKey !== previousLayoutKey) {
      previousLayoutKey = layoutKey;
      tilesByName = new Map(visibleNames.map((name) => [name, tilesByName.get(name) ?? createCameraTile(name, () => toggleEnlarged(name))]));
      grid.style.setProperty("--columns", Math.ceil(Math.sqrt(visibleNames.length)) || 1);
      setChildren(grid, visibleNames.length ? [...tilesByName.values()].map((tile) => tile.element) : createPlaceholder());
      setChildren(
        pager,
        createPageButton("Previous", pageIndex - 1, pageCount),
        `${pageIndex + 1} of ${pageCount}`,
        createPageButton("Next", pageIndex + 1, pageCount),
      );
      pager.hidden = pageCount < 2 || isEnlarged;
      onVisibleChange(visibleNames);
    }
    tilesByName.forEach((tile, name) => tile.updateStatus(statsByName[name]));
  }

  return {
    element: h("div.stack", grid, pager),
    updateCameras(cameras) {
      statsByName = cameras;
      renderGrid();
    },
    renderPreview: (preview) => tilesByName.get(preview.boxes.camera)?.renderPreview(preview),
    markAllOffline: (reason) => tilesByName.forEach((tile) => tile.updateStatus({ online: false, reason })),
  };
}
