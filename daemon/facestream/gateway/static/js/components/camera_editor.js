// The dialogs that add, edit and remove a camera. The service validates every value, as it does for the YAML file.

import { fetchJson, sendRequest } from "../api.js";
import { createChoice, createField, createSelect, h } from "../dom.js";
import { dispatchDataChange } from "../event_stream.js";
import { createTestPanel } from "./camera_test.js";
import { notifyDataChange, openFormDialog, showToast } from "./dialog.js";

const ROTATION_OPTIONS = [
  [0, "None"],
  [90, "90° right"],
  [180, "180°"],
  [270, "90° left"],
];
const TEXT_KEYS = ["source", "substream", "rotate", "fps", "min_face", "aspect_ratio"];
const BOOLEAN_KEYS = ["liveness", "sleep_when_idle"];
const NEW_CAMERA_SETTINGS = { liveness: true, sleep_when_idle: true };
const VERBATIM_ATTRIBUTES = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

const getSettingsPath = (name, revision) => `camera-settings/${encodeURIComponent(name)}?revision=${revision}`;

export const saveCamera = (name, revision, settings) => fetchJson(getSettingsPath(name, revision), { method: "PUT", body: settings });

export const createVerbatimField = (label, name, attributes) => createField(label, h("input", { name, ...VERBATIM_ATTRIBUTES, ...attributes }));

/** `new-password` keeps the browser from filling in the dashboard's own password, which would be sent to the camera. */
export function createLoginFields({ username, password }, placeholder) {
  const passwordField = createVerbatimField("Password", "password", { type: "password", autocomplete: "new-password", placeholder });
  passwordField.querySelector("input").value = password ?? "";
  return h("div.fields", createVerbatimField("Username", "username", { value: username, placeholder }), passwordField);
}

export const createCertificateFields = (settings) =>
  h(
    "details",
    h("summary", "Certificate, for rtsps:// and https://"),
    h(
      "div.stack",
      createField("The camera's certificate (PEM)", h("textarea", { name: "ca_certificate", rows: 3, ...VERBATIM_ATTRIBUTES }, settings.ca_certificate)),
      createVerbatimField("Name in the certificate", "certificate_name", { value: settings.certificate_name, placeholder: "The host in the URL" }),
      createChoice("Check the certificate", { name: "check_certificate", checked: settings.check_certificate ?? true }),
    ),
  );

/** An empty field is undefined, so that JSON omits it and the service's default applies. */
const readText = (formData, key) => formData.get(key).trim() || undefined;

/** Reads the fields of `createLoginFields` and `createCertificateFields`. */
export const readAccessFields = (formData) => ({
  username: formData.get("username").trim(),
  password: formData.get("password"),
  ca_certificate: readText(formData, "ca_certificate"),
  certificate_name: readText(formData, "certificate_name"),
  check_certificate: formData.has("check_certificate"),
});

function createCameraFields({ revision, settings, has_login: hasLogin }) {
  const createNumberField = (label, name, attributes) => createField(label, h("input", { name, type: "number", value: settings[name], ...attributes }));
  const hasRegions = Boolean(settings.watch?.length || settings.ignore?.length || settings.line);
  const hasHiddenPart = `${settings.source}${settings.substream}`.includes("…");
  return [
    createVerbatimField("Stream URL", "source", { value: settings.source, required: true, placeholder: "rtsp://192.0.2.10/stream1", autofocus: revision > 0 }),
    createVerbatimField("Substream URL", "substream", { value: settings.substream, placeholder: "Optional; saves CPU time" }),
    hasHiddenPart && h("small", "The part at … is hidden, because it may contain a password. To change such a URL, enter all of it."),
    createLoginFields(settings, hasLogin && "Unchanged"),
    hasLogin && createChoice("Remove the stored login", { name: "remove_login" }),
    h(
      "details",
      h("summary", "Picture and analysis"),
      h(
        "div.stack",
        h(
          "div.fields",
          createField("Rotation", createSelect("rotate", ROTATION_OPTIONS, settings.rotate)),
          createVerbatimField("Aspect ratio", "aspect_ratio", { value: settings.aspect_ratio, placeholder: "As declared" }),
        ),
        hasRegions && h("small", "The regions do not turn with the picture. After a change of rotation, draw them again."),
        h(
          "div.fields",
          createNumberField("Frames per second", "fps", { step: "any", placeholder: "Default" }),
          createNumberField("Min. face (px)", "min_face", { placeholder: "Automatic" }),
        ),
        h(
          "div",
          createChoice("Reject photos and screens", { name: "liveness", checked: settings.liveness }),
          createChoice("Sleep while nothing moves", { name: "sleep_when_idle", checked: settings.sleep_when_idle }),
        ),
      ),
    ),
    createCertificateFields(settings),
  ];
}

/** Settings without a field, such as the regions, keep their values in `previousSettings`. */
function readCameraFields(formData, previousSettings) {
  const settings = {
    ...previousSettings,
    ...readAccessFields(formData),
    ...Object.fromEntries([...TEXT_KEYS.map((key) => [key, readText(formData, key)]), ...BOOLEAN_KEYS.map((key) => [key, formData.has(key)])]),
  };
  if (formData.has("remove_login")) for (const key of ["username", "password"]) settings[key] ||= null;
  return settings;
}

/** Without `revision`, it adds a camera, and `name` and `settings` are the initial values. */
export function openCameraEditor({ name, revision = 0, settings, ...details } = {}) {
  settings = { ...NEW_CAMERA_SETTINGS, ...settings };
  const testPanel = createTestPanel();

  function readName(formData) {
    const cameraName = revision ? name : formData.get("name").trim();
    // A URL cannot carry these names as one path segment.
    if (/\/|^\.{0,2}$/.test(cameraName)) throw new Error("a camera's name needs a letter or digit, and cannot contain a slash");
    return cameraName;
  }

  async function testSettings({ target: { form } }) {
    const formData = new FormData(form);
    if (form.reportValidity()) await testPanel.runTest(readName(formData), readCameraFields(formData, settings), revision);
  }

  const dialog = openFormDialog({
    title: revision ? `Edit ${name}` : "Add camera",
    content: [
      !revision && createField("Name", h("input", { name: "name", value: name, required: true, maxlength: 64, autofocus: true, autocomplete: "off" })),
      createCameraFields({ revision, settings, ...details }),
      testPanel.element,
    ],
    submitLabel: "Save",
    async submitForm(formData) {
      const camera = await saveCamera(readName(formData), revision, readCameraFields(formData, settings));
      // The dialog below this one stays open, because a recorder may have further channels to add.
      dispatchDataChange();
      showToast(`Saved ${camera.name}.`);
    },
  });
  dialog.querySelector("form > .row.end").prepend(h("button.test-button", { type: "button", onclick: testSettings }, "Test"));
  dialog.addEventListener("input", (event) => event.target.name === "name" || testPanel.clearResult());
}

export function openCameraRemovalDialog({ name, revision }) {
  openFormDialog({
    title: `Remove ${name}?`,
    content: h("p", "Its address, login and regions are deleted. Its history is kept."),
    submitLabel: "Remove camera",
    isDestructive: true,
    async submitForm() {
      await sendRequest(getSettingsPath(name, revision), { method: "DELETE" });
      notifyDataChange(`Removed ${name}.`);
    },
  });
}
