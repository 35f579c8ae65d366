// Recording one take, from Record to the end of the tail after Stop.
import * as microphone from "./microphone.js";
import { offer, say, showLevel, showWaiting } from "./screens.js";
import { settings, words } from "./settings.js";
import { Sound } from "./sound.js";

// People press Stop during their last word, and sound reaches the page a little late. So
// recording goes on briefly, and for longer while there is still a voice.
const MIN_TAIL_MS = 40;
const MAX_TAIL_MS = 800;
const QUIET_SECONDS = 0.3;

const SILENCE_WARNING_SECONDS = 2;
// A countdown starts with the voice, so that a slow starter still gets the whole time.
const COUNTDOWN_LEVEL = 0.01;
const COUNTDOWN_STARTS_BY_SECONDS = 3;
// A stimulus appears this far into its take, so that the room is heard before any answer.
const LEAD_SECONDS = 0.6;
const ANSWER_SILENCE_WARNING_SECONDS = 6;

/** Keeps the screen on until `activity` ends. */
export function keepAwake(activity) {
  const wakeLock = navigator.wakeLock?.request("screen").catch(() => null);
  return activity.finally(() => wakeLock?.then((lock) => lock?.release()));
}

/**
 * Feeds `upload`, and resolves to the Sound. `seconds` is the task's countdown, if it has one.
 *
 * A scored take has `answer`: its `hint`; `stopped`, which resolves when the speaker ends it; and
 * perhaps `reveal`, which shows the stimulus and resolves to the clock's time when it was painted.
 * With `runsToEnd`, only the countdown ends it.
 */
export async function record(upload, seconds, answer = null) {
  const sound = new Sound(upload.take.rate, upload);
  const instruction = answer?.hint ?? (seconds ? words.recording_timed : words.recording);
  const latencySeconds = microphone.inputLatencySeconds();
  let reveal = answer?.reveal;
  let paintedAt = null;
  let countdownFrom = answer && !reveal ? 0 : null;
  let warned = false;
  let tail = null;

  const stop = (minMs, maxMs) => {
    if (tail) return;
    const now = Date.now();
    tail = { until: now + minMs, atMost: now + maxMs, threshold: sound.voiceThreshold() };
    if (paintedAt) upload.take.cueSeconds = sound.secondsAt(paintedAt) + latencySeconds;
    sound.flush();
    if (!sound.isDigitalSilence) upload.markStopped(sound.lagSeconds);
    showLevel(null);
    showWaiting();
    say("");
  };

  const onBlock = (block) => {
    sound.add(block);
    if (tail) {
      if (block.at < tail.until) return false;
      return block.at >= tail.atMost || !sound.hasVoice(tail.threshold, QUIET_SECONDS);
    }
    if (reveal && sound.seconds >= LEAD_SECONDS) {
      reveal().then((clockMs) => (countdownFrom = sound.secondsAt((paintedAt = clockMs))));
      reveal = null;
    }
    // A page that is out of sight cannot show its stimulus, and silence would pass for an answer.
    if (answer?.reveal && document.hidden) microphone.breakOff();
    if (!answer && (sound.seconds > COUNTDOWN_STARTS_BY_SECONDS || sound.hasVoice(COUNTDOWN_LEVEL, 0.1))) {
      countdownFrom ??= sound.seconds;
    }
    const left = seconds ? seconds - (sound.seconds - (countdownFrom ?? sound.seconds)) : null;
    showLevel(sound.level, left);
    // Silence gets only a warning, since some headsets send exact zeros whenever their wearer is quiet.
    // Someone who is thinking is left in peace, unless nothing has been heard at all.
    const seemsMuted = answer
      ? sound.zeroSeconds > ANSWER_SILENCE_WARNING_SECONDS && sound.isDigitalSilence
      : sound.zeroSeconds > SILENCE_WARNING_SECONDS;
    if (warned !== seemsMuted) {
      warned = !warned;
      say(...(warned ? [words.hearing_nothing, "advice"] : [instruction, "live"]));
    }
    if (seconds && left <= 0) stop(0, answer ? MAX_TAIL_MS : 0); // An answer's last word is kept whole.
    if (sound.seconds >= settings.maxTakeSeconds - 1) stop(0, 0);
    return false;
  };

  say(instruction, "live");
  showLevel(0, seconds);
  const stopped = answer?.stopped ?? offer(words.stop, { look: "stop" });
  stopped.then(() => stop(MIN_TAIL_MS + 1000 * latencySeconds, MAX_TAIL_MS));
  try {
    await keepAwake(microphone.listen(onBlock));
  } catch (error) {
    // After Stop, the take is usable without the rest of its tail. So is most of a timed list.
    const isMostlyDone = answer?.runsToEnd && sound.seconds - (countdownFrom ?? Infinity) > seconds / 2;
    if (!tail && !isMostlyDone) throw error;
    stop(0, 0);
  }
  // The server gets a silent answer and counts the try, so that nobody is stuck for want of a word.
  if (sound.isDigitalSilence && !answer) throw new microphone.MicrophoneError("dead");
  sound.flush(true);
  upload.markStopped(sound.lagSeconds);
  return sound;
}
