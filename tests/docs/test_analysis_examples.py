"""The analyst's pages, followed on recordings whose pitch is known."""

import os
import shutil
from contextlib import chdir
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from filelock import FileLock

from speechnorms.analysis.corpus import read_corpus
from tests import signals
from tests.docs.pages import PAGES, examples
from tests.docs.reader import Reader
from tests.docs.test_study_examples import OTHER_PAGES

WALKS = ("docs/own-recordings.md", "docs/python.md")
# These go on from the first page's manifest, and make the files that other pages start from.
AFTER_THE_MANIFEST = """\
speechnorms measure manifest.csv -o features.csv
speechnorms norms features.csv -o norms --features f0_mean_hz,jitter_local_pct,hnr_db
speechnorms score features.csv --norms norms --speaker P01 -o P01
speechnorms score new.wav --norms norms --speaker P11 --sex female --age 64 -o P11
"""
FOLLOWED = [
    page
    for page in PAGES
    if page not in (*WALKS, *OTHER_PAGES) and "/tutorials/" not in page
    if examples(page, "sh") or examples(page, "python")
]


def write_inputs(folder):
    """Forty controls at 181 to 220 Hz, ten patients far below them, and a new one among them."""
    controls = {f"C{n:02}": 180 + n for n in range(1, 41)}
    pitches_hz = controls | {f"P{n:02}": 139 + n for n in range(1, 11)}
    files = {f"recordings/{name}/vowel_a.wav": f0_hz for name, f0_hz in pitches_hz.items()}
    files |= dict.fromkeys(["new.wav", "patient.wav", "take.wav", "corpus/vowel.wav"], 200)
    for seed, (path, f0_hz) in enumerate(files.items()):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        samples = signals.vowel(2, f0_hz=f0_hz, jitter_pct=0.4, hnr_db=25, seed=seed)
        samples = np.pad(samples, 12_000)
        room = np.random.default_rng(seed).normal(0, 3e-4, len(samples))
        signals.write_audio(folder / path, samples + room)
    groups = ["control" if name in controls else "patient" for name in pitches_hz]
    sheet = pd.DataFrame({"ID": list(pitches_hz), "Sex": "F", "Age": 67, "Group": groups})
    sheet.to_excel(folder / "speakers.xlsx", index=False)
    [limits] = examples("docs/scores.md", "text")
    (folder / "limits.csv").write_text(limits)
    signals.write_audio(folder / "corpus/talk.wav", signals.phrases([0.5, 0.8]))
    (folder / "corpus/manifest.csv").write_text(
        "path,speaker,task,kind,transcript\n"
        "vowel.wav,1,vowel_a,vowel,\n"
        "talk.wav,1,talk,spontaneous,The dog saw the cat.\n"
    )


@pytest.fixture(scope="session")
def walked(tmp_path_factory):
    """The folder after the walk by command. Test processes share it."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "walked"
    with FileLock(f"{folder}.lock"):
        if not (folder / "local-controls.csv").exists():
            write_inputs(folder)
            with chdir(folder), Reader() as reader:
                reader.follow(WALKS[0])
                for line in AFTER_THE_MANIFEST.splitlines():
                    reader.type(line)
                pd.read_csv("features.csv")[10:30].to_csv("local-controls.csv", index=False)
    return folder


def pitch_scored(out):
    [row] = pd.read_csv(out / "scores.csv").query("feature == 'f0_mean_hz'").itertuples()
    assert f"Speaker {row.speaker}" in (out / "report.html").read_text(encoding="utf-8")
    # Of 40, the limits have ranks 0.025 * 41 = 1.025 and 0.975 * 41 = 39.975.
    assert (row.lower, row.upper) == pytest.approx((181.025, 219.975), abs=0.5)
    return row.speaker, row.position


def test_the_walk_by_command(walked):
    assert "hnr" in (walked / "norms/norms.tex").read_text(encoding="utf-8")
    assert pitch_scored(walked / "P01") == ("P01", "below")
    assert pitch_scored(walked / "P11") == ("P11", "within")


def test_the_walk_from_python(walked, reader):
    made = shutil.ignore_patterns("manifest*", "features.csv", "norms", "P11", "scores.csv")
    shutil.copytree(walked, ".", dirs_exist_ok=True, ignore=made)
    reader.follow(WALKS[1])
    assert pitch_scored(Path("P01")) == ("P01", "below")


def test_one_speaker_of_a_manifest_is_scored(walked, reader):
    shutil.copytree(walked, ".", dirs_exist_ok=True)
    asked = "speechnorms score manifest.csv --norms norms -o one --speaker"
    reader.type(f"{asked} P01")
    assert pitch_scored(Path("one")) == ("P01", "below")
    with pytest.raises(AssertionError, match="has no speaker 'P1'"):
        reader.type(f"{asked} P1")


@pytest.mark.parametrize("page", FOLLOWED)
def test_a_page_can_be_followed(page, walked, reader, whisper):
    if page == "docs/additive.md" and not find_spec("torch"):
        pytest.skip("needs torch")
    shutil.copytree(walked, ".", dirs_exist_ok=True)
    reader.follow(page)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page, "csv")])
def test_a_manifest_that_is_shown_reads(page, tmp_path):
    for manifest in examples(page, "csv"):
        (tmp_path / "manifest.csv").write_text(manifest)
        corpus = read_corpus(tmp_path)
        assert (corpus.rows["speaker"].iloc[0], len(corpus.entries)) == ("007", 2)
