// The dialog that identifies the faces in an uploaded photo.

import { fetchJson } from "../api.js";
import { createBadge, h, setChildren } from "../dom.js";
import { formatSentence, formatSubject, getStatusStyle } from "../format.js";
import { openDialog } from "./dialog.js";
import { createAnnotatedImage } from "./faces.js";
import { createDropZone, registerDropTarget } from "./files.js";

const createResultItem = (face) =>
  h(
    "li",
    h("div.row", h("strong.grow", formatSubject(face)), face.score?.toFixed(2), createBadge(...getStatusStyle(face))),
    h("small", formatSentence(face.explanation?.why ?? face.reason)),
  );

export function openIdentifyDialog() {
  const resultElement = h("div.stack", { "aria-live": "polite" });
  async function identifyPhoto([photo]) {
    if (!photo) return;
    setChildren(resultElement, h("progress"));
    const body = new FormData();
    body.append("photo", photo.file);
    try {
      // The service decodes some formats that browsers cannot, so `bitmap` may be null.
      const [faces, bitmap] = await Promise.all([fetchJson("identify", { body }), createImageBitmap(photo.file).catch(() => null)]);
      const image = bitmap && createAnnotatedImage(photo.file.name);
      image?.renderImage(bitmap, [bitmap.width, bitmap.height], faces);
      const results = faces.length ? h("ol.results", faces.map(createResultItem)) : h("p.notice.warning", "No face was found.");
      setChildren(resultElement, image?.element, results);
    } catch (error) {
      setChildren(resultElement, h("p.notice.error", formatSentence(error.message)));
    }
  }
  const dropZone = createDropZone("Drop a photo, or choose one", "Nothing is stored.", identifyPhoto);
  registerDropTarget(openDialog("Try a photo", dropZone, resultElement), identifyPhoto);
}
