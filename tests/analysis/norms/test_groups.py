import pandas as pd
import pytest

from speechnorms.analysis.errors import TableError
from speechnorms.analysis.norms.population import reference_rows


def kept(column, cells, by=(), **options):
    table = pd.DataFrame({"speaker": list(map(str, range(len(cells)))), "task": "a", column: cells})
    return list(reference_rows(table, by, **options)[0][column])


@pytest.mark.parametrize(
    ("column", "well", "others"),
    [
        ("Status", ["Healthy"], ["PD"]),
        ("Label", ["HC"], ["PwPD"]),
        ("Study group", ["Control"], ["ALS"]),
        ("group", ["Healthy volunteer", "Older controls", "control"], ["Disease control"]),
        ("Diagnosis", ["Normal", "None"], ["Normal pressure hydrocephalus", "unknown", ""]),
        ("group", ["Spouse", "non-patient"], ["PD patients", "Outpatient"]),
        ("condition", ["normal", "loud"], []),
        ("weight_category", ["healthy", "obese"], []),
    ],
)
def test_controls_are_found_as_a_clinic_names_them(column, well, others):
    assert kept(column, well + others) == well


def test_diagnoses_without_a_healthy_one_are_not_pooled_unasked():
    cells = ["PD", "", "ALS"]
    with pytest.raises(TableError, match=r'PD, \(empty\), ALS.*"Diagnosis="'):
        kept("Diagnosis", cells)
    assert kept("Diagnosis", cells, controls=("Diagnosis", "")) == [""]
    assert kept("Diagnosis", cells, by=["Diagnosis"]) == cells


def test_controls_named_none_are_not_those_whose_diagnosis_is_unknown():
    assert kept("illness", ["None", "unknown", "", "PD"], controls=("illness", "none")) == ["None"]
