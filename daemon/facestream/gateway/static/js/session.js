// The browser's session: signing in and out, and following changes that an administrator or another tab makes.

import { fetchJson, sendRequest, session } from "./api.js";

const RETURN_HASH_KEY = "returnHash";
let requestQueue = Promise.resolve();
let queuedRefresh = null;

/** Session requests run in sequence. Otherwise, one could carry a cookie that another has just replaced. */
function enqueueRequest(sendSessionRequest) {
  const result = requestQueue.then(sendSessionRequest);
  requestQueue = result.catch(() => {});
  return result;
}

const fetchSession = (path, options) => fetchJson(path, { ...options, isSessionRequest: true });

const serializeAccess = () => JSON.stringify([session.id, session.permissions, session.must_change_password]);

/** Dispatches `sessionchange` if `values` has another principal or other permissions. Its `detail` is `notice`. */
function updateSession(values, notice) {
  const previousAccess = serializeAccess();
  Object.assign(session, values ?? { id: null, permissions: [], csrf_token: null, must_change_password: undefined });
  if (serializeAccess() !== previousAccess) dispatchEvent(new CustomEvent("sessionchange", { detail: notice }));
}

/** Reloads `session`. Calls that are made before the request is sent share it. */
export function refreshSession() {
  return (queuedRefresh ??= enqueueRequest(async () => {
    queuedRefresh = null;
    try {
      updateSession(await fetchSession("session"));
    } catch (error) {
      if (error.status !== 401) throw error;
      updateSession(null, "Your session has ended. Sign in again.");
    }
  }));
}

const replaceSession = (path, body) => enqueueRequest(async () => updateSession(await fetchSession(path, { body })));

/** `credentials` is {name, password} or {token}. If they are invalid, the current session continues. */
export const signIn = (credentials) => replaceSession("session", credentials);

export const changePassword = (currentPassword, newPassword) =>
  replaceSession("session/password", { current_password: currentPassword, new_password: newPassword });

export async function signOut() {
  await refreshSession(); // Another tab may have replaced the CSRF token.
  await enqueueRequest(async () => {
    if (session.id) await sendRequest("session", { method: "DELETE", isSessionRequest: true });
    updateSession(null);
  });
}

/** Navigates to the OpenID provider, which redirects back to the dashboard with a query string. */
export async function startOidcSignIn() {
  const { url } = await fetchSession("oidc/authorization", { method: "POST" });
  sessionStorage.setItem(RETURN_HASH_KEY, location.hash);
  location.assign(url);
}

/** If the URL is a redirect from the OpenID provider, removes its query string and signs in with it. */
export async function finishOidcSignIn() {
  const { code, state, error } = Object.fromEntries(new URLSearchParams(location.search));
  if (!code && !error) return;
  history.replaceState(null, "", location.pathname + (sessionStorage.getItem(RETURN_HASH_KEY) ?? ""));
  sessionStorage.removeItem(RETURN_HASH_KEY);
  // Anyone can compose this URL, so only an error code is shown, never free text.
  if (error) throw new Error(`the identity provider refused the sign-in (${/^[a-z_]{1,40}$/.test(error) ? error : "unknown error"})`);
  await enqueueRequest(() => sendRequest("oidc/session", { body: { code, state: state ?? "" }, isSessionRequest: true }));
}
