import math
import shutil

import pytest
from click.testing import CliRunner

from speechnorms.analysis.cli.transcribe import command
from speechnorms.analysis.errors import SpeechnormsError, TableError
from speechnorms.analysis.features import measure_corpus
from speechnorms.analysis.language import syntax
from speechnorms.analysis.language.options import LanguageOptions
from speechnorms.analysis.norms import build_norms
from speechnorms.analysis.norms.folder import write_norms
from speechnorms.analysis.norms.scoring.matching import WrongNorms
from speechnorms.analysis.norms.scoring.score import score
from speechnorms.analysis.tables import read_table, write_table
from speechnorms.analysis.transcribe import whole
from speechnorms.analysis.transcripts import transcribe_corpus
from tests.analysis.checks.spoken import said
from tests.analysis.corpora import upload
from tests.signals import write_audio

TINY = "openai/whisper-tiny"
HEADER = "path,speaker,task,transcript\n"


def lexical(corpus, out=None, **options):
    return measure_corpus(
        corpus, out, **{"groups": ["lexical"], "jobs": 1, "model": TINY} | options
    )


@pytest.fixture
def no_recogniser(monkeypatch):
    monkeypatch.setattr(whole, "prepare", lambda model: pytest.fail("transcribed again"))


@pytest.fixture(scope="module")
def transcribed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spoken")
    (folder / "corpus").mkdir()
    write_audio(folder / "corpus/a.wav", said("The children are playing in the garden today."))
    write_audio(folder / "corpus/b.wav", said("Good morning to you."))
    (folder / "corpus/manifest.csv").write_text(f"{HEADER}a.wav,1,picnic,\nb.wav,2,picnic,hello\n")
    arguments = [str(folder / "corpus"), "-o", str(folder / "t.csv"), "--model", TINY]
    assert "2 of 2 takes" in CliRunner().invoke(command, arguments).output
    return folder


@pytest.fixture
def home(transcribed, tmp_path, no_recogniser):
    return shutil.copytree(transcribed, tmp_path / "home")


def test_the_output_is_a_manifest_with_word_times_beside_it(home):
    row = lexical(home / "t.csv").iloc[0]
    assert "garden" in row["transcript"]
    assert row["transcript_source"] == TINY
    assert row["words_per_minute"] > 60
    assert " ".join(read_table(home / "t.words.csv")["word"]) == row["transcript"]


@pytest.mark.parametrize("text", ["=one two two", ""])
def test_a_correction_says_so_and_outlasts_other_runs(home, text):
    table = read_table(home / "t.csv")
    write_table(table.assign(transcript=[text, "hello"], checked_by="me"), home / "t.csv")
    assert lexical(home / "t.csv")["transcript_source"].tolist() == ["corrected", "manifest"]
    for _ in range(2):
        again = transcribe_corpus(home / "corpus", home / "t.csv", model="another").iloc[0]
        assert again[["transcript", "checked_by"]].tolist() == [text, "me"]
    (home / "corpus/manifest.csv").write_text(f"{HEADER}b.wav,2,picnic,hello\n")
    with pytest.raises(TableError, match=r"row 2.*corrected"):
        transcribe_corpus(home / "corpus", home / "t.csv")


def test_other_settings_do_not_transcribe_again_and_a_supplied_text_wins(home):
    shutil.copy(home / "t.saved.sqlite", home / "f.saved.sqlite")
    other = {"segmenter": "clac", "language_options": LanguageOptions(keep_fillers=True)}
    assert lexical(home / "corpus", home / "f.csv", **other)["transcript_source"][0] == TINY
    assert (home / "f.words.csv").exists()
    (home / "corpus/a.txt").write_text("one two two two two")
    for corpus in ("corpus", "t.csv"):
        row = lexical(home / corpus, home / "f.csv", **other).iloc[0]
        assert (row["transcript_source"], row["type_token_ratio"]) == ("text file", 2 / 5)


def test_a_withdrawn_speakers_words_leave_every_file(home):
    assert b"garden" in (home / "t.saved.sqlite").read_bytes()
    (home / "corpus/manifest.csv").write_text(f"{HEADER}b.wav,2,picnic,hello\n")
    transcribe_corpus(home / "corpus", home / "t.csv", model=TINY)
    assert not any(b"garden" in file.read_bytes() for file in home.glob("t.*"))


def test_a_corpus_in_s3_gives_a_manifest_that_points_back_to_it(home, bucket):
    (home / "corpus/a_transcript.txt").write_text("one two")
    transcribe_corpus(upload(home / "corpus", bucket), home / "s3.csv")
    row = lexical(home / "s3.csv").iloc[0]
    assert (row["path"], row["transcript"]) == (f"{bucket}/a.wav", "one two")
    assert row["words_per_minute"] > 0


def test_transcripts_need_no_audio(tmp_path, no_recogniser):
    (tmp_path / "a.txt").write_text("café " * 5, encoding="utf-16")
    (tmp_path / "b.cha").write_text(
        "@Begin\n*INV:\tgo .\n*PAR:\tyes [/] yes yes yes yes yes .\n@End\n"
    )
    rows = "a.txt,1,picnic,\n,2,picnic,b.cha\n,3,picnic,a b c d e\ngone.txt,4,picnic,\n"
    (tmp_path / "manifest.csv").write_text(HEADER + rows)
    table = lexical(tmp_path, groups=["timing", "lexical"])
    assert table["type_token_ratio"][:3].tolist() == pytest.approx([1 / 5, 1 / 6, 5 / 5])
    assert table["transcript_source"].tolist() == ["text file", "chat", "manifest", ""]
    assert "timing: there is no recording" in table["missing"][0]
    assert "gone.txt does not exist" in table["missing"][3]


def test_what_is_not_to_be_had_is_said_once_and_not_saved(tmp_path, monkeypatch, caplog):
    def absent(_):
        raise SpeechnormsError("install it")

    monkeypatch.setattr(syntax, "prepare", absent)
    monkeypatch.setattr(whole, "prepare", absent)
    write_audio(tmp_path / "a.wav", said("Good morning to you."))
    (tmp_path / "manifest.csv").write_text(f"{HEADER},1,picnic,a b\n,2,picnic,c\na.wav,3,picnic,\n")
    table = lexical(tmp_path, tmp_path / "f.csv", groups=["timing", "lexical", "syntax"])
    assert caplog.text.count("install it") == 2
    assert table["missing"].str.contains("syntax: install it").all()
    assert table["word_count"][0] == 2
    assert table["speech_duration_s"][2] > 0
    assert b"install it" not in (tmp_path / "f.saved.sqlite").read_bytes()


def test_scores_are_made_as_the_norms_were_or_say_otherwise(home):
    rows = "".join(f"{n},picnic,one two one two{' three' * n}\n" for n in range(1, 46))
    (home / "texts.csv").write_text("speaker,task,transcript\n" + rows)
    table = lexical(home / "texts.csv", language_options=LanguageOptions(keep_fillers=True))
    table["transcript_source"], table["embedding_001"] = TINY, range(45)
    norms = build_norms(table[["speaker", "task", "transcript", "embedding_001", "brunet_index"]])
    assert [feature.name for feature in norms.tasks[0].features] == ["brunet_index"]
    assert "embedding_001" in " ".join(norms.notes)
    write_norms(build_norms(table, features=["type_token_ratio", "filler_count"]), home / "norms")

    (home / "new.csv").write_text("speaker,task,transcript\nx,picnic,um one one one one\n")
    scores = score(home / "new.csv", home / "norms")
    ratio, n_fillers = scores.features["value"]
    assert ratio == 2 / 5  # with the filler, as in the norms
    assert math.isnan(n_fillers)
    assert "(typed)" in " ".join(scores.notes)
    with pytest.raises(WrongNorms, match="keep_fillers"):
        score(lexical(home / "new.csv"), home / "norms")
    with pytest.raises(WrongNorms, match="--model"):
        score(table.assign(transcript_source="openai/whisper-small"), home / "norms")
