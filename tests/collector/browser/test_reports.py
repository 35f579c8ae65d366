"""The analysis's reports, as a reader uses them in a browser."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from speechnorms.analysis.detection import classify, write_detection
from speechnorms.analysis.norms import build_norms, score, write_norms
from speechnorms.analysis.pages import script_hash
from tests.cohorts import cohort

TRICK = "</script><img src=x onerror=alert(1)>"
# This lists the cells with a figure that a reader would have to scroll sideways for.
OUT_OF_VIEW = """() => [...document.querySelectorAll("td")]
  .filter((cell) => cell.checkVisibility() && cell.getBoundingClientRect().right > innerWidth)
  .map((cell) => cell.textContent)"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Pitch differs by sex and falls with age. Only six speakers have the feature `rare`."""
    n, rng = 400, np.random.default_rng(0)
    table = pd.DataFrame({"speaker": range(n), "sex": ["f", "m"] * (n // 2)})
    table["age"] = rng.integers(20, 80, n)
    table["f0_mean_hz"] = rng.normal(np.where(table["sex"] == "f", 260, 170) - table["age"], 12)
    others = {f"other{number}": rng.normal(size=n) for number in range(13)}
    table = pd.concat(
        [
            table.assign(task="first", **others),
            table.assign(task=TRICK, rare=table["f0_mean_hz"][:6], **{TRICK: others["other0"]}),
        ]
    )
    write_norms(build_norms(table, controls="all"), folder := tmp_path_factory.mktemp("norms"))
    return folder


def test_a_reader_picks_a_speaker_and_gets_the_limits_of_score(folder, person):
    page = person.page
    page.goto((folder / "report.html").as_uri())
    cards = page.locator(".measure").filter(visible=True)
    rows = cards.filter(has_text="Mean pitch").locator("tbody").filter(visible=True)
    expect(cards).to_have_count(12)
    expect(rows).to_have_count(4)
    person.sees("Values are higher in women than in men")
    page.emulate_media(media="print")
    expect(cards).to_have_count(14)
    page.emulate_media(media="screen")
    person.press("Show 2 more")
    expect(cards).to_have_count(14)

    page.get_by_label("Sex").select_option(label="Male")
    expect(rows.locator("th")).to_have_text(["Men aged under 50", "Men aged 50+"])
    page.get_by_role("combobox", name="Age").select_option(label="67")
    expect(rows.locator("th")).to_have_text(["Men aged 67"])
    man = pd.DataFrame([{"speaker": "new", "task": "first", "sex": "m", "age": 67}])
    scored = score(man.assign(f0_mean_hz=100.0), folder).features
    shown = map(float, rows.locator("td").all_inner_texts()[1:4])
    assert list(shown) == pytest.approx(list(scored.iloc[0][["median", "lower", "upper"]]), abs=0.5)

    page.get_by_label("Find a measure").fill("PITCH mean")
    expect(cards).to_have_count(1)
    expect(cards.locator("h3")).to_contain_text("first")
    page.get_by_label("Find a measure").fill("onerror")
    person.sees("in other tasks only")
    expect(cards.locator("h3")).to_contain_text([TRICK])
    page.get_by_label("Find a measure").fill("nothing like it")
    person.sees("No measure matches")


def test_a_task_s_link_lands_on_that_task_with_its_needs(folder, person):
    page = person.page
    page.goto((folder / "report.html").as_uri())
    page.get_by_role("link", name=TRICK).click()
    expect(page.get_by_role("heading", name=TRICK, level=2)).to_be_in_viewport()
    expect(page.locator("#task-1")).to_be_hidden()
    needs = page.locator("#task-2 .about tr", has_text="rare").locator("td")
    expect(needs).to_have_text(["6", "33", "114", "–"])


def test_the_policy_of_the_dashboard_lets_the_picker_run(folder, person):
    policy = f"script-src {script_hash('norms.js')}; sandbox allow-scripts"
    headers = {"Content-Security-Policy": policy, "Content-Type": "text/html"}
    person.page.route(
        "**", lambda route: route.fulfill(path=folder / "report.html", headers=headers)
    )
    person.page.goto("http://127.0.0.1:8630/")
    expect(person.page.get_by_label("Find a measure")).to_be_visible()


def test_a_phone_shows_every_figure(folder, person, tmp_path):
    table = cohort(30, shift=2)
    table.loc[table.index[::3], "group"] = "a group with a long name"
    write_detection(classify(table, "group", folds=2), tmp_path)
    for report in (folder / "report.html", tmp_path / "report.html"):
        person.page.goto(report.as_uri())
        person.page.evaluate("document.querySelectorAll('details').forEach((d) => d.open = true)")
        assert person.page.evaluate(OUT_OF_VIEW) == []
        assert person.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    cell = person.page.locator(".stacked td").first
    assert cell.evaluate("cell => getComputedStyle(cell, '::before').content") == '"Speakers"'
