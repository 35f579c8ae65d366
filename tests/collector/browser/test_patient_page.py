import re

import numpy as np

from speechnorms.analysis.norms import build_norms, score, write_scores
from tests.cohorts import whole_visits
from tests.collector.browser.person import CHROMIUM


def test_each_visit_prints_on_one_a4_sheet_and_fits_a_phone(playwright, tmp_path):
    visits = whole_visits(2, seed=1).assign(sex="female", age=71, visit_number=1, missing="")
    # The second visit has all that lengthens a page: gaps, long reasons and many findings.
    second = visits["speaker"] == "s1-1"
    visits.loc[second, ["f1_mean_hz", "hnr_db", "pause_sd_s", "syllable_count"]] = -30
    visits.loc[second, ["cpps_mean_db", "f0_mean_hz", "ddk_rate_per_s"]] = np.nan
    reason = "the vowel is still sounding when the recording ends, so that much is unknown"
    visits.loc[second, "missing"] = f"voice: {reason} | spectral: {reason}! | ddk: but {reason}"
    report = write_scores(score(visits, build_norms(whole_visits(60, seed=0))), tmp_path)[2]

    with playwright.chromium.launch(executable_path=CHROMIUM) as browser:
        page = browser.new_page(viewport={"width": 320, "height": 700})
        page.goto(report.as_uri())
        assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4"))) == 2
        page.locator("#visit-2 summary").last.click()
        rights = "cells => cells.map(cell => cell.getBoundingClientRect().right)"
        assert max(page.locator("#visit-2 td").evaluate_all(rights)) <= 320
        assert page.evaluate("document.documentElement.scrollWidth") == 320
