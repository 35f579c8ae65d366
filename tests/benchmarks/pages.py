"""How long each page takes at 50 and 5,000 speakers: `python -m tests.benchmarks.pages`.

The time is Chromium's, from asking a server on loopback to the page's load event. The reports are
opened as files.
"""

import argparse
import tempfile
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright
from sqlalchemy import func, select

from speechnorms.analysis.detection import classify, write_detection
from speechnorms.analysis.norms import build_norms, score, write_norms, write_scores
from speechnorms.collector.models import Speaker, Take, VoicePair
from speechnorms.collector.runtime import open_study
from speechnorms.collector.serving.server import Server
from tests.benchmarks.interfaces import clinical_inputs, inputs
from tests.collector.browser.person import CHROMIUM

N_RUNS = 5
LOADED_MS = "performance.getEntriesByType('navigation')[0].loadEventStart"


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--speakers", type=int, nargs="+", default=[50, 5000])
    parser.add_argument(
        "--parts", nargs="+", choices=["basic", "clinical"], default=["basic", "clinical"]
    )
    asked = parser.parse_args()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        for n_speakers in asked.speakers:
            print(f"\n{n_speakers} speakers; the median of {N_RUNS} runs")
            with tempfile.TemporaryDirectory() as scratch:
                for part in asked.parts:
                    timer = time_pages if part == "basic" else time_clinical_pages
                    timer(page, Path(scratch), n_speakers)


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


def time_clinical_pages(page, folder, n_speakers):
    clinical_inputs.returning_study(study := folder / "returning", n_speakers)
    with open_study(study) as (session, _):
        patient = session.scalar(select(func.min(Speaker.pseudonym)).where(Speaker.is_patient))
        paired = Take.id.in_(select(VoicePair.take_id))
        doubted = session.scalar(select(func.min(Take.visit_id)).where(paired))
    with Server(study, port=0) as server:
        server.recogniser_ready.wait()
        page.goto(server.dashboard_url)
        for name, path in {
            "Progress, with patients": "",
            "Review, with doubts about voices": "review",
            "A visit whose voice is doubted": f"visits/{doubted}",
            "Follow-ups": "follow-ups",
            "Patients": "patients",
            "Patients, searched": "patients?search=s19",
            "A patient": f"patients/{patient}",
            "Their withdrawal slip": f"patients/{patient}/withdrawal",
        }.items():
            show(page, name, f"{server.url}/dashboard/{path}")
    clinical_inputs.write_visits(folder, n_speakers)
    norms = build_norms(folder / "visits.csv", adjust="education_years")
    write_norms(norms, folder / "adjusted")
    write_scores(score(folder / "returned.csv", norms), folder / "change")
    write_scores(score(folder / "groups.csv", norms, compare="group"), folder / "groups")
    found = classify(folder / "groups.csv", "sex", negative="male", model="additive", folds=3)
    write_detection(found, folder / "additive")
    for name, path in {
        "Norms by age, with reliability": "adjusted/report.html",
        "A speaker's change": "change/report.html",
        "Many speakers' scores": "groups/report.html",
        "Groups compared": "groups/groups.html",
        "An additive model": "additive/report.html",
    }.items():
        show(page, name, (folder / path).as_uri())


def show(page, name, url):
    times_ms = []
    for _ in range(N_RUNS):
        page.goto("about:blank")
        assert page.goto(url).ok
        times_ms.append(page.evaluate(LOADED_MS))
    print(f"{name:40}{median(times_ms):8.0f} ms", flush=True)


if __name__ == "__main__":
    main()
