// DOM construction. Strings only become text nodes, and the Content Security Policy forbids parsing them as HTML.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";
export const ICON_PATHS = {
  live: "M3 7h12v10H3zM15 11l6-3v8l-6-3",
  people: "M8 8a4 4 0 1 0 8 0a4 4 0 1 0-8 0M5 20c0-7 14-7 14 0",
  history: "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0M12 7v5l3 2",
  alerts: "M5 17h14l-2-3v-4a5 5 0 0 0-10 0v4zM10 20h4",
  rules: "M4 5h16l-6 8v6l-4-2v-4z",
  add: "M12 5v14M5 12h14",
  close: "M6 6l12 12M18 6L6 18",
  search: "M4 11a7 7 0 1 0 14 0a7 7 0 1 0-14 0M16 16l4 4",
  upload: "M12 15V4M8 8l4-4 4 4M4 15v5h16v-5",
  download: "M12 4v11M8 11l4 4 4-4M4 15v5h16v-5",
  refresh: "M20 12a8 8 0 1 1-3-6.2M17.5 2.5v4h-4",
  enlarge: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5",
  theme: "M4 12a8 8 0 1 0 16 0a8 8 0 1 0-16 0M12 4v16M12 9h7M12 12h8M12 15h7",
  account: "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0M9 10a3 3 0 1 0 6 0a3 3 0 1 0-6 0M6.5 19c1-4.5 10-4.5 11 0",
  key: "M3 16a4 4 0 1 0 8 0a4 4 0 1 0-8 0M10 13l9-9M16 7l3 3M13.5 9.5l2 2",
  more: "M4 7h16M4 12h16M4 17h16",
  signOut: "M10 4H5v16h5M10 12h10M16 8l4 4-4 4",
  warning: "M12 4L3 20h18zM12 10v5M12 17.5v.1",
};

/** Applies each plain object in `contents` as attributes, and appends each other truthy value, or 0, as a child. */
function applyContents(element, contents) {
  for (const content of contents.flat(Infinity)) {
    if (content?.constructor !== Object) {
      if (content || content === 0) element.append(content);
      continue;
    }
    for (const [name, value] of Object.entries(content)) {
      if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
      else if (name === "style") Object.assign(element.style, value);
      else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
    }
  }
  return element;
}

/** Hyperscript, as in h("a.button", {href}, "text", child): a tag with classes, then attributes and children in any order. */
export function h(selector, ...contents) {
  const [tag, ...classNames] = selector.split(".");
  const element = ["svg", "path"].includes(tag) ? document.createElementNS(SVG_NAMESPACE, tag) : document.createElement(tag);
  element.classList.add(...classNames.filter(Boolean));
  return applyContents(element, contents);
}

export function setChildren(element, ...children) {
  element.replaceChildren();
  return applyContents(element, children);
}

/** Like `setChildren`. If a descendant had the focus, the new control with the same text gets it, or else the enclosing dialog. */
export function setChildrenKeepingFocus(element, ...children) {
  const focusedText = element.contains(document.activeElement) ? document.activeElement.textContent : null;
  setChildren(element, children);
  if (focusedText === null) return;
  const control = [...element.querySelectorAll("a, button")].find(({ textContent }) => textContent === focusedText);
  (control ?? element.closest("dialog"))?.focus({ preventScroll: true });
}

/** `nameOrPath` is a key of `ICON_PATHS`, or SVG path data. */
export const createIcon = (nameOrPath) =>
  h("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: ICON_PATHS[nameOrPath] ?? nameOrPath }));

export const createIconButton = (iconName, label, onclick) =>
  h("button.icon-button", { type: "button", title: label, "aria-label": label, onclick }, createIcon(iconName));

/** Returns a button whose accessible name includes that of `record`, and which calls `action(record)`. */
export const createRecordButton = (record, selector, label, action) =>
  h(selector, { "aria-label": `${label} ${record.name}`, onclick: () => action(record) }, label);

export const createField = (label, control) => h("label", h("span", label), control);

/** `attributes` apply to the input, whose `type` is "checkbox" by default. */
export const createChoice = (label, attributes) => h("label.choice", h("input", { type: "checkbox", ...attributes }), h("span", label));

/** Each of `options` is [value, label]. */
export const createOptions = (options, selectedValue) =>
  options.map(([value, label]) => h("option", { value, selected: value === selectedValue }, label));

export const createSelect = (name, options, selectedValue) => h("select", { name }, createOptions(options, selectedValue));

export function createTable(columnTitles, rows) {
  const headerRow = h("tr", columnTitles.map((title) => h("th", title)));
  const bodyRows = rows.map((cells) => h("tr", cells.map((cell) => h("td", cell))));
  return h("div.card", h("table", h("thead", headerRow), h("tbody", bodyRows)));
}

export const createBadge = (text, variant = "") => h(`span.badge.${variant}`, text);

export const createEmptyState = (iconName, title, ...description) => h("div.empty", createIcon(iconName), h("h2", title), h("p", description));

export const createHeading = (title, ...controls) => h("div.row", h("h1.grow", title), controls);

/** Each of `entries` is [term, value]. Entries with a falsy value are omitted. */
export const createDescriptionList = (...entries) =>
  h("dl.description-list", entries.map(([term, value]) => value && h("div", h("dt", term), h("dd", value))));

/** Returns a function that schedules `callback` after `delayMs`, unless it is already scheduled. */
export function throttleCalls(callback, delayMs) {
  let timer;
  return () => {
    timer ??= setTimeout(() => {
      timer = undefined;
      callback();
    }, delayMs);
  };
}
