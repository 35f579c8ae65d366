"""Large norms: their limits, their second process, and the shortcuts that make them quick."""

import io
import multiprocessing
import os
import signal
import time
from functools import partial
from unittest.mock import Mock

import numpy as np
import openpyxl
import pandas as pd
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook
from sklearn.linear_model import RidgeCV

from speechnorms.analysis.errors import TableError
from speechnorms.analysis.jobs import workers
from speechnorms.analysis.norms import build_norms, fitting, regression, size
from speechnorms.analysis.norms.reference import Reference
from speechnorms.analysis.norms.report import workbook
from speechnorms.analysis.norms.report.page import norms_report
from speechnorms.analysis.norms.second_process import SecondProcess


def table_of(n_speakers, n_tasks, n_features):
    rng, speakers = np.random.default_rng(0), np.tile(np.arange(n_speakers), n_tasks)
    ages = 20 + speakers % 60
    values = rng.lognormal(ages[:, None] / 100, 0.2, (len(speakers), n_features))
    return (
        pd.DataFrame(values)
        .add_prefix("m")
        .assign(speaker=speakers, task=np.arange(n_tasks).repeat(n_speakers), age=ages)
    )


@pytest.fixture
def two_cores(monkeypatch):
    monkeypatch.setattr("loky.cpu_count", lambda: 2)


def test_a_task_for_each_recording_is_refused():
    with pytest.raises(TableError, match=r"1,001 different tasks.* not each recording"):
        build_norms(table_of(1, 1001, 1))


def test_one_column_too_many_is_refused_before_any_role_is_inferred(monkeypatch):
    monkeypatch.setattr(size, "MAX_FEATURES", 5)
    table = table_of(5, 1, 6).astype({"m0": str, "m1": "Float64"})
    table = table.assign(note="microphone SM58", empty=np.nan)
    assert len(build_norms(table, features="m0").cells) == 2
    assert len(build_norms(table, roles={"m5": "metadata"}).cells) == 10
    monkeypatch.delattr("speechnorms.analysis.dataset.table.inferred_role")
    with pytest.raises(TableError, match=r"6 columns of numbers in 0, .* fewer in `features`"):
        build_norms(table)


@pytest.mark.parametrize(
    ("limit", "needed", "message"),
    [
        ("MAX_FEATURES", 3, "3 columns of numbers in 0, .* fewer in `features`"),
        ("MAX_CORRELATIONS", 2 * 3 * 3, "18 correlations, .* split the table by task"),
        ("MAX_ROWS", 2 * 3 * 2, "12 rows .* 3 features and 2 partitions. .* `by`"),
    ],
)
def test_norms_may_reach_each_limit_but_not_pass_it(monkeypatch, limit, needed, message):
    monkeypatch.setattr(size, limit, needed)
    assert len(build_norms(table_of(5, 2, 3)).cells) == 12
    monkeypatch.setattr(size, limit, needed - 1)
    with pytest.raises(TableError, match=message):
        build_norms(table_of(5, 2, 3))


@pytest.mark.usefixtures("two_cores")
def test_two_processes_make_the_same_norms_as_one(monkeypatch):
    table, done_here = table_of(150, 2, 2), []
    alone, share = build_norms(table), SecondProcess.share

    def watched(self, jobs, *, here, on_return):
        return share(self, jobs, here=lambda job: done_here.append(job) or here(job))

    monkeypatch.setattr(SecondProcess, "share", watched)
    monkeypatch.setattr(fitting, "_LARGE_CELLS", 1)
    shared = build_norms(table)
    assert len(done_here) == 1
    assert shared.tasks[1].features[0].adjusted
    assert Reference.of(shared) == Reference.of(alone)
    assert norms_report(shared) == norms_report(alone)


@pytest.mark.usefixtures("two_cores")
def test_the_job_of_a_killed_process_is_done_here():
    home = os.getpid()

    def fatal_elsewhere():
        return "done at home" if os.getpid() == home else signal.raise_signal(signal.SIGKILL)

    with SecondProcess() as second:
        second.start("os")
        done = second.share([partial(time.sleep, 0.05), fatal_elsewhere])
    assert done == [None, "done at home"]


@pytest.mark.usefixtures("two_cores")
@pytest.mark.parametrize("obstacle", ["daemon", "no semaphores"])
def test_a_process_that_can_start_no_other_does_every_job(monkeypatch, obstacle):
    if obstacle == "daemon":
        monkeypatch.setattr(multiprocessing.current_process(), "daemon", True)
    else:
        monkeypatch.setattr(workers, "ProcessPoolExecutor", Mock(side_effect=OSError))
    with SecondProcess() as second:
        second.start("os")
        done = second.share([partial(time.sleep, 0.05), os.getpid])
    assert done == [None, os.getpid()]


@pytest.mark.usefixtures("two_cores")
def test_an_error_here_ends_the_second_process_in_the_middle_of_its_job():
    with pytest.raises(ValueError, match="invalid literal"), SecondProcess() as second:  # noqa: PT012
        second.start("os")
        _, pid = second.share([partial(time.sleep, 0.05), os.getpid])
        second.share([lambda: time.sleep(0.05) or int("x"), partial(time.sleep, 600)])
    assert not psutil.pid_exists(pid)


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from([2, 70]))
def test_the_ridge_regression_is_that_of_scikit_learn(seed, n_places):
    rng = np.random.default_rng(seed)
    places, weights = rng.integers(n_places, size=120) / (n_places - 1), rng.uniform(0.2, 3, 120)
    targets = np.sin(6 * places[:, None]) * [0, 0.3, 3] + rng.normal(size=(120, 3))
    design = regression._spline(places)
    theirs = RidgeCV(regression._PENALTIES, alpha_per_target=True).fit(design, targets, weights)
    intercepts, slopes = regression._ridge(design, targets, weights)
    assert intercepts == pytest.approx(theirs.intercept_, abs=1e-9)
    assert slopes == pytest.approx(theirs.coef_.T, abs=1e-9)


def test_two_readers_find_every_cell_of_the_workbook(monkeypatch):
    monkeypatch.setattr(workbook, "_ROWS_AT_ONCE", 2)
    texts = [" <a> & 'b' ", "line\nbreak\r\x01", "_x0041_", "007", "Zoë"]
    numbers = [1e-300, np.nan, -2.5, np.inf, 0.1 + 0.2]
    table = pd.DataFrame({"task": texts, "value": numbers, "n": range(5), "kept": True})
    content = workbook.table_files({"norms": table.assign(recommended=False)}, [])["norms.xlsx"]
    read = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheet = read.get_sheet_by_name("Norms", load_merged_cells=False)
    assert [row[0] for row in sheet.to_python()] == ["task", *texts]
    # In this mode, openpyxl believes what a sheet says of its own size.
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True)
    _, values, counts, kept, _ = zip(*list(book["Norms"].values)[1:], strict=True)
    assert values == (1e-300, None, -2.5, None, 0.3)
    assert counts == (0, 1, 2, 3, 4)
    assert all(each is True for each in kept)
    assert len(list(book["Recommended"].values)) == 1


def test_a_menu_of_the_report_is_labelled_in_words():
    table = table_of(4, 1, 1).assign(task_form=["a", "b"] * 2)
    assert "<label>Task form <select" in norms_report(build_norms(table))
