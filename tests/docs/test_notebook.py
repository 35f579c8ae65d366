"""`import speechnorms as sn`, as someone in a notebook uses it."""

import doctest
import re
import shutil
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest

import speechnorms as sn
from tests.cohorts import cohort
from tests.docs.pages import PAGES
from tests.docs.test_analysis_examples import walked  # noqa: F401

OF_THE_ANALYSIS = [
    name
    for name in dir(sn)
    if getattr(getattr(sn, name), "__module__", "").startswith("speechnorms.analysis")
]


def test_the_import_loads_nothing_and_offers_every_documented_name():
    code = "import sys, speechnorms as sn; print(*sys.modules); print(*dir(sn))"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    modules, offered = map(str.split, printed.splitlines())
    assert not {"numpy", "pandas", "flask", "speechnorms.analysis"} & set(modules)
    text = "\n".join(PAGES.values())
    imports = re.findall(r"^from (speechnorms\S*) import ([\w, ]+)$", text, re.MULTILINE)
    imports += re.findall(r"\| `(speechnorms\.\S+)` \| (.*) \|", text)
    documented = {(m, name) for m, names in imports for name in re.findall(r"\w+", names)}
    # These serve only those who add a kind of task.
    documented = {(m, name) for m, name in documented if not m.endswith(("kinds", "verdict"))}
    assert len(documented) > 50
    for module, name in documented:
        assert name in offered
        assert getattr(sn, name) is getattr(import_module(module), name)


def test_a_module_that_is_offered_can_be_the_first_name_used():
    subprocess.run([sys.executable, "-c", "from speechnorms import tables, lexical"], check=True)


def test_each_docstring_s_example_runs(walked, reader, whisper):  # noqa: F811
    shutil.copytree(walked, ".", dirs_exist_ok=True)
    cohort().to_csv("study.csv", index=False)
    cohort(seed=1).to_csv("new_speakers.csv", index=False)
    with open("corpus/manifest.csv", "a", encoding="utf-8") as manifest:  # noqa: PTH123
        manifest.write("talk.wav,1,word,repetition,\n")
    lacking, runner = [], doctest.DocTestRunner()
    for name in OF_THE_ANALYSIS:
        if name.startswith("Additive") and not find_spec("torch"):
            continue
        text = getattr(sn, name).__doc__
        test = doctest.DocTestParser().get_doctest(text, {"sn": sn, "np": np}, name, None, 0)
        lacking += [] if test.examples or name[0].isupper() else [name]
        for example in test.examples:
            if not example.want:  # What is not shown is not compared.
                example.want, example.options[doctest.ELLIPSIS] = "...", True
        runner.run(test)
    assert (lacking, runner.failures) == ([], 0)
    assert runner.tries > len(OF_THE_ANALYSIS)


def test_each_step_takes_what_the_one_before_returned(walked, reader):  # noqa: F811
    sheet = pd.read_excel(walked / "speakers.xlsx", engine="calamine").rename(
        columns={"Age": "Alter"}
    )
    sheet = sheet.assign(arm=np.where(sheet.pop("Group") == "control", 0, 1), Sex=2)
    declared = {"controls": ("arm", 0), "roles": {"Alter": "age"}, "sexes": {2: "female"}}
    made = sn.make_manifest(walked / "recordings", sheet, id_column="ID", kind="vowel", **declared)
    features = sn.measure_corpus(sn.transcribe_corpus(made), groups="voice", jobs=1)
    assert (features["age"].mean(), set(features["sex"])) == (67, {"female"})

    norms = sn.build_norms(features[features["age"] > 60], features="f0_mean_hz")
    assert norms.n_speakers == 40
    scores = sn.score(made.rows.query("speaker == 'P01'"), norms)
    assert scores.features[["age", "position"]].to_numpy().tolist() == [[67, "below"]]
    found = sn.classify(features, "arm", features="f0_mean_hz", folds=2)
    predicted = sn.predict(features, found)
    assert predicted.predictions["predicted"].tolist() == ["0"] * 40 + ["1"] * 10

    figures = {made: "50 of 50", norms: "Speakers: 40", scores: "1 of 1", predicted: "P10"}
    for result, figure in figures.items():
        assert figure in result._repr_html_()
        assert len(repr(result)) < 200


def test_norms_in_memory_are_those_of_their_folder(tmp_path):
    norms, table = sn.build_norms(cohort(130, seed=1, patients=0), by=[]), cohort(60, shift=3)
    found = sn.classify(table, "group", norms=norms, folds=2)
    assert found.metrics["auc"] > 0.9
    sn.write_norms(norms, tmp_path)
    assert len(sn.predict(table, found, norms=tmp_path).predictions) == 60
    with pytest.raises(sn.SpeechnormsError, match="made from takes of this table"):
        sn.classify(table, "group", norms=sn.build_norms(table))
