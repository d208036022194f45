// Avatars for lists, and images with bounding boxes.

import { fetchBlob, fetchJson, getPersonPath } from "../api.js";
import { createIcon, h, setChildren } from "../dom.js";
import { isSpoof } from "../format.js";

// The fraction of the image height that a label needs below its box, or else above it.
const LABEL_HEIGHT_FRACTION = 0.12;

/** Shows the image at `imagePath`, an API path or a promise of one. Shows initials until it loads, or if it fails. */
export function createAvatar(name, imagePath) {
  const initials = name?.match(/(?<!\S)[\p{L}\p{N}]/gu)?.slice(0, 2).join("").toUpperCase();
  const image = h("img", { alt: "", onload: () => URL.revokeObjectURL(image.src) });
  if (imagePath) {
    Promise.resolve(imagePath)
      .then(fetchBlob)
      .then((jpeg) => (image.src = URL.createObjectURL(jpeg)), () => image.remove());
  }
  return h("span.avatar", { "aria-hidden": "true" }, initials || createIcon("people"), image);
}

export const createPortrait = (person, index = 0) =>
  createAvatar(person.name, person.portraits[index] && `portraits/${person.portraits[index]}`);

/** Shows the highest-quality enrolled portrait of the person in an event. */
export function createEventPortrait({ person, corrected }) {
  if (!person || corrected) return createAvatar();
  return createAvatar(person.name, fetchJson(getPersonPath(person.id)).then(({ portraits }) => `portraits/${portraits[0]}`));
}

export function createListEntry(avatar, title, detail, onclick, ...trailingContent) {
  const text = h("span.grow", h("span.truncate", title), detail && h("small.truncate", detail));
  return h("button.entry", { type: "button", onclick }, avatar, text, trailingContent);
}

/** An image with bounding boxes. `renderImage` replaces both at once, so that a label never lags behind its face. */
export function createAnnotatedImage(label) {
  const canvas = h("canvas", { role: "img", "aria-label": label });
  const overlay = h("div");
  const element = h("div.annotated-image", canvas, overlay);
  function renderImage(bitmap, [sourceWidth, sourceHeight], faces) {
    if (canvas.width !== bitmap.width || canvas.height !== bitmap.height) {
      Object.assign(canvas, { width: bitmap.width, height: bitmap.height });
    }
    canvas.getContext("2d").drawImage(bitmap, 0, 0);
    bitmap.close();
    element.style.setProperty("--aspect-ratio", sourceWidth / sourceHeight);
    setChildren(overlay, faces.map((face) => createBoundingBox(face, sourceWidth, sourceHeight)));
  }
  return { element, renderImage };
}

function createBoundingBox({ box: [x, y, width, height], status, person, liveness }, sourceWidth, sourceHeight) {
  const formatPercentage = (value, total) => `${(100 * value) / total}%`;
  const style = {
    left: formatPercentage(x, sourceWidth),
    top: formatPercentage(y, sourceHeight),
    width: formatPercentage(width, sourceWidth),
    height: formatPercentage(height, sourceHeight),
  };
  const label = person?.name ?? (isSpoof({ liveness }) ? "Photo or screen" : status === "unknown" && "Unknown");
  const statusClass = isSpoof({ liveness }) ? "spoof" : (status ?? "");
  const bottomClass = y + height > (1 - LABEL_HEIGHT_FRACTION) * sourceHeight ? "near-bottom" : "";
  const topClass = y < LABEL_HEIGHT_FRACTION * sourceHeight ? "near-top" : "";
  return h(`div.box.${statusClass}.${bottomClass}.${topClass}`, { style }, h("span.truncate", label));
}
