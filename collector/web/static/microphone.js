// The microphone: opened when needed, watched, and opened afresh after anything that can silence it.

const STALL_MS = 3000;
const BEFORE_SOUND_SECONDS = 0.7; // The listener gets ready, and a wireless headset wakes up.
const AFTER_SOUND_SECONDS = 0.1; // This allows for the room's echo, and for delay that is not reported.
const TROUBLES = { NotAllowedError: "refused", SecurityError: "refused", NotFoundError: "missing" };
// These are plain values, because `exact` fails on browsers that lack one of the switches.
const UNPROCESSED = { echoCancellation: false, noiseSuppression: false, autoGainControl: false, voiceIsolation: false };

/** `kind` is a key of the wording's [microphone] section. */
export class MicrophoneError extends Error {
  constructor(kind) {
    super(kind);
    this.kind = kind;
  }
}

let input = null;
let deviceId;

export function checkSupport() {
  if (!window.isSecureContext) throw new MicrophoneError("insecure");
  if (!navigator.mediaDevices?.getUserMedia || !window.AudioWorkletNode) throw new MicrophoneError("unsupported");
}

/** Resolves, once sound is flowing, to the rate and the settings applied. Call it from a click. */
export async function open() {
  if (!input || input.stale) {
    close();
    input = await connect();
  }
  input.context.resume().catch(() => {}); // If the context will not start, `listen` reports a stall.
  try {
    await listen(() => true);
  } catch {
    // A context that waits for a click is kept, so that the next click resumes it directly.
    input.stale = input.context.state !== "suspended";
    throw new MicrophoneError(input.stale ? "busy" : "asleep");
  }
  const { deviceId: _device, groupId: _group, ...capture } = input.track.getSettings();
  return { rate: input.context.sampleRate, capture };
}

/** Hands each block to `onBlock` until it returns true. Rejects if the sound breaks off. */
export function listen(onBlock) {
  const current = input;
  return new Promise((resolve, reject) => {
    let emptyTicks = 0; // Ticks are counted, not timed, since blocks may be waiting after the page has stalled.
    const end = (settle) => {
      clearInterval(watchdog);
      current.onBlock = current.onBreak = null;
      settle();
    };
    const watchdog = setInterval(() => ++emptyTicks > STALL_MS / 500 && markBroken(current), 500);
    current.onBreak = () => end(() => reject(new MicrophoneError("interrupted")));
    current.onBlock = (block) => {
      emptyTicks = 0;
      if (onBlock(block)) end(resolve);
    };
  });
}

/**
 * Chromium queues the microphone's sound for the graph. Each stall lengthens that queue for good,
 * and no latency reports it. A new source starts with an empty one.
 */
export function dropBacklog() {
  const { context, source, node } = input;
  input.source = context.createMediaStreamSource(source.mediaStream);
  source.disconnect();
  input.source.connect(node);
}

/** How long sound takes from the microphone to a block, as far as the browser says. */
export const inputLatencySeconds = () => input?.track.getSettings().latency ?? 0;

/**
 * Plays `seconds` of the buffer on the open microphone's own clock, and resolves once it has died
 * away there. The result is the time from its end to the next block.
 */
export async function play(buffer, seconds) {
  const { context } = input;
  const source = new AudioBufferSourceNode(context, { buffer });
  source.connect(context.destination);
  const start = context.currentTime + BEFORE_SOUND_SECONDS;
  source.start(start, 0, seconds);
  let sinceEnd;
  try {
    await listen(({ endSeconds }) => {
      const roundTrip = (context.baseLatency ?? 0) + (context.outputLatency ?? 0) + inputLatencySeconds();
      sinceEnd = endSeconds - (start + seconds + roundTrip);
      return sinceEnd >= AFTER_SOUND_SECONDS;
    });
  } finally {
    source.disconnect();
  }
  return sinceEnd;
}

/** Makes `listen` reject, as if the sound had broken off. */
export const breakOff = () => input?.onBreak?.();

export function reopenNextTime(newDeviceId = deviceId) {
  deviceId = newDeviceId;
  if (input) input.stale = true;
}

export function close() {
  input?.track.stop();
  input?.context.close().catch(() => {});
  input = null;
}

export async function devices() {
  const inUse = deviceId ?? input?.track.getSettings().deviceId;
  return (await navigator.mediaDevices.enumerateDevices())
    .filter((device) => device.kind === "audioinput" && device.label)
    .map((device) => ({ id: device.deviceId, label: device.label, inUse: device.deviceId === inUse }));
}

async function connect() {
  let stream;
  try {
    const chosen = deviceId ? { deviceId: { exact: deviceId } } : {};
    stream = await navigator.mediaDevices.getUserMedia({ audio: { ...UNPROCESSED, ...chosen } });
    // The context keeps its own rate: Firefox refuses a forced one.
    const context = new AudioContext();
    await context.audioWorklet.addModule(new URL("capture-worklet.js", import.meta.url)).catch(() => {
      context.close().catch(() => {});
      throw new MicrophoneError("unreachable");
    });
    // Browsers run a node that has no output. One that sent silence to `destination` would be
    // moved by Chromium, after 30 s, to a timer that drops sound whenever it is late.
    const node = new AudioWorkletNode(context, "capture", { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" });
    const source = context.createMediaStreamSource(stream);
    source.connect(node);
    // `source` and `node` stay referenced, or Firefox may garbage-collect them and fall silent.
    const made = { context, source, node, track: stream.getAudioTracks()[0], stale: false };
    node.port.onmessage = ({ data }) => made.onBlock?.(data);
    node.onprocessorerror = made.track.onended = made.track.onmute = () => markBroken(made);
    let hasRun = context.state === "running";
    context.onstatechange = () => {
      if (context.state === "running") hasRun = true;
      else if (hasRun) markBroken(made);
    };
    return made;
  } catch (error) {
    stream?.getTracks().forEach((track) => track.stop());
    if (error instanceof MicrophoneError) throw error;
    deviceId = undefined; // The device may have been unplugged.
    throw new MicrophoneError(TROUBLES[error.name] ?? "busy");
  }
}

function markBroken(brokenInput) {
  brokenInput.stale = true;
  brokenInput.onBreak?.();
}

// After sleep, an app switch or a new headset, a stream can run on in silence or at another rate.
document.addEventListener("visibilitychange", () => reopenNextTime());
navigator.mediaDevices?.addEventListener("devicechange", () => reopenNextTime());
