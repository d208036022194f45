// A button that saves an API response as a file. Unlike a link, it reports an error as a message.

import { fetchBlob } from "../api.js";
import { createIcon, h } from "../dom.js";

export function createDownloadButton(label, fileName, getPath) {
  async function onclick({ currentTarget: button }) {
    button.disabled = true;
    const blob = await fetchBlob(getPath()).finally(() => (button.disabled = false));
    const link = h("a", { href: URL.createObjectURL(blob), download: fileName });
    link.click();
    URL.revokeObjectURL(link.href);
  }
  return h("button", { type: "button", onclick }, createIcon("download"), label);
}
