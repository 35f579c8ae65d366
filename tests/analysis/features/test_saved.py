import sqlite3
import subprocess
from contextlib import closing

import pandas as pd
import pytest

from speechnorms.analysis.features import measure_corpus
from tests.collector.helpers import COMMAND, eventually
from tests.signals import vowel, write_audio


def write_corpus(folder, f0s_hz, kind="vowel"):
    for number, f0_hz in enumerate(f0s_hz):
        write_audio(folder / f"{number}.wav", vowel(1.5, f0_hz=f0_hz))
    rows = "".join(f"{number}.wav,s{number},ah,{kind}\n" for number in range(len(f0s_hz)))
    (folder / "manifest.csv").write_text("path,speaker,task,kind\n" + rows)


def measured(folder, **options):
    return measure_corpus(folder, folder / "f.csv", **{"groups": ["voice"], "jobs": 1} | options)


def n_saved(folder):
    with closing(sqlite3.connect(folder / "f.saved.sqlite")) as database:
        if not database.execute("SELECT * FROM sqlite_master").fetchall():
            return 0
        return database.execute("SELECT count(DISTINCT audio) FROM answers").fetchone()[0]


def test_only_new_and_changed_takes_are_measured(tmp_path):
    write_corpus(tmp_path, [120, 150, 180])
    first = measured(tmp_path)
    pd.testing.assert_frame_equal(again := measured(tmp_path), first)
    assert (first.attrs["n_reused"], again.attrs["n_reused"]) == (0, 3)
    write_corpus(tmp_path, [120, 240, 180, 210])
    grown = measured(tmp_path)
    assert grown.attrs["n_reused"] == 2
    assert grown["f0_mean_hz"].tolist() == pytest.approx([120, 240, 180, 210], rel=0.005)
    assert n_saved(tmp_path) == 4  # the replaced take is forgotten


def test_other_settings_reuse_nothing(tmp_path):
    write_corpus(tmp_path, [120])
    measured(tmp_path)
    assert measured(tmp_path, segmenter="clac").attrs["n_reused"] == 0
    write_corpus(tmp_path, [120], kind="reading")
    assert measured(tmp_path).attrs["n_reused"] == 0


def test_a_killed_run_resumes(tmp_path):
    f0s_hz = list(range(100, 250, 2))
    write_corpus(tmp_path, f0s_hz)
    command = [COMMAND, "measure", tmp_path, "-o", tmp_path / "f.csv", "--groups", "voice"]
    with subprocess.Popen([*command, "--jobs", "1"]) as process:
        eventually(lambda: n_saved(tmp_path))
        process.kill()
    n_before = n_saved(tmp_path)
    table = measured(tmp_path)
    assert 0 < table.attrs["n_reused"] == n_before < len(f0s_hz)
    assert table["f0_mean_hz"].tolist() == pytest.approx(f0s_hz, rel=0.005)
