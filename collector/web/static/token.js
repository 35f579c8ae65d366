// The visit's token. It lives in the address after "#", which browsers never send, and in
// localStorage, so either a reload or the plain link resumes the visit without cookies.

const KEY = "speechnorms-visit";

export const hex = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
export const randomHex = (nBytes) => hex(crypto.getRandomValues(new Uint8Array(nBytes)));

export function rememberedToken() {
  const inAddress = location.hash.slice(1);
  if (/^[0-9a-f]{48}$/.test(inAddress)) return inAddress;
  try {
    return localStorage.getItem(KEY);
  } catch {
    return null; // storage is blocked
  }
}

export const newToken = () => randomHex(24);

/** null forgets the visit. */
export function remember(token) {
  history.replaceState(null, "", location.pathname + location.search + (token ? `#${token}` : ""));
  try {
    if (token) localStorage.setItem(KEY, token);
    else localStorage.removeItem(KEY);
  } catch {
    // Storage is blocked; the address alone carries the visit.
  }
}
