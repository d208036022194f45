// The header: the navigation, the theme switch and the account's controls.

import { hasPermission, session } from "../api.js";
import { createIcon, createIconButton, h, setChildren } from "../dom.js";
import { PAGES } from "../pages/index.js";
import { signOut } from "../session.js";
import { openAccountDialog } from "./account.js";

// In a narrow window, the other pages are behind the "More" button.
const PRIMARY_PAGE_COUNT = 5;
const [root, header, navigation] = ["html", "body > header", "body > header > nav"].map((selector) => document.querySelector(selector));
const moreButton = h("button.more", { "aria-expanded": "false", onclick: toggleMorePages }, createIcon("more"), "More");
let renderKey = null;

function toggleMorePages() {
  moreButton.ariaExpanded = String(moreButton.ariaExpanded === "false");
}

function collapseMorePages() {
  moreButton.ariaExpanded = "false";
}

function toggleTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = isDark ? "light" : "dark";
  localStorage.setItem("theme", root.dataset.theme);
}

function renderControls(pages) {
  const links = pages.map((page) => h("a", { href: `#/${page.name}`, onclick: collapseMorePages }, createIcon(page.iconPath), page.title));
  setChildren(navigation, links.slice(0, PRIMARY_PAGE_COUNT), links.length > PRIMARY_PAGE_COUNT && moreButton, links.slice(PRIMARY_PAGE_COUNT));
  const accountButton = createIconButton("account", `Account: ${session.name}`, openAccountDialog);
  accountButton.append(h("span.truncate", session.name));
  setChildren(
    header.querySelector(".account"),
    accountButton,
    createIconButton("theme", "Switch between light and dark", toggleTheme),
    createIconButton("signOut", "Sign out", signOut),
  );
}

/** Unchanged controls are not rebuilt, so that a click on one is not lost. */
export function showHeader(currentPage) {
  const pages = PAGES.filter((page) => hasPermission(page.permission));
  const newKey = JSON.stringify([session.name, pages.map((page) => page.name)]);
  if (newKey !== renderKey) renderControls(pages);
  renderKey = newKey;
  for (const link of navigation.querySelectorAll("a")) link.ariaCurrent = link.hash === `#/${currentPage.name}` ? "page" : null;
  collapseMorePages();
  header.hidden = false;
}

export function hideHeader() {
  header.hidden = true;
}

root.dataset.theme = localStorage.getItem("theme") ?? "";
