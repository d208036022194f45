// The region editor's picture: the shapes as SVG over the still, and a button for each handle.

import { createIcon, h, setChildren } from "../dom.js";
import { MAX_POINT_COUNT, clampPoint, computeBounds, computeInwardNormal, getShapeLabel, hasCrossingEdges } from "./region_editor_shapes.js";
import { interpolatePoints, listEdges, translatePoints } from "./region_editor_shapes.js";

const KEY_VECTORS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const KEY_STEP = 0.01;
const SHIFT_KEY_STEP = 0.1;
/** As a fraction of the picture's width. */
const ARROW_LENGTH = 0.08;
const MOVE_ICON_PATH = "M12 3v18M3 12h18M9 6l3-3 3 3M9 18l3 3 3-3M6 9l-3 3 3 3M18 9l3 3-3 3";

const formatPosition = ([x, y]) => ({ left: `${100 * x}%`, top: `${100 * y}%` });
const formatPath = (points) => points.map((point, index) => `${index ? "L" : "M"}${point}`).join("");
const describePoint = ([x, y]) => `${Math.round(100 * x)}% from the left, ${Math.round(100 * y)}% from the top`;

/**
 * Shows and edits `state`: {shapes, selectedShape, selectedIndex, draft, isEditable}. `draft` is the shape being drawn.
 * `listener` has handleChange() for a moved or added point, selectShape(shape), deletePoint() and finishDraft().
 */
export class RegionCanvas {
  #state;
  #listener;
  #image = h("img", { alt: "A still from the camera", draggable: "false", hidden: true });
  #svg = h("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": "true" });
  #arrowLabel = h("span.arrow-label", { "aria-hidden": "true" }, "in");
  #handleLayer = h("div");
  #status = h("span.region-status", { role: "status" });
  /** Each is {element, getPoint, createMover}. `createMover()` returns a function that applies an offset from the current position. */
  #handles = [];
  #cursor = [0.5, 0.5];
  #aspectRatio = 16 / 9;
  #drag = null;

  constructor(state, listener) {
    [this.#state, this.#listener] = [state, listener];
    const endDrag = () => (this.#drag = null);
    const listeners = { onclick: (event) => this.#handleClick(event), onpointermove: (event) => this.#continueDrag(event), onlostpointercapture: endDrag };
    this.element = h("div.region-canvas", listeners, this.#image, this.#svg, this.#arrowLabel, this.#handleLayer, this.#status);
  }

  async showStill(blob) {
    const url = (this.#image.src = URL.createObjectURL(blob));
    await this.#image.decode().finally(() => URL.revokeObjectURL(url));
    this.#image.hidden = false;
    this.#aspectRatio = this.#image.naturalWidth / this.#image.naturalHeight;
    this.element.style.setProperty("--aspect-ratio", this.#aspectRatio);
    this.#drawShapes();
  }

  /** Recreates the handles, which loses their focus. */
  render() {
    const { draft, selectedShape, isEditable } = this.#state;
    this.#handles = draft ? this.#createDraftHandles(draft) : isEditable && selectedShape ? this.#createShapeHandles(selectedShape) : [];
    this.element.classList.toggle("drawing", Boolean(draft));
    setChildren(this.#handleLayer, { class: (draft ?? selectedShape)?.kind ?? "" }, this.#handles.map(({ element }) => element));
    this.#drawShapes();
  }

  /** Focuses the cursor while a shape is drawn, and otherwise the selected point. */
  focusHandle() {
    const { draft, selectedIndex } = this.#state;
    this.#handleLayer.querySelectorAll(draft ? ".cursor" : ".point")[draft ? 0 : (selectedIndex ?? 0)]?.focus({ preventScroll: Boolean(this.#drag) });
  }

  #drawShapes() {
    const { shapes, selectedShape, selectedIndex, draft } = this.#state;
    const createPath = (shape) => {
      const classNames = [shape.kind, shape === selectedShape && "selected", hasCrossingEdges(shape) && "invalid"].filter(Boolean);
      return h(`path.${classNames.join(".")}`, { d: `${formatPath(shape.points)}Z`, onclick: () => draft || this.#listener.selectShape(shape) });
    };
    const line = shapes.find(({ kind }) => kind === "line");
    this.#arrowLabel.hidden = !line;
    setChildren(this.#svg, shapes.map(createPath), line && this.#createArrow(line), draft && h(`path.${draft.kind}.selected`, { d: formatPath(draft.points) }));
    for (const { element, getPoint } of this.#handles) Object.assign(element.style, formatPosition(getPoint()));
    this.#handleLayer.querySelectorAll(".point").forEach((element, index) => element.classList.toggle("selected", !draft && index === selectedIndex));
  }

  /** The arrow ends on the line, so that it is visible if the inner side is outside the picture. */
  #createArrow(line) {
    const [[tipX, tipY], [normalX, normalY], ratio] = [interpolatePoints(...line.points, 0.5), computeInwardNormal(line), this.#aspectRatio];
    const angle = Math.atan2(normalY * ratio, normalX);
    const computePoint = (turn, length) => [tipX - length * Math.cos(angle + turn), tipY - length * Math.sin(angle + turn) * ratio];
    const headPoints = [computePoint(0.5, ARROW_LENGTH / 3), [tipX, tipY], computePoint(-0.5, ARROW_LENGTH / 3)];
    Object.assign(this.#arrowLabel.style, formatPosition(clampPoint(computePoint(0, ARROW_LENGTH))));
    return h("path.line", { d: formatPath([computePoint(0, ARROW_LENGTH), [tipX, tipY]]) + formatPath(headPoints) });
  }

  #createHandle(className, label, getPoint, createMover, ...contents) {
    const element = h(`button.handle.${className}`, { type: "button", title: label, "aria-label": label }, contents);
    const handle = { element, getPoint, createMover };
    if (!createMover) return handle;
    element.addEventListener("pointerdown", (event) => this.#startDrag(event, handle));
    element.addEventListener("keydown", (event) => {
      if (!KEY_VECTORS[event.key] || event.altKey || event.metaKey) return;
      event.preventDefault();
      this.#applyMove(createMover(), KEY_VECTORS[event.key].map((value) => value * (event.shiftKey ? SHIFT_KEY_STEP : KEY_STEP)));
      this.#status.textContent = describePoint(getPoint());
    });
    return handle;
  }

  #createDraftHandles(draft) {
    const createMover = ([x, y] = this.#cursor) => ([dx, dy]) => (this.#cursor = clampPoint([x + dx, y + dy]));
    const finishDraft = { onclick: () => this.#listener.finishDraft() };
    const cursor = this.#createHandle("cursor", "Place a point", () => this.#cursor, createMover, { onclick: () => this.#addDraftPoint(this.#cursor) });
    const pointHandles = draft.points.map((point) => this.#createHandle("point", "Finish drawing", () => point, null, finishDraft, { tabindex: -1 }));
    return [...pointHandles, cursor];
  }

  #createShapeHandles(shape) {
    const label = getShapeLabel(shape, this.#state.shapes);
    const isLine = shape.kind === "line";
    const createPointHandle = (index) => {
      const createMover = ([x, y] = shape.points[index]) => ([dx, dy]) => (shape.points[index] = clampPoint([x + dx, y + dy]));
      const onfocus = () => {
        this.#state.selectedIndex = index;
        this.#drawShapes();
      };
      const onkeydown = ({ key }) => ["Delete", "Backspace"].includes(key) && this.#listener.deletePoint();
      return this.#createHandle("point", `${label}, point ${index + 1}`, () => shape.points[index], createMover, { onfocus, onkeydown });
    };
    const createInsertionHandle = (index) => {
      const getPoint = () => interpolatePoints(...listEdges(shape.points)[index], 0.5);
      const insertPoint = (event) => {
        if (event.button) return;
        shape.points.splice(index + 1, 0, clampPoint(getPoint()));
        this.#state.selectedIndex = index + 1;
        this.render();
        if (event.type === "pointerdown") this.#startDrag(event, this.#handles.filter(({ element }) => element.matches(".point"))[index + 1]);
        this.focusHandle();
        this.#listener.handleChange();
      };
      // A click without a pointer has a `detail` of 0.
      const listeners = { onpointerdown: insertPoint, onclick: (event) => event.detail === 0 && insertPoint(event) };
      return this.#createHandle("insertion", `Add a point after point ${index + 1}`, getPoint, null, listeners);
    };
    const getCenter = (bounds = computeBounds(shape.points)) => interpolatePoints(bounds.slice(0, 2), bounds.slice(2), 0.5);
    const getMovePoint = () => (isLine ? interpolatePoints(...shape.points, 0.25) : getCenter());
    const createShapeMover = (points = shape.points) => (offset) => (shape.points = translatePoints(points, offset));
    const canInsert = !isLine && shape.points.length < MAX_POINT_COUNT;
    return [
      this.#createHandle("move", `Move ${label.toLowerCase()}`, getMovePoint, createShapeMover, createIcon(MOVE_ICON_PATH)),
      ...shape.points.flatMap((_, index) => [createPointHandle(index), ...(canInsert ? [createInsertionHandle(index)] : [])]),
    ];
  }

  #getEventPoint({ clientX, clientY }) {
    const { left, top, width, height } = this.element.getBoundingClientRect();
    return [(clientX - left) / width, (clientY - top) / height];
  }

  #handleClick(event) {
    if (this.#state.draft && !event.composedPath().some((element) => element.matches?.("button"))) this.#addDraftPoint(clampPoint(this.#getEventPoint(event)));
  }

  /** A point that repeats an earlier one, as in a double click, finishes the shape. */
  #addDraftPoint(point) {
    const { kind, points } = this.#state.draft;
    const isRepeated = points.some((other) => String(other) === String(point));
    if (!isRepeated) points.push((this.#cursor = point));
    if (isRepeated || points.length === (kind === "line" ? 2 : MAX_POINT_COUNT)) return this.#listener.finishDraft();
    this.render();
    this.focusHandle();
    this.#status.textContent = `Point ${points.length}: ${describePoint(point)}`;
  }

  /** The picture captures the pointer, because a handle can be replaced during the drag. */
  #startDrag(event, { element, createMover }) {
    if (event.button || !event.isPrimary) return;
    event.preventDefault();
    element.focus({ preventScroll: true });
    this.#drag = { pointerId: event.pointerId, origin: this.#getEventPoint(event), move: createMover() };
    this.element.setPointerCapture(event.pointerId);
  }

  #continueDrag(event) {
    if (event.pointerId !== this.#drag?.pointerId) return;
    this.#applyMove(this.#drag.move, this.#getEventPoint(event).map((value, axis) => value - this.#drag.origin[axis]));
  }

  #applyMove(move, offset) {
    move(offset);
    this.#drawShapes();
    if (!this.#state.draft) this.#listener.handleChange();
  }
}
