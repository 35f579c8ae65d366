import hashlib
import math
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pandas as pd
import pytest
from click.testing import CliRunner

from speechnorms.analysis.cli.transcribe import command
from speechnorms.analysis.errors import SpeechnormsError, TableError
from speechnorms.analysis.features import measure_corpus
from speechnorms.analysis.features.catalogue import GROUPS
from speechnorms.analysis.jobs import executor
from speechnorms.analysis.jobs.cache import EXPORTED
from speechnorms.analysis.jobs.installation import TRANSCRIBING
from speechnorms.analysis.language.options import LanguageOptions
from speechnorms.analysis.norms import build_norms
from speechnorms.analysis.norms.outputs import write_norms
from speechnorms.analysis.norms.scoring.matching import NormsMismatchError
from speechnorms.analysis.norms.scoring.score import score
from speechnorms.analysis.tables import read_table, write_table
from speechnorms.analysis.transcribe import models
from speechnorms.analysis.transcribe.transcript import CLAC
from speechnorms.analysis.transcripts import transcribe_corpus
from tests.analysis.checks.spoken import said
from tests.analysis.corpora import upload
from tests.signals import vowel, write_audio

TINY = "openai/whisper-tiny"
HEADER = "path,speaker,task,transcript\n"


def lexical(corpus, out=None, **options):
    return measure_corpus(
        corpus, out, **{"groups": ["lexical"], "jobs": 1, "model": TINY} | options
    )


def absent(_):
    raise SpeechnormsError("install it")


@pytest.fixture
def no_recogniser(monkeypatch):
    monkeypatch.setattr(models, "prepare", lambda model: pytest.fail("transcribed again"))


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
    other = {"segmenter": "clac", "language_options": LanguageOptions(keep_fillers=True)}
    assert lexical(home / "corpus", home / "f.csv", **other)["transcript_source"][0] == TINY
    assert (home / "f.words.csv").read_text().count("garden") == 1
    (home / "corpus/a.txt").write_text("one two two two two")
    for corpus in ("corpus", "t.csv"):
        row = lexical(home / corpus, home / "f.csv", **other).iloc[0]
        assert (row["transcript_source"], row["type_token_ratio"]) == ("text file", 2 / 5)


def test_transcripts_are_found_in_the_current_folder_and_then_kept(home, monkeypatch):
    monkeypatch.chdir(home)
    (home / "broken.saved.sqlite").write_text("not a database")
    for _ in range(2):
        assert "garden" in transcribe_corpus("corpus", "new/u.csv", model=TINY)["transcript"][0]
        (home / "t.saved.sqlite").unlink(missing_ok=True)


@pytest.mark.parametrize(("name", "is_kept"), [("t.saved.sqlite", True), (EXPORTED, False)])
def test_a_named_cache_is_read_and_only_an_exports_is_not_copied(home, monkeypatch, name, is_kept):
    monkeypatch.setattr(executor, "in_workers", lambda f, jobs, _: ((k, f(j)) for k, j in jobs))
    cache, out = (home / "t.saved.sqlite").rename(home / name), home / "new/f.csv"
    table = lexical(home / "corpus", out, transcript_caches=[home / "absent", cache])
    assert "garden" in table["transcript"][0]
    assert (b"garden" in out.with_suffix(".saved.sqlite").read_bytes()) == is_kept


@pytest.mark.parametrize("changed", ["audio", "language", "model", "code"])
def test_a_transcript_is_made_again_if_what_decides_it_changes(home, monkeypatch, changed):
    if changed == "audio":
        shutil.copy(home / "corpus/b.wav", home / "corpus/a.wav")
    if changed == "language":
        (home / "corpus/manifest.csv").write_text("path,speaker,task,language\na.wav,1,picnic,de\n")
    if changed == "code":
        monkeypatch.setitem(vars(TRANSCRIBING), "identity", "mended")
    with pytest.raises(pytest.fail.Exception, match="transcribed again"):
        transcribe_corpus(
            home / "corpus", home / "t.csv", model="x" if changed == "model" else TINY
        )


def test_a_transcript_that_the_first_release_cached_is_reused(home, monkeypatch):
    """After a change to the words that Whisper gives, and so to the revision, delete this test."""
    monkeypatch.setitem(vars(TRANSCRIBING), "versions", {"faster-whisper": "1.2.1"})
    monkeypatch.delitem(vars(TRANSCRIBING), "identity")
    audio = hashlib.sha256((home / "corpus/a.wav").read_bytes()).hexdigest()
    with closing(sqlite3.connect(home / "t.saved.sqlite")) as cache, cache:
        row = (audio, "words 4550973fce8b70f5 en", '["Kept.", [["Kept.", 0.5, 0.9]]]')
        cache.execute("INSERT OR REPLACE INTO answers VALUES (?, ?, ?)", row)
    assert (
        transcribe_corpus(home / "corpus", home / "t.csv", model=TINY)["transcript"][0] == "Kept."
    )


@pytest.mark.parametrize("written", ["stereo.wav", "call.webm"])
def test_the_first_release_may_have_misread_a_file_that_is_not_plain(home, written):
    samples = [vowel(1)] * (2 if written == "stereo.wav" else 1)
    write_audio(home / written, samples).replace(home / "corpus/a.wav")
    audio = hashlib.sha256((home / "corpus/a.wav").read_bytes()).hexdigest()
    with closing(sqlite3.connect(home / "t.saved.sqlite")) as cache, cache:
        copied = "INSERT INTO answers SELECT ?, question, ? FROM answers LIMIT 1"
        cache.execute(copied, (audio, '["Old.", []]'))
    with pytest.raises(pytest.fail.Exception, match="transcribed again"):
        transcribe_corpus(home / "corpus", home / "t.csv", model=TINY)


def test_measuring_the_corpus_in_place_of_its_corrections_says_so(home, monkeypatch, caplog):
    write_table(read_table(home / "t.csv").assign(transcript=["mine", "hello"]), home / "t.csv")
    monkeypatch.setitem(GROUPS, "syntax", replace(GROUPS["syntax"], prepare=absent))
    lexical(home / "corpus", home / "f.csv", groups=["syntax"])
    assert "t.csv has corrected transcripts (1)" in caplog.text


def test_a_misspelt_model_stops_transcribing_and_writes_nothing(transcribed, tmp_path):
    with pytest.raises(SpeechnormsError, match="could not be loaded"):
        transcribe_corpus(transcribed / "corpus", tmp_path / "new/t.csv", model="not a name")
    assert not list(tmp_path.iterdir())


def test_an_unplugged_drive_costs_no_transcript(home):
    (home / "corpus/a.wav").rename(home / "away.wav")
    transcribe_corpus(home / "corpus", home / "t.csv", model=TINY)
    (home / "away.wav").rename(home / "corpus/a.wav")
    assert (
        "garden" in transcribe_corpus(home / "corpus", home / "t.csv", model=TINY)["transcript"][0]
    )


def test_clacs_transcripts_are_a_recognisers_and_yield_to_a_named_model(home):
    (home / "clac/picnic").mkdir(parents=True)
    pd.DataFrame({"speakerID": ["spk1"]}).to_excel(home / "clac/metadata.xlsx")
    shutil.copy(home / "corpus/a.wav", home / "clac/picnic/spk1.wav")
    (home / "clac/picnic/spk1_transcript.txt").write_text("the children play")
    for model, source in ((None, CLAC), (CLAC, CLAC), (TINY, TINY)):
        first = transcribe_corpus(home / "clac", home / "c.csv", model=model)
        for table in (first, transcribe_corpus(home / "c.csv")):
            assert table["transcript_source"][0] == source


def test_line_breaks_reach_the_measures(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"the dog  ran\r\n\r\nit fell\r\n")
    (tmp_path / "manifest.csv").write_text(f'{HEADER}a.txt,1,picnic,\n,2,picnic,"a\nb"\n')
    transcribe_corpus(tmp_path, tmp_path / "t.csv")
    again = transcribe_corpus(tmp_path, tmp_path / "t.csv")
    assert again["transcript"].tolist() == ["the dog ran\nit fell", "a\nb"]
    assert again["transcript_source"].tolist() == ["text file", "manifest"]


@pytest.mark.parametrize("other_rows", ["", "gone.wav,3,picnic,\n"])
def test_a_withdrawn_speakers_words_leave_every_file(home, other_rows):
    assert b"garden" in (home / "t.saved.sqlite").read_bytes()
    (home / "corpus/manifest.csv").write_text(f"{HEADER}b.wav,2,picnic,hello\n{other_rows}")
    transcribe_corpus(home / "corpus", home / "t.csv", model=TINY)
    assert not any(b"garden" in file.read_bytes() for file in home.glob("t.*"))


def test_a_corpus_in_s3_gives_a_manifest_that_points_back_to_it(home, bucket):
    (home / "corpus/a_transcript.txt").write_text("one two")
    transcribe_corpus(upload(home / "corpus", bucket), home / "s3.csv")
    row = lexical(home / "s3.csv").iloc[0]
    assert (row["path"], row["transcript"]) == (f"{bucket}/a.wav", "one two")
    assert row["words_per_minute"] > 0


def test_a_take_removed_from_s3_is_erased_though_its_speakers_vowel_is_never_read(home, bucket):
    assert b"garden" in (home / "t.saved.sqlite").read_bytes()
    (home / "corpus/manifest.csv").write_text(f"{HEADER}b.wav,1,max_phonation,\n")
    transcribe_corpus(upload(home / "corpus", bucket), home / "t.csv", model=TINY)
    assert not any(b"garden" in file.read_bytes() for file in home.glob("t.*"))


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
    monkeypatch.setitem(GROUPS, "syntax", replace(GROUPS["syntax"], prepare=absent))
    monkeypatch.setattr(models, "prepare", absent)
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
    with pytest.raises(NormsMismatchError, match="keep_fillers"):
        score(lexical(home / "new.csv"), home / "norms")
    with pytest.raises(NormsMismatchError, match="with the norms' `model`"):
        score(table.assign(transcript_source="openai/whisper-small"), home / "norms")

    # CLAC's recogniser cannot be had, so any other words are scored, but not their fillers.
    from_clac = table.assign(transcript_source=CLAC)
    write_norms(
        build_norms(from_clac, features=["type_token_ratio", "filler_count"]), home / "clac"
    )
    for source in ("manifest", TINY):
        scores = score(table[:1].assign(transcript_source=source), home / "clac")
        assert scores.features["value"].isna().tolist() == [False, True]


def test_labels_and_times_in_a_cell_outlast_transcribing(tmp_path, no_recogniser):
    cell = "Ann  0:00\nGo on.\n\nBo  0:02\nThe boy flies a kite."
    rows = f'Bo,picnic,"{cell}"\n7,picnic,"{cell}"\n8,picnic,a.docx\n'
    (tmp_path / "manifest.csv").write_text("speaker,task,transcript\n" + rows)
    assert transcribe_corpus(tmp_path, tmp_path / "t.csv")["transcript"][1] == cell
    for corpus in (tmp_path, tmp_path / "t.csv"):
        table = lexical(corpus)
        assert table["word_count"].tolist() == pytest.approx([5, math.nan, math.nan], nan_ok=True)
        assert "the speakers Ann, Bo" in table["missing"][1]
        assert "save it as a .txt file" in table["missing"][2]


def test_words_copied_from_a_file_yield_to_its_second_speaker(tmp_path, no_recogniser):
    (tmp_path / "a.txt").write_text("The boy flies a kite.")
    (tmp_path / "manifest.csv").write_text("speaker,task,transcript\n1,picnic,a.txt\n")
    transcribe_corpus(tmp_path, tmp_path / "t.csv")
    (tmp_path / "a.txt").write_text("Ann: The boy\nBo: flies a kite.")
    assert "the speakers Ann, Bo" in lexical(tmp_path / "t.csv")["missing"][0]


@pytest.mark.parametrize(
    ("label", "text"),
    [
        ("Zoë", "Examiner: Tell me.\nZoe\u0308: A cafe\u0301."),
        ("Zoe\u0308", "Examiner: Tell me.\nZoë: A café."),
        ("", "@Begin\r*INV:\ttell me .\r*PAR:\tA café .\r@End"),
    ],
)
def test_a_macs_accents_and_line_ends_hide_no_speaker(tmp_path, label, text):
    (tmp_path / "a.txt").write_bytes(text.encode())
    row = {"speaker": "1", "task": "picnic", "transcript": "a.txt", "chat_speaker": label}
    write_table(pd.DataFrame([row]), tmp_path / "manifest.csv")
    assert transcribe_corpus(tmp_path, jobs=1)["transcript"].tolist() == ["A café."]
