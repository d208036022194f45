// Testing a camera: a frame with its faces marked, and the results of the checks of `facestream doctor`.

import { createSignalRenewer, fetchJson } from "../api.js";
import { createBadge, h, setChildren } from "../dom.js";
import { formatSentence } from "../format.js";
import { openDialog } from "./dialog.js";

const LEVEL_STYLES = { ok: ["OK", "success"], warn: ["Warning", "warning"], FAIL: ["Failed", "error"] };

async function createFrameCanvas(jpeg, name) {
  const bitmap = await createImageBitmap(new Blob([Uint8Array.fromBase64(jpeg)]));
  const canvas = h("canvas.test-frame", { width: bitmap.width, height: bitmap.height, role: "img", "aria-label": `A frame of ${name}` });
  canvas.getContext("2d").drawImage(bitmap, 0, 0);
  return canvas;
}

/** The checks quote settings in backticks. */
function createCheckItem({ level, message }) {
  const parts = message.split("`").map((text, index) => (index % 2 ? h("code", text) : text));
  return h("li", createBadge(...LEVEL_STYLES[level]), h("span", parts));
}

/** `runTest(name, settings, revision)` shows its result in `element`. With null `settings`, it tests the saved ones. */
export function createTestPanel() {
  const element = h("div.stack.test-result", { role: "status" });
  const renewSignal = createSignalRenewer();
  let isRunning = false;

  async function runTest(name, settings, revision) {
    if (isRunning) return;
    isRunning = true;
    const signal = renewSignal();
    setChildren(element, h("p.muted", "Watching the camera for 5 seconds. Have someone walk past."), h("progress", { "aria-label": "Testing" }));
    element.scrollIntoView({ block: "nearest" });
    try {
      const { checks, jpeg } = await fetchJson(`cameras/${encodeURIComponent(name)}/test`, { body: { settings, revision }, signal });
      setChildren(element, jpeg && (await createFrameCanvas(jpeg, name)), h("ul.checks", checks.map(createCheckItem)));
    } catch (error) {
      if (!signal.aborted) setChildren(element, h("p.notice.error", formatSentence(error.message)));
    }
    isRunning = false;
    element.scrollIntoView({ block: "nearest" });
  }

  /** Discards the result, and that of a running test. */
  function clearResult() {
    renewSignal();
    element.replaceChildren();
  }

  return { element, runTest, clearResult };
}

export function openCameraTest(name) {
  const panel = createTestPanel();
  const runTest = () => panel.runTest(name, null);
  openDialog(`Test ${name}`, panel.element, h("div.row.end", h("button", { onclick: runTest }, "Test again")));
  runTest();
}
