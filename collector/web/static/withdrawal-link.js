// The speaker's withdrawal link, under every screen from consent onwards.
import { element } from "./screens.js";
import { settings, words } from "./settings.js";

/** A device that came by a panel's ID alone has no key, and is told where to find the link. */
export function showWithdrawalLink(key) {
  element("withdrawal-elsewhere").hidden = Boolean(key) || settings.isShared;
  element("withdrawal-reminder").hidden = !key;
  if (!key) return;
  const box = element("withdrawal");
  const [link, field, copy] = ["a", "input", "button"].map((tag) => box.querySelector(tag));
  link.href = `withdraw#${key}`;
  field.value = link.href;
  copy.textContent = copy.dataset.label;
  copy.onclick = () => {
    field.select(); // The speaker can copy it by hand if the browser refuses.
    navigator.clipboard.writeText(field.value).then(() => (copy.textContent = words.copied), () => {});
  };
  box.hidden = false;
}

export function hideWithdrawalLink() {
  element("withdrawal").hidden = element("withdrawal-elsewhere").hidden = true;
}
