// What the lists of accounts and of API tokens share.

import { fetchJson } from "../api.js";
import { createField, createIcon, createSelect, h } from "../dom.js";
import { paginateList } from "./pagination.js";

const ROLE_OPTIONS = [
  ["viewer", "viewer: reads only"],
  ["operator", "operator: also edits people"],
  ["admin", "admin: does everything"],
];

export const createRoleField = (role = "viewer") => createField("Role", createSelect("role", ROLE_OPTIONS, role));

export const createRecordItem = (name, badges, detail, controls) =>
  h("li.card.row", h("div.grow", h("div.row", h("strong", name), badges), h("small", detail)), h("div.row", controls));

/** Returns a section that lists the records at `path`. */
export function createAccessSection({ title, path, addLabel, onAdd, createElement, createPlaceholder, signal }) {
  const list = h("ul.access-list");
  const loadPage = async (_cursor, signal) => ({ items: await fetchJson(path, { signal }) });
  const { footer } = paginateList(list, { loadPage, getKey: ({ id }) => id, createElement, createPlaceholder, signal });
  const heading = h("div.row", h("h2.grow", title), h("button", { onclick: onAdd }, createIcon("add"), addLabel));
  return h("section.stack", { "aria-label": title }, heading, list, footer);
}
