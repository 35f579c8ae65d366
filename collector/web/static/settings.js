// What the server put into the page: limits, and the study's wording.
export const settings = JSON.parse(document.getElementById("settings").textContent);
export const words = settings.words;
