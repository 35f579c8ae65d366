// The visit's token. It lives in this tab's history entry and in localStorage, so either a reload
// or the plain link resumes the visit without cookies. It stays out of the address, which people
// copy and pass on.

import { settings } from "./settings.js";

// Each submission or personal link has its own, so one browser can hold several visits.
const KEY = `speechnorms-visit:${settings.arrivalKey}`;

export const hex = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
export const randomHex = (nBytes) => hex(crypto.getRandomValues(new Uint8Array(nBytes)));
export const newToken = () => randomHex(24);

export const tabToken = () => history.state?.token;

export function rememberedToken() {
  try {
    return tabToken() ?? localStorage.getItem(KEY);
  } catch {
    return null; // storage is blocked
  }
}

export function remember(token) {
  history.replaceState({ token }, "");
  try {
    localStorage.setItem(KEY, token);
  } catch {
    // Storage is blocked; the tab alone carries the visit.
  }
}
