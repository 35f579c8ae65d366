"""How long each page takes at 50 and 5,000 speakers: `python -m tests.benchmarks.pages`.

The time is Chromium's, from asking a server on loopback to the page's load event. The reports are
opened as files.
"""

import tempfile
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright
from sqlalchemy import func, select

from speechnorms.analysis.detection import classify, write_detection
from speechnorms.analysis.norms import build_norms, score, write_norms, write_scores
from speechnorms.collector.models import Take
from speechnorms.collector.runtime import open_study
from speechnorms.collector.serving.server import Server
from tests.benchmarks.interfaces import inputs
from tests.collector.browser.person import CHROMIUM

N_RUNS = 5
LOADED_MS = "performance.getEntriesByType('navigation')[0].loadEventStart"


def main():
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        for n_speakers in (50, 5000):
            print(f"\n{n_speakers} speakers; the median of {N_RUNS} runs")
            with tempfile.TemporaryDirectory() as scratch:
                time_pages(page, Path(scratch), n_speakers)


def time_pages(page, folder, n_speakers):
    study = inputs.filled_study(folder / "study", n_speakers)
    with open_study(study.folder) as (session, _):
        visit = session.scalar(select(func.min(Take.visit_id)))
    with Server(study.folder, port=0, measure=False) as server:
        server.recogniser_ready.wait()
        page.goto(server.dashboard_url)
        dashboard = ("", "refusals", "review", "review?search=K0000049", "submissions")
        dashboard += (f"visits/{visit}", "study", "corpus", "norms")
        for path in ("", "withdraw", "health", *(f"dashboard/{each}" for each in dashboard)):
            show(page, f"/{path}", f"{server.url}/{path}")
    inputs.write_tables(folder, study, n_speakers)
    table = folder / "features.csv"
    write_norms(build_norms(table), folder / "norms")
    write_scores(score(folder / "patient.csv", folder / "norms"), folder / "scores")
    write_detection(classify(table, "site", negative="north"), folder / "classify")
    for name in ("norms", "scores", "classify"):
        show(page, f"the report of {name}", (folder / name / "report.html").as_uri())


def show(page, name, url):
    times_ms = []
    for _ in range(N_RUNS):
        page.goto("about:blank")
        assert page.goto(url).ok
        times_ms.append(page.evaluate(LOADED_MS))
    print(f"{name:40}{median(times_ms):8.0f} ms", flush=True)


if __name__ == "__main__":
    main()
