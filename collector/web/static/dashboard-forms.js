// Forms that call a platform take a moment. A second click must not replace the first one's answer.

for (const form of document.querySelectorAll("form[data-once]")) {
  form.addEventListener("submit", (event) => {
    if (form.hasAttribute("aria-busy")) event.preventDefault();
    form.setAttribute("aria-busy", "true");
  });
  window.addEventListener("pageshow", () => form.removeAttribute("aria-busy"));
}

// Enter in a field would otherwise press the form's first button, whatever the field is for.
for (const field of document.querySelectorAll("[data-enter]")) {
  field.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    document.getElementById(field.dataset.enter).click();
  });
}

// A confirmation takes the address of the page that it came from, so Back or Reload resends no form.
const back = document.querySelector("[data-back]");
if (back) history.replaceState(null, "", back.href);

// A patient's visit signs this browser out. No open tab, and no page that Back restores, may outlast that.
new BroadcastChannel("speechnorms").onmessage = ({ data }) => {
  if (data !== "signed-out") return;
  document.body.hidden = true;
  location.replace(location.pathname + location.search);
};
window.addEventListener("pagehide", ({ persisted }) => (document.body.hidden = persisted));
window.addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
