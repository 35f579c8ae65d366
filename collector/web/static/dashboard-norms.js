// The page follows the work on the norms, and loads itself again when that has ended.

const line = document.querySelector("[data-progress]");

async function follow() {
  try {
    const reply = await fetch(line.dataset.progress);
    const work = reply.redirected ? {} : await reply.json(); // A session that has ended redirects.
    if (!work.is_owed) return location.reload();
    if (line.textContent !== work.text) line.textContent = work.text;
  } catch {
    line.textContent = "The server does not answer. The work goes on when it is back.";
  }
  setTimeout(follow, 1000);
}

if (line) follow();
