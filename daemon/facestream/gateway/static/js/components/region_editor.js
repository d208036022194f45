// The dialog in which a camera's regions, direction line and presence role are shown and edited.

import { createField, createIcon, createSelect, h, setChildren } from "../dom.js";
import { formatSentence } from "../format.js";
import { openDialog, openFormDialog, preventClosing, showToast } from "./dialog.js";
import { RegionCanvas } from "./region_editor_canvas.js";
import { KIND_LABELS, computeInward, createLine, formatYaml, getShapeLabel, hasCrossingEdges, parseShapes, serializeShapes } from "./region_editor_shapes.js";

const ANCHOR_OPTIONS = [["face", "The face"], ["feet", "The feet (a line on the floor)"]];
const PRESENCE_OPTIONS = [["", "Not marked"], ["entry", "Each visit is an entry"], ["exit", "Each visit is an exit"], ["line", "The line shows entries and exits"]];
const KEY_HINT = "Arrow keys move a handle, faster with Shift.";
const HINTS = {
  none: "A face counts if its centre is in a watch region, or there is none, and not in an ignore region. A line gives each visit a direction.",
  region: `Drag a corner to move it, or a small dot to add one. ${KEY_HINT}`,
  line: `The arrow points in. People must be seen on both sides of the line. ${KEY_HINT}`,
  regionDraft: "Select each corner on the picture, or move the cursor with the arrow keys and press Enter. Then select Finish.",
  lineDraft: "Select both ends of the line on the picture, or move the cursor with the arrow keys and press Enter.",
};

const createButton = (label, onclick, ...contents) => h("button", { type: "button", onclick }, contents, label);

class RegionEditor {
  #state;
  #canvas;
  #onChange;
  #presenceSelect;
  #toolbar = h("div.row");
  #controls = h("div.stack");
  #stillNotice = h("p.notice.row", { role: "status" });
  #shapeNotice = h("p.notice.error", { role: "alert" });

  constructor(settings, isEditable, onChange) {
    this.#onChange = onChange;
    this.#state = { shapes: parseShapes(settings), selectedShape: null, selectedIndex: null, draft: null, isEditable };
    this.#canvas = new RegionCanvas(this.#state, this);
    this.#presenceSelect = createSelect("presence", PRESENCE_OPTIONS, settings.presence ?? "");
    this.#presenceSelect.addEventListener("change", () => this.handleChange());
    const onkeydown = (event) => {
      if (event.key !== "Escape" || !this.#state.draft) return;
      event.preventDefault();
      event.stopPropagation();
      this.#discardDraft();
    };
    const presenceField = createField("Who is here now", this.#presenceSelect);
    this.element = h("div.region-editor.stack", { onkeydown }, this.#stillNotice, this.#toolbar, this.#canvas.element, this.#controls, this.#shapeNotice, presenceField);
    this.#render();
  }

  getSettings() {
    return { ...serializeShapes(this.#state.shapes), presence: this.#presenceSelect.value || null };
  }

  /** Returns why the settings cannot be saved, or undefined. */
  findProblem() {
    const { shapes } = this.#state;
    const invalidShape = shapes.find(hasCrossingEdges);
    if (invalidShape) return `${getShapeLabel(invalidShape, shapes)} crosses itself. Move or delete a point.`;
    if (this.#presenceSelect.value === "line" && !shapes.some(({ kind }) => kind === "line")) return "Add a line, or change Who is here now.";
  }

  async loadStill(loadStill) {
    setChildren(this.#stillNotice, "Loading a still from the camera…");
    try {
      await this.#canvas.showStill(await loadStill());
      setChildren(this.#stillNotice);
    } catch (error) {
      setChildren(this.#stillNotice, h("span.grow.warning", `No still. ${formatSentence(error.message)}`), createButton("Try again", () => this.loadStill(loadStill)));
    }
  }

  enableEditing() {
    this.#state.isEditable = true;
    this.selectShape(null);
    this.#toolbar.querySelector("button").focus();
  }

  handleChange() {
    this.#shapeNotice.textContent = this.findProblem() ?? "";
    this.#onChange();
  }

  selectShape(shape) {
    Object.assign(this.#state, { selectedShape: shape, selectedIndex: null, draft: null });
    this.#render();
    if (shape) this.#canvas.focusHandle();
  }

  deletePoint() {
    const { selectedShape: { points }, selectedIndex } = this.#state;
    if (points.length <= 3) return showToast("A region needs 3 points, and a line 2.");
    points.splice(selectedIndex, 1);
    this.#state.selectedIndex = Math.min(selectedIndex, points.length - 1);
    this.#canvas.render();
    this.#canvas.focusHandle();
    this.handleChange();
  }

  /** Turns the shape that is being drawn, if any, into a shape. Returns false if it has too few points. */
  finishDraft() {
    const { draft, shapes } = this.#state;
    if (!draft) return true;
    if (draft.points.length < (draft.kind === "line" ? 2 : 3)) {
      showToast(draft.kind === "line" ? "A line needs 2 points." : "A region needs at least 3 points.");
      return false;
    }
    shapes.push(draft.kind === "line" ? createLine(draft.points, "down") : draft);
    this.selectShape(shapes.at(-1));
    this.handleChange();
    return true;
  }

  #startDraft(kind) {
    Object.assign(this.#state, { selectedShape: null, draft: { kind, points: [] } });
    this.#render();
    this.#canvas.focusHandle();
  }

  #discardDraft() {
    this.selectShape(null);
    this.#toolbar.querySelector("button").focus();
  }

  #deleteShape(shape) {
    this.#state.shapes = this.#state.shapes.filter((other) => other !== shape);
    this.#discardDraft();
    this.handleChange();
  }

  #render() {
    const { shapes, selectedShape, draft, isEditable } = this.#state;
    const createAddButton = ([kind, label]) => {
      const isDisabled = Boolean(draft) || (kind === "line" && shapes.some((shape) => shape.kind === "line"));
      return createButton(label, () => this.#startDraft(kind), { "aria-label": `Add ${label.toLowerCase()}`, disabled: isDisabled }, createIcon("add"));
    };
    const createShapeButton = (shape) =>
      createButton(getShapeLabel(shape, shapes), () => this.selectShape(shape), { class: `shape ${shape.kind}`, "aria-pressed": String(shape === selectedShape), disabled: !isEditable });
    const hintName = draft ? `${draft.kind === "line" ? "line" : "region"}Draft` : !selectedShape ? "none" : selectedShape.kind === "line" ? "line" : "region";
    this.#toolbar.hidden = this.#presenceSelect.disabled = !isEditable;
    setChildren(this.#toolbar, Object.entries(KIND_LABELS).map(createAddButton));
    const actions = this.#createActions();
    const shapeButtons = !draft && shapes.length > 0 && h("div.row", { role: "group", "aria-label": "Shapes" }, shapes.map(createShapeButton));
    setChildren(this.#controls, actions && h("div.row.actions", actions), h("small", HINTS[hintName]), shapeButtons);
    this.#canvas.render();
  }

  #createActions() {
    const { selectedShape: shape, draft } = this.#state;
    if (draft) return [draft.kind !== "line" && createButton("Finish", () => this.finishDraft()), createButton("Discard", () => this.#discardDraft())];
    if (!shape || !this.#state.isEditable) return null;
    const deleteButton = createButton(shape.kind === "line" ? "Delete line" : "Delete region", () => this.#deleteShape(shape), { class: "danger" });
    if (shape.kind !== "line") return [createButton("Delete point", () => this.deletePoint()), deleteButton];
    const swapSides = () => {
      shape.sign *= -1;
      this.#canvas.render();
      this.handleChange();
      showToast(`In is now ${computeInward(shape)}.`);
    };
    const anchorSelect = createSelect("anchor", ANCHOR_OPTIONS, shape.anchor);
    anchorSelect.addEventListener("change", () => {
      shape.anchor = anchorSelect.value;
      this.handleChange();
    });
    return [createField("What crosses the line", anchorSelect), createButton("Swap in and out", swapSides), deleteButton];
  }
}

function openReadOnlyEditor(title, settings) {
  const yamlArea = h("textarea.region-yaml", { readonly: true, wrap: "off", placeholder: "No regions and no line" });
  const updateYaml = () => (yamlArea.value = formatYaml(editor.getSettings()));
  const editor = new RegionEditor(settings, false, updateYaml);
  async function copyYaml() {
    yamlArea.select();
    const isCopied = await navigator.clipboard?.writeText(yamlArea.value).then(() => true, () => false);
    showToast(isCopied ? "Copied." : "The browser refused access to the clipboard. Copy the selected text.");
  }
  const draftButton = createButton("Edit a copy", () => {
    editor.enableEditing();
    draftButton.remove();
  });
  const notice = h("p.muted", "These settings cannot be saved here. To change a camera of the configuration file, edit a copy and paste its YAML under the camera's name.");
  openDialog(title, notice, editor.element, createField("YAML", yamlArea), h("div.row.end", draftButton, createButton("Copy YAML", copyYaml)));
  updateYaml();
  return editor;
}

function openWritableEditor(title, settings, save) {
  let allowClosing;
  const editor = new RegionEditor(settings, true, () => (allowClosing ??= preventClosing(dialog, "Select Save or Cancel.")));
  async function submitForm() {
    const problem = editor.finishDraft() ? editor.findProblem() : "Finish or discard the shape that you are drawing.";
    if (problem) throw new Error(problem);
    await save(editor.getSettings());
  }
  const dialog = openFormDialog({ title, content: editor.element, submitLabel: "Save", submitForm });
  dialog.addEventListener("close", () => allowClosing?.());
  return editor;
}

/**
 * `settings` has the camera's `watch`, `ignore`, `line` and `presence`, and `save` receives those four.
 * `loadStill()` resolves to a picture of the upright frame, as a Blob.
 */
export function openRegionEditor({ name, settings, isReadOnly, loadStill, save }) {
  const title = `Regions of ${name}`;
  (isReadOnly ? openReadOnlyEditor(title, settings) : openWritableEditor(title, settings, save)).loadStill(loadStill);
}
