// A patient's visit on a device that the next patient may use. The page alone holds the visit, and
// closes for good as soon as someone else may be in front of it.
import * as microphone from "./microphone.js";
import { stopPlaying } from "./playback.js";
import { element } from "./screens.js";
import { settings } from "./settings.js";

const IDLE_MS = 10 * 60_000; // This is twice the longest take.
const CLINIC_KEY = "speechnorms-clinic-until";
const CLINIC_MS = 30 * 24 * 3_600_000;
const otherTabs = new BroadcastChannel("speechnorms");
const studyTitle = document.title;
let isClosed = false;

/** Hides the visit. The page lives on, so that a take that it still holds is sent. */
export function closeVisit(reason = "used") {
  if (isClosed) return;
  isClosed = true;
  element("handed-back").querySelector("p").textContent = settings.closedWords[reason];
  element("handed-back").hidden = false;
  document.querySelector("main").hidden = element("progress").hidden = true;
  document.title = studyTitle;
  element("handed-back").focus();
  stopPlaying();
  microphone.close();
  setInterval(microphone.close, 200); // The microphone may have been on its way to opening.
}

/** Whether a clinic's link was opened here lately. On the open link, its patients would enter the norms. */
export function isClinicDevice() {
  try {
    return Date.now() < Number(localStorage.getItem(CLINIC_KEY));
  } catch {
    return false; // Storage is blocked.
  }
}

function markClinicDevice() {
  try {
    localStorage.setItem(CLINIC_KEY, Date.now() + CLINIC_MS);
  } catch {
    // Storage is blocked; the patient's visit does not need it.
  }
}

/** Every speaker's page calls this, since opening any of them closes a patient's in another tab. */
export async function guardDevice() {
  otherTabs.postMessage("opened");
  if (!settings.isShared) return;
  markClinicDevice();
  let activeAt = Date.now();
  // The clock is read, as timers stand still while a tablet sleeps.
  const closeIfIdle = () => Date.now() - activeAt > IDLE_MS && closeVisit();
  setInterval(closeIfIdle, 1000);
  for (const name of ["pointerdown", "keydown", "wheel", "visibilitychange"]) {
    const onActivity = () => {
      closeIfIdle();
      if (name !== "visibilitychange") activeAt = Date.now();
    };
    document.addEventListener(name, onActivity, { capture: true });
  }
  otherTabs.onmessage = ({ data }) => data === "opened" && closeVisit();
  window.addEventListener("pagehide", () => closeVisit()); // Back may bring this very page back.
  element("hand-back").onclick = () => confirm(settings.words.hand_back_sure) && closeVisit();
  // Back must not lead to a link that an earlier patient left unused, and record under their name.
  if (performance.getEntriesByType("navigation")[0]?.type === "back_forward") closeVisit();
  // A researcher may have signed in here to fetch the link.
  const signOut = () => fetch("dashboard/hand-over", { method: "POST" });
  // A proxy that bars the dashboard must not hold up the patient, so any refusal ends the tries.
  while (!(await signOut().then(({ status }) => status < 500, () => false))) {
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
  otherTabs.postMessage("signed-out");
}
