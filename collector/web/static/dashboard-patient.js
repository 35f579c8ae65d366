// A patient's page and their withdrawal slip.
const element = (id) => document.getElementById(id);
const FORM_BYTES = 10_000; // The form's other fields count towards the limit too.
let isTyping = false;

element("print")?.addEventListener("click", () => (element("report")?.contentWindow ?? window).print());

for (const button of document.querySelectorAll("[data-copy]")) {
  button.onclick = async () => {
    const field = element(button.dataset.copy);
    field.select(); // The researcher can copy it by hand if the browser refuses.
    await navigator.clipboard.writeText(field.value);
    button.textContent = "Copied";
  };
}

if (element("upload")) {
  const [file, visit, date] = ["recording", "visit", "date"].map(element);
  const mostBytes = Number(file.dataset.mostBytes);
  // The server would break off a larger upload, and the browser could not say why.
  file.onchange = () => {
    const isTooLarge = file.files[0]?.size > mostBytes - FORM_BYTES;
    file.setCustomValidity(isTooLarge ? `This file is too large. Cut it to under ${mostBytes / 1e6} MB, or save it as FLAC.` : "");
    file.reportValidity();
  };
  visit.onchange = () => (date.disabled = date.hidden = date.labels[0].hidden = Boolean(visit.value));
  visit.onchange();
  element("upload").oninput = () => (isTyping = true);
}

// The page loads again when the report changes, unless that would empty the form.
const watched = document.querySelector("[data-watch]");
while (watched) {
  await new Promise((resolve) => setTimeout(resolve, 2000));
  if (document.hidden) continue;
  const reply = await fetch(watched.dataset.watch).catch(() => null);
  if (!reply?.ok || (await reply.text()) === watched.dataset.state) continue;
  for (const old of document.querySelectorAll("#report, #report-actions")) old.remove();
  if (isTyping) watched.textContent = "The report has changed. Load this page again to see how.";
  else location.replace(location.pathname);
  break;
}
