// Playing an example, or the speaker's own take, from one button that also stops it.
import * as microphone from "./microphone.js";
import { words } from "./settings.js";

const player = new Audio();
let restoreButton = null;
let ownUrl = null;

export function stopPlaying() {
  player.pause();
  restoreButton?.();
  restoreButton = null;
}

/** `url` may be a function that makes the address, which is then called at each click. */
export function playOnClick(button, url) {
  button.onclick = () => {
    const wasPlaying = button.textContent === words.stop_listening;
    stopPlaying();
    if (wasPlaying) return;
    const label = button.textContent;
    button.textContent = words.stop_listening;
    restoreButton = () => (button.textContent = label);
    microphone.close(); // An iPhone plays quietly while the microphone is open. The next take reopens it.
    player.src = typeof url === "function" ? url() : url;
    player.play().catch((error) => error.name === "AbortError" || stopPlaying());
  };
}

player.onended = stopPlaying;

/** A WAV file of 16-bit mono chunks. */
export function wav(chunks, rate) {
  const size = chunks.reduce((sum, chunk) => sum + chunk.byteLength, 0);
  const u32 = (value) => Uint32Array.of(value);
  const format = [u32(16), Uint16Array.of(1, 1), u32(rate), u32(2 * rate), Uint16Array.of(2, 16)];
  const parts = ["RIFF", u32(36 + size), "WAVEfmt ", ...format, "data", u32(size), ...chunks];
  return new Blob(parts, { type: "audio/wav" });
}

/** An address for the chunks as a WAV file, valid until the next call. */
export function wavUrl(chunks, rate) {
  if (ownUrl) URL.revokeObjectURL(ownUrl);
  ownUrl = URL.createObjectURL(wav(chunks, rate));
  return ownUrl;
}
