// The visit's token. It lives in this tab's history entry and in localStorage, so either a reload
// or the plain link resumes the visit without cookies. It stays out of the address, which people
// copy and pass on. On a shared device it is kept nowhere, and ends with the page.

import { settings } from "./settings.js";

// Each submission or personal link has its own keys, so one browser can hold several visits.
const KEYS = {
  token: `speechnorms-visit:${settings.arrivalKey}`,
  // A token is pending from consent until the server has given it a visit. It holds the place in
  // line, and tabs share it, so that agreeing twice never begins two visits.
  pending: `speechnorms-pending:${settings.arrivalKey}`,
};

// A preview lives in its tab alone, and only a reload resumes it.
if (settings.isPreview && performance.getEntriesByType("navigation")[0].type === "navigate") history.replaceState(null, "");

export const hex = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
export const randomHex = (nBytes) => hex(crypto.getRandomValues(new Uint8Array(nBytes)));
export const newToken = () => randomHex(24);

/** The token that a new tab would get. */
export const deviceToken = () => stored("token");
export const rememberedToken = () => history.state?.token ?? deviceToken();
export const pendingToken = () => stored("pending") ?? history.state?.pending;

export function reserveToken() {
  const pending = pendingToken() || newToken();
  if (settings.isShared) return pending;
  history.replaceState({ ...history.state, pending }, "");
  store("pending", pending);
  return pending;
}

/** Keep a token that has a visit. An old tab never overwrites the device's token for a newer visit. */
export function remember(token) {
  if (settings.isShared) return;
  const isNew = token === pendingToken();
  if (isNew) store("pending", "");
  if (isNew || !deviceToken()) store("token", token);
  history.replaceState(isNew ? { token } : { ...history.state, token }, "");
}

export function forget(token) {
  if (token === deviceToken()) store("token", "");
  history.replaceState({ token: "" }, "");
}

function stored(name) {
  try {
    return settings.isPreview || settings.isShared ? null : localStorage.getItem(KEYS[name]);
  } catch {
    return null; // Storage is blocked.
  }
}

function store(name, token) {
  try {
    if (!settings.isPreview) localStorage.setItem(KEYS[name], token);
  } catch {
    // Storage is blocked; the tab alone carries the visit.
  }
}
