// The questions. Mistakes are shown in the study's own words, not the browser's.
import { element, show } from "./screens.js";

/** Resolves to the answers by question name. */
export function askQuestions() {
  const form = element("questions").querySelector("form");
  form.reset(); // of an earlier speaker's answers
  show(element("questions"));
  return new Promise((resolve) => {
    form.oninput = ({ target }) => {
      const question = target.closest(".question");
      if (!question.querySelector(".error").hidden) check(question);
    };
    form.onsubmit = (event) => {
      event.preventDefault();
      const wrong = [...form.querySelectorAll(".question")].filter((question) => !check(question));
      if (wrong.length) {
        wrong[0].querySelector("input").focus();
        wrong[0].scrollIntoView({ block: "center" });
        return;
      }
      const given = [...form.querySelectorAll("input")].filter((input) => input.type !== "radio" || input.checked);
      resolve(Object.fromEntries(given.map((input) => [input.name, answerOf(input)])));
    };
  });
}

function check(question) {
  const input = question.querySelector("input");
  const valid = input.checkValidity();
  const error = question.querySelector(".error");
  const described = question.querySelector("fieldset") ?? input;
  error.hidden = valid;
  // A hidden description is still read out, so it is attached only while it applies.
  if (valid) described.removeAttribute("aria-describedby");
  else described.setAttribute("aria-describedby", error.id);
  if (described === input) input.setAttribute("aria-invalid", String(!valid));
  return valid;
}

const answerOf = (input) => (input.type === "number" && input.value ? String(input.valueAsNumber) : input.value);
