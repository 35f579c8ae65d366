// The questions. Mistakes are shown in the study's own words, not the browser's.
import { element, show } from "./screens.js";

const TYPING_MS = 2000;
const form = element("questions").querySelector("form");
const isDigit = (code) => /\p{Nd}/u.test(String.fromCodePoint(code));

/**
 * Asks the questions with these names, and resolves once `send` has stored the answers that the form
 * shows. The form stays open while they are on their way, which offline can be long, so a correction
 * made meanwhile is sent too.
 */
export async function askQuestions(names, send) {
  if (!names.length) return send({}); // The server has all the answers from an earlier visit.
  for (const question of form.querySelectorAll(".question")) {
    question.hidden = !names.includes(question.querySelector("input").name);
  }
  let typingUntil = 0;
  let onSubmit;
  form.reset(); // This clears an earlier speaker's answers.
  form.oninput = ({ target }) => {
    typingUntil = Date.now() + TYPING_MS;
    const question = target.closest(".question");
    if (!question.querySelector(".error").hidden) check(question);
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    typingUntil = 0;
    if (checkAll()) onSubmit();
  };
  show(element("questions"));
  let sent = null;
  while (JSON.stringify(sent) !== JSON.stringify(answers())) {
    if (!sent || !checkAll()) await new Promise((resolve) => (onSubmit = resolve));
    sent = answers();
    await send(sent);
    while (Date.now() < typingUntil) await new Promise((resolve) => setTimeout(resolve, 100));
  }
}

function answers() {
  const given = [...form.querySelectorAll(".question:not([hidden]) input")];
  const chosen = given.filter((input) => input.type !== "radio" || input.checked);
  return Object.fromEntries(chosen.map((input) => [input.name, answerOf(input)]));
}

function checkAll() {
  const [wrong] = [...form.querySelectorAll(".question:not([hidden])")].filter((question) => !check(question));
  wrong?.querySelector("input").focus();
  wrong?.scrollIntoView({ block: "center" });
  return !wrong;
}

function check(question) {
  const input = question.querySelector("input");
  const valid = input.checkValidity() && isInRange(input);
  const error = question.querySelector(".error");
  const described = question.querySelector("fieldset") ?? input;
  error.hidden = valid;
  // A hidden description is still read out, so it is attached only while it applies.
  if (valid) described.removeAttribute("aria-describedby");
  else described.setAttribute("aria-describedby", error.id);
  if (described === input) input.setAttribute("aria-invalid", String(!valid));
  return valid;
}

function isInRange(input) {
  const { least, most } = input.dataset;
  if (!least || !input.value) return true;
  const typed = answerOf(input);
  return /^-?\d+$/.test(typed) && Number(least) <= Number(typed) && Number(typed) <= Number(most);
}

/** A number may be typed in any script's digits, with the marks of direction that come with them. */
function answerOf(input) {
  if (!input.dataset.least) return input.value;
  return input.value.replace(/\p{Cf}/gu, "").trim().replace(/\p{Nd}/gu, digitValue);
}

/** Unicode keeps each script's digits together and in order, from zero to nine. */
function digitValue(digit) {
  const code = digit.codePointAt(0);
  let nBefore = 0;
  while (isDigit(code - nBefore - 1)) nBefore += 1;
  return nBefore % 10;
}
