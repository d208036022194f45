// A list with cursor-based pagination. A refresh preserves its length, scroll position and keyboard focus.

import { createSignalRenewer } from "../api.js";
import { createEmptyState, h, setChildren } from "../dom.js";
import { subscribeToEvents } from "../event_stream.js";
import { formatSentence } from "../format.js";

/**
 * Fills `list` from `loadPage(cursor, signal)`, which resolves to {items, nextCursor}, and refreshes it after each data
 * change until `signal` aborts. An item's element is rebuilt with `createElement(item)` only if the item has changed.
 * An empty list shows `createPlaceholder()`.
 */
export function paginateList(list, { loadPage, getKey, createElement, createPlaceholder, signal }) {
  const footer = h("div.row.center");
  const moreButton = h("button", { onclick: showMore }, "Show more");
  const renewSignal = createSignalRenewer();
  let rowsByKey = new Map();
  let pageCount = 1;
  let nextCursor, focusedRow;

  function renderItems(items) {
    const previousRows = rowsByKey;
    rowsByKey = new Map();
    for (const [key, item] of new Map(items.map((item) => [getKey(item), item]))) {
      const [json, previousRow] = [JSON.stringify(item), previousRows.get(key)];
      const element = previousRow?.json === json ? previousRow.element : createElement(item);
      rowsByKey.set(key, { key, item, json, element, index: rowsByKey.size });
    }
    for (const { key, element } of previousRows.values()) if (rowsByKey.get(key)?.element !== element) element.remove();
    for (const { element, index } of rowsByKey.values()) if (list.children[index] !== element) list.insertBefore(element, list.children[index]);
    restoreFocus();
  }

  const focusRow = (row) => row?.element.querySelector("button")?.focus({ preventScroll: true });

  /** If the focused row was replaced or removed, focuses its replacement, or the row that now has its index. */
  function restoreFocus() {
    if (!focusedRow || focusedRow.element.isConnected || document.activeElement !== document.body) return;
    focusRow(rowsByKey.get(focusedRow.key) ?? [...rowsByKey.values()].at(Math.min(focusedRow.index, rowsByKey.size - 1)));
  }

  /** Shows `items`, followed by up to `requestCount` pages from `cursor`. */
  async function loadPages(items, cursor, requestCount) {
    const requestSignal = AbortSignal.any([signal, renewSignal()]);
    nextCursor = null;
    try {
      do {
        const page = await loadPage(cursor, requestSignal);
        [items, cursor] = [[...items, ...page.items], page.nextCursor];
      } while (cursor && --requestCount);
      nextCursor = cursor;
      renderItems(items);
      if (!cursor || !moreButton.isConnected) setChildren(footer, cursor ? moreButton : !items.length && createPlaceholder());
    } catch (error) {
      if (requestSignal.aborted) return;
      renderItems([]); // The previous items may be outdated, or may not match new filters.
      const retryButton = h("button", { onclick: refreshList }, "Try again");
      setChildren(footer, createEmptyState("warning", "Loading failed", formatSentence(error.message), " ", retryButton));
    }
  }

  async function showMore() {
    const items = [...rowsByKey.values()].map((row) => row.item);
    pageCount++;
    // Without a cursor, a refresh is in progress, and is restarted with the additional page.
    await (nextCursor ? loadPages(items, nextCursor, 1) : refreshList());
    focusRow([...rowsByKey.values()][items.length]);
  }

  const refreshList = () => loadPages([], undefined, pageCount);

  function resetList() {
    pageCount = 1;
    return refreshList();
  }

  list.addEventListener("focusin", (event) => (focusedRow = [...rowsByKey.values()].find((row) => row.element.contains(event.target))));
  addEventListener("dialogclose", restoreFocus, { signal });
  subscribeToEvents({ datachange: refreshList }, signal);
  refreshList();
  return { footer, refreshList, resetList };
}
