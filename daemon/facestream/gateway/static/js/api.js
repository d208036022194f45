// The HTTP API client. The browser sends the session's cookie, and each change carries the session's CSRF token.

const READ_TIMEOUT_MS = 10_000;
// A write can upload 32 MiB, wait for the photo worker to start, or rewrite the databases.
const WRITE_TIMEOUT_MS = 120_000;

/** The response of `GET /api/session`. session.js keeps it current. */
export const session = { id: null, permissions: [], cameras: [] };
let lastActivityTimeMs = Date.now();

/** A failed request. `status` is the HTTP status, or 0 if there was no response. */
export class RequestError extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

export const hasPermission = (permission) => session.permissions.includes(permission);

/** Each request reports the time since this call, so that polling does not postpone the session's idle timeout. */
export function recordActivity() {
  lastActivityTimeMs = Date.now();
}

/** Encodes `parameters` as a query string. Falsy values are omitted, and an array repeats its name. */
export const buildQuery = (parameters) =>
  new URLSearchParams(
    Object.entries(parameters).flatMap(([name, values]) => [values].flat().filter(Boolean).map((value) => [name, value])),
  );

/** Encodes `fields` as a multipart form, with the rules of `buildQuery`. */
export function buildFormData(fields) {
  const formData = new FormData();
  for (const [name, values] of Object.entries(fields)) for (const value of [values].flat()) if (value) formData.append(name, value);
  return formData;
}

export const getPersonPath = (personId) => `people/${encodeURIComponent(personId)}`;

async function readErrorMessage(response) {
  if (response.status === 413) return "the request exceeds the upload size limit";
  const { detail } = await response.json().catch(() => ({}));
  return detail ?? `the service responded with HTTP status ${response.status}`;
}

/**
 * Resolves to `readResponse(response)`, or rejects with a `RequestError`. `timeoutMs` covers both the request and
 * `readResponse`. Status 401 or 403 dispatches `accessdenied`, unless `isSessionRequest` is set.
 */
export async function sendRequest(path, { body, method = body ? "POST" : "GET", signal, isSessionRequest, timeoutMs, readResponse } = {}) {
  const headers = { "X-Idle-Seconds": Math.max(Math.floor((Date.now() - lastActivityTimeMs) / 1000), 0) };
  if (method !== "GET" && session.csrf_token) headers["X-CSRF-Token"] = session.csrf_token;
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  timeoutMs ??= method === "GET" ? READ_TIMEOUT_MS : WRITE_TIMEOUT_MS;
  const timeoutController = new AbortController();
  const timer = setTimeout(() => timeoutController.abort(), timeoutMs);
  try {
    const requestSignal = AbortSignal.any([timeoutController.signal, signal].filter(Boolean));
    const response = await fetch(`api/${path}`, { method, headers, body, signal: requestSignal });
    if (response.ok) return readResponse ? await readResponse(response) : response;
    if ([401, 403].includes(response.status) && !isSessionRequest) dispatchEvent(new Event("accessdenied"));
    throw new RequestError(await readErrorMessage(response), response.status);
  } catch (error) {
    if (error instanceof RequestError || signal?.aborted) throw error;
    const isTimeout = timeoutController.signal.aborted;
    throw new RequestError(isTimeout ? `the service did not respond within ${timeoutMs / 1000} s` : "the service cannot be reached");
  } finally {
    clearTimeout(timer);
  }
}

export const fetchJson = (path, options) => sendRequest(path, { ...options, readResponse: (response) => response.json() });

/** The timeout ends with the response's headers, because a large export streams for longer. */
export const fetchBlob = async (path) => (await sendRequest(path)).blob();

/** Returns a function that aborts the signal from its previous call and returns a new one. */
export function createSignalRenewer() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}
