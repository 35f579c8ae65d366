// The visit from start to end. The server says what is done; this page only asks for the rest.
import { begin, find, showClosed } from "./admission.js";
import { explain, testMicrophone } from "./microphone-screen.js";
import * as microphone from "./microphone.js";
import * as outbox from "./outbox.js";
import { askClosingQuestions, askOpeningQuestions, writeEnding } from "./questions-screen.js";
import { runScoredTask } from "./scored-screen.js";
import { element, numberTasks, pressed, say, show, showLevel } from "./screens.js";
import { settings, words } from "./settings.js";
import { closeVisit, guardDevice, isClinicDevice } from "./shared-device.js";
import { tasksOf } from "./steps.js";
import { deliver, runShownTask } from "./task-screen.js";
import { forget, rememberedToken } from "./token.js";
import { Upload } from "./upload.js";
import { showWithdrawalLink } from "./withdrawal-link.js";

// The page checks what it sends, so it gets these errors only if the study or the visit has changed.
const OUT_OF_DATE = ["unfinished", "bad_answer", "other_study", "no_visit", "screened_out"];
const READING_MS = 3000;

async function main() {
  if (settings.closed) return showClosed(settings.closed);
  const guarding = guardDevice();
  microphone.checkSupport(); // Nobody should spend time on a study that they cannot finish.
  const token = rememberedToken();
  const uploads = (await outbox.leftovers()).map(({ take, chunks }) => new Upload(take, chunks));
  const verdicts = await sendLeftovers(uploads, token);
  await guarding;
  if (settings.isOpenLink && isClinicDevice()) return showClosed("clinic");
  let visit = await find(token);
  for (;;) {
    if (visit) await takePart(visit, visit.token === token ? verdicts : {});
    if (visit && settings.isShared) return closeVisit("finished");
    visit = await begin(visit);
  }
}

/** Resolves when someone else wants to take the study on this device. */
async function takePart(visit, verdicts) {
  showWithdrawalLink(visit.state.withdrawal_key);
  if (!visit.state.completion_code && !visit.state.screened_out) {
    if (!visit.isConfirmed) {
      // On a shared device, resuming without asking could put two voices under one speaker.
      element("resume-text").textContent = visit.state.is_guest ? words.resume_elsewhere : words.resume;
      show(element("resume"));
      if ((await pressed(element("resume"))) === "anew") return;
    }
    await work(visit, verdicts);
    microphone.close();
  }
  if (!settings.isShared) await showCode(visit.state);
}

/** Resolves to the verdicts on this visit's leftover takes, by step. */
async function sendLeftovers(uploads, token) {
  const verdicts = {};
  for (const upload of uploads) {
    // A take that the server refuses stays in the outbox: it may be another study's.
    const dropIfWithdrawn = (error) => void (error.code === "withdrawn" && upload.discard());
    if (upload.take.token !== token) upload.finish().catch(dropIfWithdrawn);
    else verdicts[upload.take.task] = (await deliver(upload).catch(dropIfWithdrawn))?.verdict;
  }
  return verdicts;
}

async function work(visit, verdicts) {
  await askOpeningQuestions(visit);
  if (visit.state.screened_out) return;
  if (!visit.state.microphone_tested) {
    await testMicrophone(visit.token);
    await visit.ask("PUT", "/microphone");
  }
  const tasks = tasksOf(visit.state.steps);
  numberTasks(tasks);
  for (const steps of tasks) {
    const run = steps[0].section.dataset.presentation === "shown" ? runShownTask : runScoredTask;
    await run(steps, visit, { ending: steps === tasks.at(-1) ? words.finish : words.next, verdicts });
  }
  await askClosingQuestions(visit);
  await visit.ask("PUT", "/completion");
}

/** Drops what this device still holds of the visit, and frees it for the next person. */
async function forgetVisit() {
  const token = rememberedToken();
  for (const { take } of await outbox.leftovers()) if (take.token === token) await outbox.remove(take);
  forget(token);
}

function showCode(state) {
  const { completion_code: code, return: back } = state;
  const form = element("return");
  form.hidden = !back;
  element("done-note").hidden = Boolean(back); // Closing now would leave the work unsubmitted.
  if (back?.fields) {
    form.action = back.url;
    for (const [name, value] of Object.entries(back.fields)) {
      form.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
    }
  } else {
    form.onsubmit = (event) => {
      event.preventDefault();
      location.assign(back.url);
    };
  }
  element("copy").textContent = words.copy;
  element("code").textContent = code;
  element("copy").onclick = async () => {
    getSelection().selectAllChildren(element("code")); // The speaker can copy it by hand if the browser refuses.
    await navigator.clipboard.writeText(code);
    element("copy").textContent = words.copied;
  };
  writeEnding(state);
  show(element("done"));
  return pressed(element("done"));
}

async function stop(error) {
  microphone.close();
  showLevel(null);
  element("controls").hidden = true;
  if (error.code === "withdrawn") await forgetVisit();
  if (error.code in settings.closedWords) return showClosed(error.code);
  if (!OUT_OF_DATE.includes(error.code)) return explain(error);
  say(words.study_changed, "advice");
  setTimeout(() => location.reload(), READING_MS);
}

main()
  .catch(stop)
  .catch((error) => {
    console.error(error);
    say(words.failed, "advice");
  });
