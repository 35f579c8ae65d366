// The speaker's withdrawal link, under every screen from consent onwards.
import { element } from "./screens.js";
import { words } from "./settings.js";

export function showWithdrawalLink(key) {
  const box = element("withdrawal");
  const [link, field, copy] = ["a", "input", "button"].map((tag) => box.querySelector(tag));
  link.href = `withdraw#${key}`;
  field.value = link.href;
  copy.textContent = copy.dataset.label;
  copy.onclick = () => {
    field.select(); // to copy by hand if the browser refuses
    navigator.clipboard.writeText(field.value).then(() => (copy.textContent = words.copied), () => {});
  };
  box.hidden = false;
}

export function hideWithdrawalLink() {
  element("withdrawal").hidden = true;
}
