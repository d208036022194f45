// The dialog that finds cameras by ONVIF, and asks the chosen one for its streams.

import { fetchJson } from "../api.js";
import { createChoice, h, setChildren } from "../dom.js";
import { formatCount, formatSentence } from "../format.js";
import { createCertificateFields, createLoginFields, createVerbatimField, openCameraEditor, readAccessFields } from "./camera_editor.js";
import { openDialog } from "./dialog.js";

const DISCOVERY_TIMEOUT_S = 3;

const formatStream = (stream) => `${stream.encoding} ${stream.width}×${stream.height}`;

/** Returns `text` without the characters that a camera's name cannot have. */
const toCameraName = (text) => text.replace(/[^\p{L}\p{N}_ .-]+/gu, " ").replace(/^[ .-]+| +$/g, "");

/** Shows `progressText` in `output`, and then what `loadContent` resolves to, or its error. */
async function showRequestResult(output, progressText, loadContent) {
  if (output.querySelector("progress")) return;
  setChildren(output, h("p.muted", progressText), h("progress", { "aria-label": progressText }));
  setChildren(output, await loadContent().catch((error) => h("p.notice.error", formatSentence(error.message))));
  output.scrollIntoView({ block: "nearest" });
}

export function openCameraFinder() {
  const [deviceOutput, channelOutput] = [0, 1].map(() => h("div.stack.test-result", { role: "status" }));
  const addressField = createVerbatimField("Camera address", "address", { required: true, placeholder: "192.0.2.10, or with a port" });
  const addressInput = addressField.querySelector("input");
  let devices = [];

  function createDeviceChoice({ address, name, hardware }) {
    const label = [h("strong", name || "Unnamed"), " ", h("span.muted", [new URL(address).host, hardware].filter(Boolean).join(" · "))];
    return createChoice(label, { type: "radio", name: "device", onchange: () => (addressInput.value = address) });
  }

  async function loadDevices() {
    ({ devices } = await fetchJson("onvif/discovery", { body: { timeout_s: DISCOVERY_TIMEOUT_S } }));
    if (!devices.length) return h("p.notice.warning", "No camera replied. Enable ONVIF in the camera's settings. If it is on another network, enter its address.");
    return h("fieldset", h("legend", `${formatCount(devices.length, "camera")} found`), devices.map(createDeviceChoice));
  }

  function editChannel(name, { source, substream }, access) {
    const isEncrypted = /^(rtsps|https):/.test(source.url);
    const settings = { ...(isEncrypted ? access : { username: access.username, password: access.password }), source: source.url, substream: substream?.url };
    openCameraEditor({ name: toCameraName(name), settings });
  }

  function createChannelItem(channel, access) {
    const streams = [channel.source, channel.substream].filter(Boolean).map(formatStream).join(", ");
    const addButton = h("button", { type: "button", "aria-label": `Add ${channel.name}`, onclick: () => editChannel(channel.name, channel, access) }, "Add");
    return h("li.row", h("span.grow", h("strong", channel.name), " ", h("span.muted", streams)), addButton);
  }

  async function loadChannels(formData) {
    const [address, access] = [formData.get("address"), readAccessFields(formData)];
    const { channels } = await fetchJson("onvif/streams", { body: { address, ...access } });
    if (channels.length > 1 || !dialog.open) return h("ul.stack", channels.map((channel) => createChannelItem(channel, access)));
    dialog.close();
    editChannel(devices.find((device) => device.address === address)?.name ?? "", channels[0], access);
  }

  function onsubmit(event) {
    event.preventDefault();
    showRequestResult(channelOutput, "Asking the camera…", () => loadChannels(new FormData(event.target)));
  }

  const searchNetwork = () => showRequestResult(deviceOutput, "Searching…", loadDevices);
  const dialog = openDialog(
    "Find cameras",
    h(
      "form.stack",
      { onsubmit },
      h("p.muted", "Search for ONVIF cameras, or enter the address of one. The login is sent only to that address."),
      h("div", h("button", { type: "button", autofocus: true, onclick: searchNetwork }, "Search the network")),
      deviceOutput,
      addressField,
      createLoginFields({}),
      createCertificateFields({}),
      h("div.row.end", h("button.primary", "Get streams")),
      channelOutput,
    ),
  );
}
