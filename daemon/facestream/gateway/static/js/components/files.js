// File input by drag and drop or by file chooser. Each file is represented as {file, path}, with a relative path.

import { createIcon, h } from "../dom.js";

const IGNORED_NAME_PATTERN = /^(\..*|thumbs\.db|desktop\.ini|__macosx)$/i;

async function* walkEntry(entry) {
  if (IGNORED_NAME_PATTERN.test(entry.name)) return;
  if (entry.isFile) return yield { file: await new Promise((resolve, reject) => entry.file(resolve, reject)), path: entry.fullPath.slice(1) };
  const reader = entry.createReader();
  for (let children; (children = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length; ) {
    for (const child of children) yield* walkEntry(child);
  }
}

async function readDroppedPhotos(dataTransfer) {
  // `dataTransfer` is emptied when the event handler returns, so every item is read before the first await.
  const items = [...dataTransfer.items].filter((item) => item.kind === "file").map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const photos = [];
  for (const [entry, file] of items) {
    if (entry?.isDirectory) for await (const photo of walkEntry(entry)) photos.push(photo);
    else photos.push({ file, path: file.name });
  }
  return photos;
}

/** Calls `onPhotos` with the photos that are dropped on `target`, until `signal` aborts. */
export function registerDropTarget(target, onPhotos, signal) {
  const addDragListener = (eventType, isDragging, callback) =>
    target.addEventListener(
      eventType,
      (event) => {
        event.preventDefault();
        event.stopPropagation();
        document.body.classList.toggle("dragging", isDragging);
        callback?.(event);
      },
      { signal },
    );
  // If the element under the pointer changes just before the drop, only `dragenter` precedes it.
  addDragListener("dragenter", true);
  addDragListener("dragover", true);
  addDragListener("dragleave", false);
  addDragListener("drop", false, async (event) => onPhotos(await readDroppedPhotos(event.dataTransfer)));
}

/** Returns `selection` followed by `newPhotos`, without the files that are chosen twice. */
export function mergeSelections(selection, newPhotos) {
  const getKey = ({ file, path }) => JSON.stringify([path, file.size, file.lastModified]);
  return [...Map.groupBy([...selection, ...newPhotos], getKey).values()].map(([photo]) => photo);
}

function createFileChooser(selector, label, onPhotos, inputAttributes) {
  function onchange() {
    const photos = [...input.files].map((file) => ({ file, path: file.webkitRelativePath || file.name }));
    onPhotos(photos.filter(({ path }) => !path.split("/").some((name) => IGNORED_NAME_PATTERN.test(name))));
    input.value = "";
  }
  const input = h("input", { type: "file", hidden: true, onchange, ...inputAttributes });
  return [h(selector, { type: "button", onclick: () => input.click() }, label), input];
}

export const createDropZone = (title, hint, onPhotos, inputAttributes) =>
  createFileChooser("button.drop-zone", [createIcon("upload"), title, h("small", hint)], onPhotos, { accept: "image/*,.heic,.pgm", ...inputAttributes });

export const createDirectoryButton = (onPhotos) => createFileChooser("button", "Choose a folder", onPhotos, { webkitdirectory: true });
