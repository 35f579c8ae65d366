"""The tutorials are typed from the top, and print what they say that they print."""

import re
import runpy
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import pandas as pd
import pytest

from speechnorms.collector.rehearsal.voices import Voice
from speechnorms.collector.study import load_study
from tests.docs.pages import FENCED, PAGES, ROOT, examples
from tests.docs.reader import Reader

STUDY = Path("my-study")
RUN_A_STUDY = "docs/tutorials/run-a-study.md"
MAKE_NORMS = "docs/tutorials/make-norms.md"
SCORE_A_PATIENT = "docs/tutorials/score-a-patient.md"


def follow(page, reader):
    """Type each command, and find each line that is shown of its output. `…` is any text."""
    for language, code in FENCED.findall(PAGES[page]):
        if code.startswith("python "):
            with redirect_stdout(StringIO()) as printed:
                runpy.run_path(str((ROOT / page).with_name(code.split()[1])), run_name="__main__")
            output = printed.getvalue()
        elif language == "sh":
            output = reader.type(code.strip())
        elif language == "text":
            for line in code.replace("8000", "…").splitlines():
                pattern = ".*".join(map(re.escape, line.split("…")))
                assert re.search(f"{pattern}$", output, re.MULTILINE), f"{line}\n{output}"


def add_the_task():
    with (STUDY / "study.toml").open("a", encoding="utf-8") as file:
        file.writelines(examples(RUN_A_STUDY, "toml"))
    return load_study(STUDY)


def make_norms_and_score():
    with Reader() as reader:
        follow(MAKE_NORMS, reader)
        follow(SCORE_A_PATIENT, reader)


def test_running_a_study(reader, whisper):
    reader.after = {"init": add_the_task}
    follow(RUN_A_STUDY, reader)
    tasks = pd.read_csv("corpus/manifest.csv")["task"].value_counts()
    assert (tasks["counting"], tasks.sum()) == (2, 10)


def test_making_norms_and_following_a_patient_up(reader):
    make_norms_and_score()
    first = pd.read_csv("P17/scores.csv").set_index("feature")
    women_hz = [Voice.random(seed).f0_hz for seed in range(2, 81, 2)]
    limits_hz = list(first.loc["f0_mean_hz", ["lower", "upper"]])
    assert limits_hz == pytest.approx([min(women_hz), max(women_hz)], abs=2)
    assert limits_hz == pytest.approx([147, 250], abs=1)  # The tutorial quotes these.
    named = ["jitter_local_pct", "shimmer_local_pct", "hnr_db", "f0_mean_hz"]
    assert list(first.loc[named, "position"]) == ["above", "above", "below", "within"]
    change = pd.read_csv("P17-follow-up/change.csv").set_index("feature").loc[named]
    assert list(change["changed"]) == [True, True, True, False]
    assert set(change["days"]) == {90}
