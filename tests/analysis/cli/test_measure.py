import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from speechnorms.analysis.cli.measure import command
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.features import measure_corpus, voice
from speechnorms.analysis.features.catalogue import ACOUSTIC_GROUPS, CATALOGUE, GROUPS
from speechnorms.analysis.files.atomic import sha256_of
from speechnorms.analysis.language.options import LanguageOptions
from speechnorms.collector.cli import main
from tests.signals import phrases, vowel, write_audio


@pytest.fixture
def corpus(tmp_path):
    write_audio(tmp_path / "a.m4a", [vowel(1.5, f0_hz=210, rate_hz=44_100)] * 2, 44_100)
    write_audio(tmp_path / "b.flac", phrases([0.5, 0.8]))
    (tmp_path / "broken.wav").write_text("not audio")
    (tmp_path / "manifest.csv").write_text(
        "path,speaker,task,hnr_db,manifest_hnr_db,simulated\n"
        "a.m4a,007,max_phonation,1,5,false\n"
        "broken.wav,008,rainbow,2,6,false\n"
        "b.flac,008,rainbow,3,7,true\n"
        "b.flac,008,smr,,,false\n"
        "gone.wav,009,smr,4,8,false\n"
    )
    return tmp_path


def test_the_command_writes_a_row_for_each_recording_and_says_what_made_it(corpus):
    out = corpus / "features.csv"
    result = CliRunner().invoke(
        command, [str(corpus), "-o", str(out), "--groups", ",".join(ACOUSTIC_GROUPS)]
    )
    assert "Measured 3 of 5" in result.output
    assert "gone.wav: the file does not exist" in result.output
    assert "max_phonation_time_s: the vowel is still sounding" in result.output
    assert "not measured on" not in result.output

    table = pd.read_csv(out, dtype={"speaker": str})
    assert table["speaker"].tolist() == ["007", "008", "008", "008", "009"]
    assert table["f0_mean_hz"][0] == pytest.approx(210, rel=0.005)
    assert table["pause_count"][2] == 2
    assert table["missing"][1].startswith("all: not readable")

    dictionary = pd.read_csv(corpus / "features.dictionary.csv")
    assert dictionary["name"].tolist() == [*table.columns[7:], *table.columns[:7]]
    provenance = json.loads((corpus / "features.provenance.json").read_text())
    assert provenance["simulated"] is True
    assert provenance["inputs"]["b.flac"] == sha256_of(corpus / "b.flac")


@pytest.mark.parametrize(("words", "exit_code"), [("", 1), ("The rainbow is", 0)])
def test_the_command_fails_only_if_nothing_could_be_read(corpus, words, exit_code):
    (corpus / "manifest.csv").write_text(
        "path,speaker,task,transcript\n"
        f"broken.wav,1,smr,\ngone.wav,2,smr,\nlost.wav,3,rainbow,{words}\n"
    )
    arguments = ["measure", str(corpus), "-o", str(corpus / "f.csv"), "--jobs", "1"]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == exit_code
    assert ("2 of 3: the file does not exist" in result.output) == bool(exit_code)
    assert "not readable" in result.output


def test_a_silent_recording_was_read(corpus):
    write_audio(corpus / "quiet.wav", np.zeros(16_000))
    (corpus / "manifest.csv").write_text("path,speaker,task\nquiet.wav,1,smr\n")
    result = CliRunner().invoke(command, [str(corpus), "-o", str(corpus / "f.csv")])
    assert (result.exit_code, result.output[:15]) == (0, "Measured 0 of 1")


def test_a_value_is_missing_exactly_when_a_reason_names_it(corpus):
    table = measure_corpus(corpus, groups=ACOUSTIC_GROUPS)
    for _, row in table.iterrows():
        named = {n for part in row["missing"].split(" | ") for n in part.split(":")[0].split(", ")}
        for feature in (CATALOGUE[name] for name in table if name in CATALOGUE):
            explained = bool(named & {"all", feature.group, feature.name})
            assert pd.isna(row[feature.name]) == explained


def test_colliding_columns_are_kept(corpus):
    row = measure_corpus(corpus, groups=["voice"]).iloc[0]
    assert (row["manifest_manifest_hnr_db"], row["manifest_hnr_db"]) == (1, 5)


def test_two_jobs_give_the_same_table_as_one(corpus):
    one, two = (measure_corpus(corpus, groups=ACOUSTIC_GROUPS, jobs=jobs) for jobs in (1, 2))
    pd.testing.assert_frame_equal(one, two)


def test_groups_choose_the_columns(corpus):
    columns = list(measure_corpus(corpus, groups=" Timing,"))
    assert columns[7:-3] == [feature.name for feature in GROUPS["timing"].features]


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda corpus: measure_corpus(corpus, groups=["vioce"]), "no group 'vioce'"),
        (lambda corpus: measure_corpus(corpus, segmenter="CLAC"), "no segmenter 'CLAC'"),
        (lambda corpus: measure_corpus(corpus, jobs=-1), "`jobs` is -1"),
        (lambda _: measure_corpus([]), "this is a list"),
        (lambda _: LanguageOptions(embedding_per="text"), "no embedding_per 'text'"),
        (lambda _: voice.voice_features(np.zeros(9), kind="vowels"), "no kind 'vowels'"),
        (lambda _: voice.voice_features(np.zeros((9, 2)), kind="vowel"), r"\(9, 2\)"),
        (lambda _: voice.voice_features(np.zeros(9, np.int16), kind="vowel"), "int16"),
    ],
)
def test_a_slip_in_python_is_named(tmp_path, slip, message):
    (tmp_path / "manifest.csv").write_text("path,speaker,task\na.wav,1,smr\n")
    with pytest.raises(SpeechnormsError, match=message):
        slip(tmp_path)


def test_only_an_earlier_feature_table_is_overwritten(corpus):
    (corpus / "notes.csv").write_text("speaker,note\n007,hoarse\n")
    for name in ("manifest.csv", "notes.csv", "b.flac"):
        before = (corpus / name).read_bytes()
        with pytest.raises(SpeechnormsError):
            measure_corpus(corpus, corpus / name)
        assert (corpus / name).read_bytes() == before
    measure_corpus(corpus, corpus / "features.csv", groups=["timing"])
    measure_corpus(corpus, corpus / "features.csv", groups=["voice"])
    assert "f0_mean_hz" in pd.read_csv(corpus / "features.csv")


@pytest.mark.parametrize("suffix", ["dictionary.csv", "worst_repetitions.csv", "provenance.json"])
def test_a_users_file_beside_the_table_is_refused_before_the_work(corpus, suffix):
    (corpus / "manifest.csv").write_text("path,speaker,task\nb.flac,1,repeat_5_times_artillery\n")
    (mine := corpus / f"f.{suffix}").write_text("[1]")
    with pytest.raises(SpeechnormsError, match=suffix):
        measure_corpus(corpus, corpus / "f.csv")
    assert list(corpus.glob("f.*")) == [mine]
    assert mine.read_text() == "[1]"


def test_worst_repetitions_go_with_their_group_unless_they_are_the_users(corpus):
    (corpus / "manifest.csv").write_text("path,speaker,task\nb.flac,1,repeat_5_times_artillery\n")
    worst = corpus / "f.worst_repetitions.csv"
    measure_corpus(corpus, corpus / "f.csv", groups=["repetition"])
    assert worst.exists()
    measure_corpus(corpus, corpus / "f.csv", groups=["timing"])
    assert not worst.exists()
    worst.write_text("mine")
    measure_corpus(corpus, corpus / "f.csv", groups=["timing"])
    assert worst.read_text() == "mine"


def test_the_summary_is_quiet_about_content_units_that_nobody_gave(corpus):
    (corpus / "manifest.csv").write_text(
        "speaker,task,kind,transcript\n1,talk,spontaneous,We went down to the sea. It was cold.\n"
    )
    arguments = [str(corpus), "-o", str(corpus / "f.csv"), "--groups", "lexical"]
    assert "content_unit" not in CliRunner().invoke(command, arguments).output
    assert "no list of content_units" in pd.read_csv(corpus / "f.csv")["missing"][0]
