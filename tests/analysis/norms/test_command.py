import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from speechnorms.analysis.files.atomic import sha256_of
from speechnorms.analysis.norms import build_norms
from speechnorms.analysis.norms.report.page import norms_report
from speechnorms.collector.cli import main


@pytest.fixture
def features(tmp_path):
    path = tmp_path / "features.csv"
    table = pd.DataFrame({"speaker": range(79), "task": "=<b>a", "f0_mean_hz": range(101, 180)})
    table.assign(sex=["f"] * 78 + ["<i>"], simulated=True).to_csv(path, index=False)
    return path


def run(table, folder):
    return CliRunner().invoke(main, ["norms", str(table), "-o", str(folder), "--by", "sex"])


def test_the_command_writes_table_provenance_and_report(features, tmp_path):
    for _ in range(2):  # again, over its own output
        assert run(features, tmp_path / "out").exit_code == 0
    header, everyone, *_ = (tmp_path / "out/norms.csv").read_text().splitlines()
    assert header == (
        "task,feature,unit,partition,n_speakers,median,lower,upper,lower_ci_low,lower_ci_high,"
        "upper_ci_low,upper_ci_high,method,recommended,status"
    )
    assert everyone.startswith("'=<b>a,f0_mean_hz,Hz,all,79,140.0,102.0,178.0,,")
    assert ",true,simulated data; provisional" in everyone
    record = json.loads((tmp_path / "out/norms.provenance.json").read_text())
    assert record["simulated"]
    assert record["inputs"] == {"features.csv": sha256_of(features)}
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "Simulated data." in page
    assert page.count("<svg") == 1  # Sex makes no split.
    assert "&lt;b&gt;a" in page
    assert not re.search(r"<b>a|<i>|https?:|src=", page)


def test_files_that_are_not_earlier_norms_are_kept(features, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    assert "not from an earlier run" in run(features, tmp_path).output
    assert (tmp_path / "report.html").read_text() == "mine"

    run(features, tmp_path / "out")
    own_input = features.replace(tmp_path / "out/norms.csv")
    assert "is the input" in run(own_input, tmp_path / "out").output


@given(
    st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=1),
    st.sampled_from([1, 50]),
)
def test_any_values_can_be_plotted(values, copies):
    table = pd.DataFrame({"f": np.repeat(values, copies)})
    table["sex"] = np.resize(["f", "m"], len(table))
    page = norms_report(build_norms(table, features=["f"], row_per_speaker=True))
    paths = re.findall(r' d="([^"]*)"', page)
    assert paths or len(table) < 39
    assert all(re.fullmatch(r"[MLHhVZ\d. ]+", path) for path in paths)
