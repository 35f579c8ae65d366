// The page holds every measure. This shows those of one task, and the rows of one kind of speaker.
document.documentElement.classList.add("scripted");
const FIRST_SHOWN = 12;

addEventListener("DOMContentLoaded", () => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const picker = document.getElementById("picker");
  const taskPicker = picker.elements.task ?? { value: "task-1" };
  const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
  const tasks = all(".task").map((section) => ({
    section,
    isUnfolded: false,
    cards: all(".measure", section).map((element) => ({
      element,
      name: plain(element.querySelector("h3").firstChild.data + element.querySelector("code").textContent),
      text: plain(all("h3, .definition", element).map((part) => part.textContent).join(" ")),
    })),
  }));

  // A row lists the kinds of speaker that it stands for, with "*" where a column does not matter.
  // A curve that covers the year of age takes its kinds over from the rows of the age bands.
  function showRows(card, groups, year) {
    const fits = (kind) => kind.split(",").every((group, n) => group === "*" || [group, ""].includes(groups[n]));
    const kindsOf = (row) => row.dataset.for.split(" ").filter(fits);
    const onCurves = new Set();
    for (const row of all("[data-years]", card)) {
      const figures = row.dataset.years.split(" ").map((each) => each.split(":")).find(([at]) => at === year);
      row.hidden = !figures || !kindsOf(row).length;
      if (row.hidden) continue;
      fillCurveRow(row, figures);
      for (const kind of kindsOf(row)) onCurves.add(kind);
    }
    for (const row of all("[data-for]:not([data-years])", card)) {
      row.hidden = kindsOf(row).every((kind) => onCurves.has(kind));
    }
    for (const hint of all(".hint", card)) hint.hidden = Boolean(year);
  }

  function fillCurveRow(row, [year, ...figures]) {
    row.querySelector("th span").textContent = ` aged ${year}`;
    all("td", row).slice(1, 4).forEach((cell, n) => (cell.textContent = figures[n]));
    const [low, high] = row.dataset.axis.split(" ").map(Number);
    const [median, lower, upper] = figures.map((text) => (100 * (text.replaceAll("−", "-") - low)) / (high - low));
    const lines = (places) => places.filter(Number.isFinite).map((at) => `M${at} 0V100`).join("");
    row.querySelector(".band").setAttribute("d", `M${lower || 0} 0V100H${upper || 100}V0Z`);
    row.querySelector(".limit").setAttribute("d", lines([lower, upper]));
    row.querySelector(".median").setAttribute("d", lines([median]));
  }

  // Definitions are searched only if no name matches, and other tasks only if the chosen one has none.
  function search(words, chosen) {
    for (const among of [chosen, tasks]) {
      for (const field of ["name", "text"]) {
        const found = among.flatMap((task) => task.cards).filter((card) => words.every((word) => card[field].includes(word)));
        if (found.length) return new Set(found);
      }
    }
    return new Set();
  }

  function update() {
    const words = plain(picker.elements.words.value).split(/\s+/).filter(Boolean);
    // An option's value is its group's position, and after that any year of age.
    const picks = all(".group", picker).map((select) => select.value.split(" "));
    const groups = picks.map(([group]) => group);
    const year = picks.map((pick) => pick[1]).find(Boolean);
    const chosen = tasks.filter((task) => ["", task.section.id].includes(taskPicker.value));
    const found = words.length ? search(words, chosen) : new Set(chosen.flatMap((task) => task.cards));
    document.body.classList.toggle("searching", words.length > 0);
    for (const task of tasks) {
      const cards = task.cards.filter((card) => found.has(card));
      const folded = task.isUnfolded || words.length ? [] : cards.slice(FIRST_SHOWN);
      task.section.classList.toggle("shown", words.length ? cards.length > 0 : chosen.includes(task));
      for (const card of task.cards) {
        card.element.classList.toggle("shown", found.has(card));
        card.element.classList.toggle("folded", folded.includes(card));
        if (found.has(card)) showRows(card.element, groups, year);
      }
      const more = task.section.querySelector(".more");
      more.hidden = !folded.length;
      more.textContent = `Show ${folded.length} more`;
    }
    const isElsewhere = found.size && !chosen.some((task) => task.cards.some((card) => found.has(card)));
    const count = `${found.size || "No"} measure${found.size > 1 ? "s match" : " matches"}`;
    document.getElementById("found").textContent = words.length ? `${count}${isElsewhere ? ", in other tasks only" : ""}.` : "";
  }

  function follow(hash) {
    const target = document.getElementById(hash.slice(1));
    const task = tasks.find(({ section }) => section.contains(target));
    if (task) {
      taskPicker.value = task.section.id;
      picker.elements.words.value = "";
      task.isUnfolded ||= target !== task.section;
    }
    update();
    target?.scrollIntoView();
  }

  picker.addEventListener("input", ({ target }) => {
    update();
    // The picker stays in view on a wide screen, where a new list should start from its top.
    const first = document.getElementById("found");
    if (!target.matches(".group") && first.getBoundingClientRect().top < 0) first.scrollIntoView();
  });
  picker.addEventListener("submit", (event) => event.preventDefault());
  for (const task of tasks) {
    task.section.querySelector(".more").addEventListener("click", () => {
      task.isUnfolded = true;
      update();
    });
  }
  for (const link of all("a[href^='#task-']")) link.addEventListener("click", () => follow(link.hash));
  addEventListener("hashchange", () => follow(location.hash));
  addEventListener("pageshow", update); // A browser may restore the picker's values on going back.
  follow(location.hash);
});
