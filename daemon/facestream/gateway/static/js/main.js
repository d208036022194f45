// Startup, and routing by URL fragment.

import { createSignalRenewer, hasPermission, recordActivity, RequestError, session } from "./api.js";
import { closeAllDialogs, showToast } from "./components/dialog.js";
import { updateFirstAccountBanner } from "./components/first_account.js";
import { hideHeader, showHeader } from "./components/header.js";
import { createRequiredPasswordForm, createSignInForm } from "./components/sign_in.js";
import { createEmptyState, setChildren } from "./dom.js";
import { closeEventStream, openEventStream, subscribeToEvents } from "./event_stream.js";
import { formatSentence } from "./format.js";
import { PAGES } from "./pages/index.js";
import { finishOidcSignIn, refreshSession, signIn } from "./session.js";

const RETRY_DELAY_MS = 3000;
// Reports the user's activity, and detects the end of the session while the event stream is closed.
const SESSION_POLL_INTERVAL_MS = 60_000;
const main = document.querySelector("main");
const renewPageSignal = createSignalRenewer();
// The token of a sign-in link, or one that version 0.2 stored, until the service has accepted or rejected it.
let pendingToken = localStorage.getItem("token");
// The message for the next sign-in form.
let signInNotice = null;
let currentPage = null;

async function exchangePendingToken() {
  const token = pendingToken;
  pendingToken = null;
  try {
    await signIn({ token });
  } catch (error) {
    if (![401, 422].includes(error.status)) {
      pendingToken ??= token;
      throw error;
    }
    showToast("That sign-in link is invalid, or its token has been renewed.");
  }
  localStorage.removeItem("token");
}

/** Loads the session, and then resolves to the function that renders `page`, or the form that must precede it. */
async function loadRoute(page, urlParameters, signal) {
  if (pendingToken) await exchangePendingToken();
  await refreshSession();
  await updateFirstAccountBanner(signal);
  if (session.must_change_password) return () => showForm(createRequiredPasswordForm());
  if (session.id) return () => showPage(page, urlParameters, signal);
  const form = await createSignInForm(signInNotice, signal);
  return () => showForm(form);
}

async function renderRoute() {
  const signal = renewPageSignal();
  closeAllDialogs();
  if (location.hash.startsWith("#token=")) {
    pendingToken = location.hash.slice("#token=".length);
    history.replaceState(null, "", `#/${PAGES[0].name}`);
  }
  const [, requestedName, queryString] = location.hash.match(/^#\/(\w+)\??(.*)/) ?? [];
  const page = PAGES.find(({ name }) => name === requestedName) ?? PAGES[0];
  const render = await loadRoute(page, new URLSearchParams(queryString), signal).catch((error) => () => showLoadError(page, error, signal));
  if (!signal.aborted) render();
}

function showPage(page, urlParameters, signal) {
  [currentPage, signInNotice] = [page, null];
  showHeader(page);
  document.title = `${page.title} · facestream`;
  openEventStream();
  const content = hasPermission(page.permission)
    ? page.createPage(signal, urlParameters)
    : createEmptyState("key", "No access", `The role ${session.role} cannot open the ${page.title} page.`);
  setChildren(main, content).focus({ preventScroll: true });
  scrollTo(0, 0);
}

function showForm(form) {
  currentPage = null;
  closeEventStream();
  hideHeader();
  document.title = "Sign in · facestream";
  setChildren(main, form).querySelector("[autofocus]").focus();
}

function showLoadError(page, error, signal) {
  if (session.id) showHeader(page);
  else hideHeader();
  setChildren(main, createEmptyState("warning", "No response", `${formatSentence(error.message)} Trying again…`));
  setTimeout(() => signal.aborted || renderRoute(), RETRY_DELAY_MS);
}

/** A failure is ignored, because each page reports an unreachable service. */
function checkSession() {
  if (currentPage?.keepsSessionActive && !document.hidden) recordActivity();
  if (session.id) refreshSession().catch(() => {});
}

addEventListener("sessionchange", ({ detail: notice }) => {
  signInNotice = notice;
  closeEventStream();
  setChildren(main);
  renderRoute();
});
addEventListener("hashchange", renderRoute);
addEventListener("accessdenied", checkSession);
subscribeToEvents({ disconnect: checkSession, start: checkSession });
setInterval(checkSession, SESSION_POLL_INTERVAL_MS);
for (const eventType of ["pointerdown", "keydown", "wheel"]) addEventListener(eventType, recordActivity, { capture: true, passive: true });
addEventListener("unhandledrejection", (event) => {
  const isAborted = event.reason.name === "AbortError";
  if (isAborted || event.reason instanceof RequestError) event.preventDefault();
  if (!isAborted && event.reason.status !== 401) showToast(formatSentence(event.reason.message));
});
addEventListener("keydown", (event) => {
  const searchInput = main.querySelector("input[type=search]");
  if (event.key !== "/" || !searchInput || event.target.closest("input, select, textarea, dialog")) return;
  event.preventDefault();
  searchInput.focus();
});
await finishOidcSignIn().catch((error) => (signInNotice = formatSentence(error.message)));
renderRoute();
