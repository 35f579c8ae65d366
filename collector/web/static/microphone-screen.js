// The microphone test, and the help that any screen shows when the microphone fails.
import { attemptCall } from "./api.js";
import * as microphone from "./microphone.js";
import { playOnClick, stopPlaying, wav, wavUrl } from "./playback.js";
import { element, offer, say, show, showLevel, showWaiting } from "./screens.js";
import { settings, words } from "./settings.js";
import { Sound } from "./sound.js";
import { reveal } from "./viewport.js";
import { VoiceDetector } from "./voice-detector.js";

const ENOUGH_SECONDS = 7;
const PATIENCE_SECONDS = 8;
// The detector can miss a voice, so after this many tries a speaker whose microphone sends sound may go on.
const TRIES_BEFORE_GOING_ON = 2;
const ADVICE_HZ = 16_000; // The server takes the test's sound at this rate.
const NEEDS_BROWSER_HELP = ["refused", "dead"];

export async function testMicrophone(token) {
  show(element("microphone"));
  await offer(words.microphone_start, { look: "record" });
  let nUnheard = 0;
  for (;;) {
    try {
      const sound = await hearVoice();
      playOnClick(element("listen"), wavUrl(sound.chunks, sound.rate));
      say(words.microphone_good, "good");
      await showDevices();
      // The speaker never waits for the advice, and is not shown any that comes after their choice.
      let choice = null;
      adviceOn(sound, token).then((advice) => {
        if (!advice || choice) return;
        say(`${words.microphone_good}\n${advice}`, "advice");
        showDevices();
      });
      choice = await offer(words.continue, { again: words.microphone_again, listen: true });
      stopPlaying();
      if (choice === "primary") return;
    } catch (error) {
      await explain(error);
      if (error.kind === "quiet") nUnheard += 1;
      const mayGoOn = error.kind === "quiet" && nUnheard >= TRIES_BEFORE_GOING_ON;
      const choice = await offer(words.microphone_again, { look: "record", again: mayGoOn ? words.continue : "" });
      if (choice === "again") return;
    }
  }
}

export async function openMicrophone() {
  showWaiting();
  say("");
  // The browser's permission prompt can go unanswered, or unseen, for ever.
  const hint = setTimeout(() => say(words.microphone_asking, "advice"), 700);
  const help = setTimeout(() => (element("help").hidden = false), 10_000);
  try {
    return await microphone.open();
  } finally {
    clearTimeout(hint);
    clearTimeout(help);
  }
}

/** Say what is wrong with the microphone. Any other error is thrown again. */
export async function explain(error) {
  if (!(error instanceof microphone.MicrophoneError)) throw error;
  showLevel(null);
  say(settings.troubles[error.kind], "advice");
  element("dock").dataset.trouble = error.kind;
  element("new-tab").hidden = window.top === window; // A frame may be denied the microphone.
  element("help").hidden = !NEEDS_BROWSER_HELP.includes(error.kind);
  if (["dead", "quiet", "busy"].includes(error.kind)) await showDevices();
  if (["dead", "quiet"].includes(error.kind)) microphone.reopenNextTime();
}

/** Resolves to the server's advice on the room and the microphone, or to null if there is none to be had. */
async function adviceOn(sound, token) {
  try {
    // Decoding resamples the sound to the context's rate.
    const context = new OfflineAudioContext(1, 1, ADVICE_HZ);
    const decoded = await context.decodeAudioData(await wav(sound.chunks, sound.rate).arrayBuffer());
    const samples = decoded.getChannelData(0).slice(-settings.maxTestSeconds * ADVICE_HZ);
    const pcm = Int16Array.from(samples, (sample) => Math.round(32767 * Math.max(-1, Math.min(1, sample))));
    const answer = await attemptCall(token, "POST", "visit/microphone/sound", pcm.buffer);
    return answer?.ok ? answer.reply.advice : null;
  } catch {
    return null;
  }
}

/** Record until a voice is heard. */
async function hearVoice() {
  const sound = new Sound((await openMicrophone()).rate);
  const voice = new VoiceDetector(sound.rate);
  say(words.microphone_listening, "live");
  showLevel(0);
  reveal(element("microphone").querySelector(".stimulus"));
  await microphone.listen((block) => {
    sound.add(block);
    voice.add(block.pcm);
    showLevel(sound.level);
    return voice.heard ? voice.pausing || sound.seconds > ENOUGH_SECONDS : sound.seconds > PATIENCE_SECONDS;
  });
  showLevel(null);
  if (!voice.heard) throw new microphone.MicrophoneError(sound.isDigitalSilence ? "dead" : "quiet");
  sound.flush();
  return sound;
}

async function showDevices() {
  const devices = await microphone.devices();
  const select = element("devices").querySelector("select");
  select.replaceChildren(...devices.map((each) => new Option(each.label, each.id, false, each.inUse)));
  select.onchange = () => microphone.reopenNextTime(select.value);
  element("devices").hidden = devices.length < 2;
}
