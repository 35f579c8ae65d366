// A task whose stimulus stays in sight: record, hear the verdict, listen, record again or go on.
import { explain, openMicrophone } from "./microphone-screen.js";
import { playOnClick, stopPlaying, wavUrl } from "./playback.js";
import { record } from "./recorder.js";
import { element, numbered, offer, say, sayAlso, show } from "./screens.js";
import { words } from "./settings.js";
import { progressOf, showPosition } from "./steps.js";
import { Upload } from "./upload.js";
import { reveal, seenDuring } from "./viewport.js";

export const warnOfLeaving = (event) => event.preventDefault();

/** Whether a reload broke off a take of this step, or kept its refusal from being shown. */
const isUnfinished = (key, earlier) => (earlier ? !earlier.accepted : history.state?.recording === key);
const noteRecording = (recording) => history.replaceState({ ...history.state, recording }, "");

/**
 * `ending` labels the button that leaves the task. `verdicts` holds those that a reload kept from
 * being shown, by step.
 */
export async function runShownTask(steps, visit, { ending, verdicts }) {
  const owed = steps.filter(({ key }) => !progressOf(visit, key).settled || isUnfinished(key, verdicts[key]));
  let previous = null;
  for (const step of owed) {
    const isLast = step === owed.at(-1);
    const options = { onward: isLast ? ending : words.continue, earlier: verdicts[step.key], flows: !isLast };
    let outcome;
    while ((outcome = await runStep(step, visit, { ...options, previous })) === "back") {
      await runStep(previous.step, visit, { onward: words.continue, earlier: previous.verdict, canListen: true });
      previous = null;
    }
    previous = outcome;
  }
}

/**
 * With `flows`, a take that needs no advice leads straight on, and the step and its verdict are
 * returned. The next step gets them as `previous`, and resolves to "back" if the speaker wants it again.
 */
async function runStep(step, visit, { onward, earlier, flows = false, previous = null, canListen = false }) {
  const { section, key } = step;
  showPosition(step);
  show(section);
  if (section.dataset.example) playOnClick(section.querySelector(".example"), section.dataset.example);
  if (previous) say(step.trial > 1 ? numbered(words.next_trial, step.trial, step.n_trials) : previous.verdict.advice, "good");
  let verdict = earlier;
  let tried = Boolean(earlier);
  noteRecording(null);
  for (;;) {
    const { settled, takes_left: takesLeft, has_accepted: hasAccepted } = progressOf(visit, key);
    if (verdict) announce(verdict, takesLeft);
    else if (hasAccepted && takesLeft) sayAlso(words.earlier_counts);
    const back = previous && !tried ? words.back : "";
    const choice = await (settled
      ? offer(onward, { again: takesLeft ? words.retake : "", listen: canListen })
      : offer(tried ? words.retake : words.record, { look: "record", again: back, listen: canListen }));
    stopPlaying();
    if (settled && choice === "primary") return null;
    if (!settled && choice === "again") return "back";
    tried = true;
    verdict = await makeTake(step, visit);
    canListen = Boolean(verdict);
    if (flows && verdict?.accepted && !verdict.notes.length) return { step, verdict };
  }
}

/** Resolves to the server's reply, telling the speaker of any wait. */
export async function deliver(upload) {
  const slow = setTimeout(() => say(words.checking), 400);
  upload.onRetry = () => {
    clearTimeout(slow);
    const text = upload.isKept ? words.offline : words.reconnecting;
    if (element("message").textContent !== text) say(text, "advice");
  };
  try {
    return await upload.finish();
  } finally {
    clearTimeout(slow);
  }
}

/** Say why no take came of a try. An error that is not the microphone's is thrown again. */
export async function explainLoss(error, upload, visit) {
  if (error.code === "no_takes_left") {
    await visit.ask("GET"); // Another tab has used up the retakes.
    say(words.go_on, "good");
  } else {
    await explain(error);
    upload?.discard();
  }
}

/** Resolves to the verdict, or to null if no take came of it. */
async function makeTake(step, visit) {
  const { section } = step;
  const example = section.querySelector(".example");
  let upload;
  try {
    if (example) example.hidden = true; // The example would be recorded if it were played.
    upload = Upload.begin(visit.token, step, await openMicrophone());
    window.addEventListener("beforeunload", warnOfLeaving);
    noteRecording(step.key);
    const recording = record(upload, Number(section.dataset.seconds) || null);
    reveal(section.querySelector(".stimulus") ?? section);
    const isTextSeen = await seenDuring(recording, section.querySelector("p.stimulus"));
    const sound = await recording;
    const reply = await deliver(upload);
    playOnClick(element("listen"), () => wavUrl(sound.chunks, sound.rate)); // The verdict need not wait for the file.
    visit.state = reply.visit;
    // The check accepts a text without its end, so only the page can tell that the end was out of sight.
    if (isTextSeen || !reply.verdict.accepted) return reply.verdict;
    return { ...reply.verdict, advice: words.saved, notes: [words.end_unseen, ...reply.verdict.notes] };
  } catch (error) {
    await explainLoss(error, upload, visit);
    return null;
  } finally {
    noteRecording(null);
    window.removeEventListener("beforeunload", warnOfLeaving);
    if (example) example.hidden = false;
  }
}

/** Tell the verdict, and which take counts. Advice to try again is shown only if takes are left. */
function announce({ accepted, advice, notes, follows_accepted: hadAccepted }, takesLeft) {
  const lines = [accepted || takesLeft ? advice : words.go_on];
  if (hadAccepted && accepted) lines.push(words.retake_counts);
  if (takesLeft) lines.push(...notes);
  if (hadAccepted && !accepted) lines.push(takesLeft ? words.earlier_counts : words.earlier_stays);
  say(lines.join("\n"), takesLeft && (!accepted || notes.length) ? "advice" : "good");
}
