// The Live page: the camera grid and the arrival feed.

import { fetchJson } from "../api.js";
import { createArrivalFeed } from "../components/arrival_feed.js";
import { createCameraGrid } from "../components/camera_grid.js";
import { createConnectionNotice } from "../components/connection_notice.js";
import { h, ICON_PATHS } from "../dom.js";
import { openEventStream, subscribeToEvents } from "../event_stream.js";

function createPage(signal) {
  const cameraGrid = createCameraGrid(openEventStream);
  const updateCameras = (stats) => stats && cameraGrid.updateCameras(stats.cameras);
  subscribeToEvents({ stats: updateCameras, preview: cameraGrid.renderPreview }, signal);
  fetchJson("health", { signal }).then((health) => updateCameras(health.stats));
  return [
    createConnectionNotice(signal, () => cameraGrid.markAllOffline("no video")),
    h("div.live", cameraGrid.element, createArrivalFeed(signal)),
  ];
}

export default { title: "Live", iconPath: ICON_PATHS.live, permission: "view_live", keepsSessionActive: true, createPage };
