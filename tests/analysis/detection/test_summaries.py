import pandas as pd
import pytest
from bs4 import BeautifulSoup

from speechnorms.analysis.detection import classify, mcnemar
from speechnorms.analysis.detection.audit.confounds import ConditionTest, ConfoundTests
from speechnorms.analysis.detection.audit.results import Audit, answer
from speechnorms.analysis.files.provenance import Provenance
from tests.cohorts import cohort


def shown(result):
    page = BeautifulSoup(result._repr_html_(), "html.parser")
    assert not page.i
    assert len(repr(result)) < 400
    return page.get_text(" ", strip=True)


@pytest.mark.parametrize(("target", "row"), [("group", "AUC 1.00 (0.65 to 1.00)"), ("m1", "RMSE")])
def test_a_detection_shows_its_figures(target, row):
    table = cohort(20, shift=20).replace("patient", "<i>ill").assign(simulated=True)
    found = classify(table, target, folds=2)
    assert all(text in shown(found) for text in (row, "Age and sex only", "(simulated data)"))
    assert "20 unseen speakers" in repr(found)


def test_runs_that_agree_on_everyone_do_not_differ(tmp_path):
    rows = {"speaker": range(10), "actual": "y", "predicted": "y", "score": 0.9}
    pd.DataFrame(rows).to_csv(tmp_path / "predictions.csv", index=False)
    assert "p = 1: the runs are not shown to differ" in shown(mcnemar(tmp_path, tmp_path))


def test_an_audit_shows_its_answer_and_each_test():
    codec = ConditionTest(name="codec", p_value=0.001, varies=True, differs=True)
    verdict = ConfoundTests(
        confounded=True,
        nonspeech_auc=None,
        nonspeech_auc_ci=None,
        p_value=None,
        threshold=0.025,
        speakers={},
        speakers_with_nonspeech={},
        tests=[ConditionTest(name="non-speech"), codec],
        unjudged_groups=[],
        same_tasks=True,
    )
    audit = Audit(
        verdict=verdict,
        answer=answer(verdict),
        notes=["<i>ill (0 of 9)"],
        unreadable={"a.wav": "empty"},
        provenance=Provenance(command="audit", settings={}, inputs={}),
    )
    assert "they differ in codec" in repr(audit)
    assert "<i>ill (0 of 9)" in shown(audit)
    assert shown(audit).endswith("non-speech not judged codec differs 0.001")
