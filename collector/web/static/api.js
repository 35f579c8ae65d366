// Calls to the server. Every one is safe to repeat, so `call` retries until it gets an answer.

const TIMEOUT_MS = 30_000;
const ASK_AGAIN_MS = 3000;
const SLOWEST_BYTES_PER_MS = 2;

/** With this, the server recognises a phone or tablet that claims to be a computer. */
export const touch = matchMedia("(pointer: coarse)").matches ? "primary" : navigator.maxTouchPoints > 1 ? "secondary" : "none";

/** The server refused the request, and asking again would not help. */
export class RequestRefused extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }
}

/** Samples as `packing.js` sends them. */
export class Packed {
  constructor(bytes) {
    this.bytes = bytes;
  }
}

/** `onRetry` is called each time that the server could not be reached, `onWait` with a place in line. */
export async function call(token, method, path, { body, onRetry, onWait } = {}) {
  for (let attempt = 0; ; attempt += 1) {
    const answer = await attemptCall(token, method, path, body, attempt);
    if (answer?.ok) return answer.reply;
    if (answer?.reply.code === "wait") {
      onWait?.(answer.reply.place);
      await pause(ASK_AGAIN_MS);
      continue;
    }
    if (answer) throw new RequestRefused(answer.reply);
    onRetry?.();
    await backOff(attempt);
  }
}

/** Resolves to a picture or sound as a Blob, or to null if the server refuses it. */
export async function download(token, path, onRetry) {
  for (let attempt = 0; ; attempt += 1) {
    const abort = new AbortController();
    // Each try gets longer, so that a large file arrives on a slow network too.
    const timer = setTimeout(() => abort.abort(), TIMEOUT_MS * (1 + attempt));
    try {
      const response = await fetch(`api/${path}`, { headers: { Authorization: `Bearer ${token}` }, signal: abort.signal });
      const type = response.headers.get("Content-Type");
      if (response.ok && /^(image|audio)/.test(type)) return await response.blob();
      if ([401, 403, 422].includes(response.status) && type.includes("json")) return null;
    } catch {
      // The download is tried again.
    } finally {
      clearTimeout(timer);
    }
    onRetry();
    await backOff(attempt);
  }
}

/**
 * One try, for a call that nobody waits for. Resolves to `{ ok, reply }`, or to null without an answer.
 * The body is sent as JSON, unless it is samples in an ArrayBuffer, or `Packed`.
 */
export async function attemptCall(token, method, path, body, attempt = 0) {
  const abort = new AbortController();
  const [type, content] = encode(body);
  // Later tries get longer, so that a long chunk arrives on a very slow network too.
  const timer = setTimeout(() => abort.abort(), TIMEOUT_MS + (attempt ? (content?.byteLength ?? 0) / SLOWEST_BYTES_PER_MS : 0));
  try {
    const response = await fetch(`api/${path}`, {
      method,
      headers: { Authorization: `Bearer ${token}`, "Content-Type": type },
      body: content,
      signal: abort.signal,
    });
    if (response.status >= 500 || response.status === 408) return null;
    if (response.status === 429) {
      const reply = await response.json();
      return reply.code === "wait" ? { ok: false, reply } : null;
    }
    // A proxy's own refusal is a page, not JSON. Its 404 may only mean that the server is down.
    if ([400, 401, 403, 413].includes(response.status) && !response.headers.get("Content-Type")?.includes("json")) {
      return { ok: false, reply: { code: "proxy", message: `A proxy answered ${response.status}.` } };
    }
    return { ok: response.ok, reply: await response.json() };
  } catch {
    return null; // The call failed, timed out, or reached something else, such as a hotel's Wi-Fi page.
  } finally {
    clearTimeout(timer);
  }
}

function encode(body) {
  if (body instanceof Packed) return ["application/x-packed-samples", body.bytes];
  if (body instanceof ArrayBuffer) return ["application/octet-stream", body];
  return ["application/json", JSON.stringify(body)];
}

// The wait is random, so that a crowd does not return to a restarted server all at once.
const backOff = (attempt) => pause(Math.min(250 * 2 ** attempt, 3000) * (0.5 + Math.random()));

function pause(ms) {
  return new Promise((resolve) => {
    const wake = () => {
      window.removeEventListener("online", wake);
      resolve();
    };
    setTimeout(wake, ms);
    window.addEventListener("online", wake);
  });
}
