"""A row that means part of a file gives what that part gives as a file of its own."""

import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import parselmouth
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from parselmouth.praat import call

from speechnorms.analysis.audio.recording import Native, Recording
from speechnorms.analysis.checks import check_corpus
from speechnorms.analysis.corpus import read_corpus
from speechnorms.analysis.dataset.health import pooled_columns
from speechnorms.analysis.dataset.reading import read_dataset
from speechnorms.analysis.errors import SpeechnormsError, TableError
from speechnorms.analysis.features import measure_corpus
from speechnorms.analysis.manifest import make_manifest
from speechnorms.analysis.norms import build_norms, score
from speechnorms.analysis.parts.part import WHOLE
from speechnorms.analysis.reports.textgrids import write_textgrids
from speechnorms.analysis.tables import read_table, write_table
from speechnorms.analysis.transcripts import transcribe_corpus
from speechnorms.collector.cli import main
from tests.analysis.checks.spoken import said
from tests.analysis.cli.test_drawing import labelled
from tests.analysis.corpora import upload
from tests.signals import RATE_HZ, noise, phrases, vowel, write_audio

HEADER = "path,speaker,task,kind"
MEASURES = ["speech_duration_s", "pause_count", "pause_time_s", "f0_mean_hz", "hnr_db", "snr_db"]


def held(f0_hz):
    return np.pad(vowel(2, f0_hz=f0_hz, hnr_db=25), RATE_HZ // 2) + noise(3)


def write_grid(path, intervals, *, end_s=100, tiers=("tasks",), how="Save as text file"):
    grid = parselmouth.TextGrid(0, end_s, [*tiers, "bell"], ["bell"])
    for time_s in {time_s for *span, _ in intervals for time_s in span} - {0, end_s}:
        call(grid, "Insert boundary", len(tiers), time_s)
    for start_s, _, label in intervals:
        number = call(grid, "Get interval at time", len(tiers), start_s + 0.01)
        call(grid, "Set interval text", len(tiers), number, label)
    call(grid, how, str(path))


def manifest(folder, columns, *rows):
    (folder / "manifest.csv").write_text("\n".join([HEADER + columns, *rows]), encoding="utf-8")
    return folder / "manifest.csv"


def measured(corpus, out=None, **options):
    return measure_corpus(corpus, out, groups=["timing", "voice", "quality"], jobs=1, **options)


@pytest.fixture
def session(tmp_path):
    """A vowel to 3 s, talk to 6.1 s, the examiner to 9.1 s, and more talk to 12.4 s."""
    pieces = {"ah": held(140), "one": phrases([0.5]), "asks": held(260), "two": phrases([0.7])}
    for name, samples in pieces.items():
        write_audio(tmp_path / f"{name}.wav", samples)
    (tmp_path / "clinic").mkdir()
    write_audio(tmp_path / "clinic/P1.wav", np.concatenate(list(pieces.values())))
    marks = [(0, 3, "Ah "), (3, 6.1, "talk"), (6.1, 9.1, "examiner"), (9.1, 12.4, "talk")]
    write_grid(tmp_path / "clinic/P1.TextGrid", marks, end_s=12.4)
    return tmp_path


def test_a_stretch_gives_the_values_of_its_own_file_at_the_times_of_the_whole(session):
    rows = ["ah.wav,1,ah,vowel,,", "two.wav,1,talk,reading,,"]
    rows += ["clinic/P1.wav,1,ah,vowel,,0:03", 'clinic/P1.wav,1,talk,reading,"9,1",']
    table = measured(manifest(session, ",start_s,end_s", *rows))
    assert table[MEASURES][2:].to_numpy() == pytest.approx(table[MEASURES][:2].to_numpy())
    shifts_s = table["analysed_start_s"][2:].to_numpy() - table["analysed_start_s"][:2]
    assert list(shifts_s) == pytest.approx([0, 9.1])


def test_the_examiner_between_two_intervals_is_neither_speech_nor_a_pause(session, bucket):
    rows = ["one.wav,1,talk,reading,", "clinic/P1.wav,1,talk,reading,clinic/P1.TextGrid"]
    corpus = manifest(session, ",textgrid", *rows)
    alone, row = measured(upload(session, bucket)).itertuples()
    assert (row.pause_count, row.pause_time_s) == pytest.approx((2, 1.2), abs=0.1)
    assert row.speech_duration_s == pytest.approx(4 * 0.8 + 1.2, abs=0.15)
    assert row.f0_mean_hz == pytest.approx(alone.f0_mean_hz, rel=0.01)
    assert (row.analysed_start_s, row.analysed_end_s) == pytest.approx((3.5, 11.9), abs=0.05)

    _, file = sorted(write_textgrids(corpus, session / "grids", jobs=1).written, reverse=True)
    assert file.name == "P1.3-12.4s.TextGrid"
    expected_s = [3.5, 4.3, 4.8, 5.6, 9.6, 10.4, 11.1, 11.9]
    found_s = np.ravel(labelled(parselmouth.read(str(file)), 1))
    assert found_s == pytest.approx(expected_s, abs=0.05)


def test_a_chat_file_gives_its_turns_in_the_times_of_the_whole_file(session):
    turns = [("PAR", 3000, 6100), ("INV", 6100, 9100), ("PAR", 9100, 12400)]
    lines = [f"*{code}:\tsome words . \x15{start}_{end}\x15\n" for code, start, end in turns]
    (session / "clinic/P1.cha").write_text("".join(lines))
    table = measured(manifest(session, ",start_s", "clinic/P1.wav,1,talk,reading,3"))
    assert (table["pause_count"][0], table["pause_time_s"][0]) == pytest.approx((2, 1.2), abs=0.1)
    assert table["analysed_end_s"][0] == pytest.approx(11.9, abs=0.05)


def test_two_channels_are_cached_and_erased_apart_and_the_option_is_the_default(tmp_path):
    write_audio(tmp_path / "call.wav", np.stack([held(120), held(210)]))
    rows, out = ["call.wav,1,ah,vowel,left", "call.wav,2,ah,vowel,"], tmp_path / "f.csv"
    for n_reused in (0, 2):
        table = measured(manifest(tmp_path, ",channel", *rows), out, channel=2)
        assert list(table["f0_mean_hz"]) == pytest.approx([120, 210], abs=1)
        assert (list(table["channel"]), table.attrs["n_reused"]) == (["left", "2"], n_reused)
    assert len(write_textgrids(tmp_path, tmp_path / "grids", jobs=1, channel=2).written) == 2

    measured(manifest(tmp_path, ",channel", rows[0]), out)
    with closing(sqlite3.connect(tmp_path / "f.saved.sqlite")) as saved:
        assert saved.execute("SELECT count(DISTINCT audio) FROM answers").fetchone() == (1,)


def test_each_stretch_has_its_own_words_times_and_correction(tmp_path):
    first = np.pad(said("Good morning to you."), (0, 4 * RATE_HZ))[: 4 * RATE_HZ]
    write_audio(tmp_path / "a.wav", np.r_[first, said("The children are playing in the garden.")])
    rows, out = ["a.wav,1,picnic,,0,4", "a.wav,1,picnic,,4,"], tmp_path / "t.csv"
    options = {"model": "openai/whisper-tiny", "jobs": 1}
    texts = transcribe_corpus(manifest(tmp_path, ",start_s,end_s", *rows), out, **options)
    assert ["garden" in text for text in texts["transcript"]] == [False, True]
    words = pd.read_csv(tmp_path / "t.words.csv")
    assert list(words["start_s"] >= 4) == list(words["take_start_s"] == 4)

    write_table(read_table(out).replace({texts["transcript"][0]: "Good evening."}), out)
    again = transcribe_corpus(manifest(tmp_path, ",start_s,end_s", *rows[::-1]), out, **options)
    assert list(again["transcript"]) == [texts["transcript"][1], "Good evening."]


def test_a_check_a_score_and_a_drawing_hear_only_the_stretch(session):
    rows = ["clinic/P1.wav,1,ah,vowel,2.6,3.4", "clinic/P1.wav,1,ah,vowel,12,20"]
    verdicts = check_corpus(manifest(session, ",start_s,end_s", *rows), jobs=1)
    assert (list(verdicts["start_s"]), verdicts["accepted"].any()) == (["2.6", "12"], False)
    assert "ends at 12.4 s" in verdicts["advice"][1]

    controls = {"speaker": range(40), "task": "ah", "kind": "vowel", "f0_mean_hz": range(120, 160)}
    norms, file = build_norms(pd.DataFrame(controls)), session / "clinic/P1.wav"
    scores = score(file, norms, task="ah", start_s="0:06.1", end_s=9.1).features
    assert list(scores["value"]) == pytest.approx([260], abs=1)
    with pytest.raises(SpeechnormsError, match="for one recording"):
        score(session, norms, end_s=3)

    drawing = ["draw", str(file), "--kind", "vowel", "-o", str(session / "a.svg")]
    assert CliRunner().invoke(main, [*drawing, "--start", "6,1", "--end", "9.1"]).exit_code == 0
    assert "<!-- 8.5 -->" in (session / "a.svg").read_text()  # This is a tick on the time axis.


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        *[("65.5", 65.5), ("65,5", 65.5), ("6.55E+01", 65.5)],
        *[("1:05.5", 65.5), ("1:05,125", 65.125), ("1:01:05", 3665)],
    ],
)
def test_times_are_read_as_people_type_them(tmp_path, cell, seconds):
    corpus = read_corpus(manifest(tmp_path, ",Start (s)", f'a.wav,1,smr,,"{cell}"'))
    assert corpus.entries[0].part.start_s == float(corpus.rows["start_s"].iloc[0]) == seconds


@pytest.mark.parametrize(
    ("columns", "cells", "message"),
    [
        ("start_s", "-1", "start_s is '-1', expected seconds"),
        ("start_s", "#VALUE!", "start_s is '#VALUE!', expected seconds"),
        ("end_s", "1:75", "end_s is '1:75', expected seconds"),
        ("start_s,end_s", "5,5", "end_s is 5 s, which is not after start_s"),
        ("start_s,end_s", "00:12:00,00:30:00", "a spreadsheet took for hours"),
        ("channel", "0", "channel is '0', expected a number from 1"),
        ("textgrid", "a.TextGrid", r"tiers words \(1\), tasks \(2\)"),
        ("textgrid,tier", "a.TextGrid,bell", "none are named 'bell'"),
        ("textgrid,tier", "a.TextGrid,Tasks", "labelled 'ah'. Its labels are: ä, b."),
        ("textgrid,tier,label", "a.TextGrid,2,Ä", r"several intervals .*\(1 to 2 s, 3 to 4 s\)"),
        ("textgrid,tier,label,end_s", "a.TextGrid,2,b,4", "between start_s and end_s"),
        ("textgrid,label", ",b", "textgrid is empty"),
    ],
)
def test_an_unclear_part_stops_the_run_at_its_row(tmp_path, columns, cells, message):
    marks = [(1, 2, "ä"), (3, 4, "ä"), (5, 6, "b")]
    write_grid(tmp_path / "a.TextGrid", marks, tiers=("words", "tasks"))
    with pytest.raises(TableError, match=f"row 2: .*{message}"):
        read_corpus(manifest(tmp_path, f",{columns}", f"a.wav,1,ah,vowel,{cells}"))


@pytest.mark.parametrize("form", ["text", "short text", "binary", "chronological text"])
def test_every_form_of_textgrid_is_read_and_touching_intervals_are_one(tmp_path, form):
    marks = [(1, 2, "ɑː"), (2, 3.5, "ɑː")]  # Praat saves these as UTF-16.
    write_grid(tmp_path / "a.TextGrid", marks, how=f"Save as {form} file")
    corpus = read_corpus(manifest(tmp_path, ",textgrid", f"a.wav,1,{marks[0][2]},vowel,a.TextGrid"))
    assert corpus.entries[0].part.intervals_s == ((1, 3.5),)


def test_an_unreadable_textgrid_costs_only_its_row(session):
    (session / "bare").write_text('File type = "ooTextFile"\n"TextGrid"\n0\n1\ntiers? <absent>\n')
    rows = [f"ah.wav,1,ah,vowel,{file}" for file in ("", "gone.TextGrid", "two.wav", "bare")]
    whole, gone, other, bare = measured(manifest(session, ",textgrid", *rows))["missing"]
    assert not whole.startswith("all")
    assert gone.startswith("all: gone.TextGrid does not exist")
    assert bare.startswith("all: bare has no tiers")
    assert other.startswith("all: two.wav is not readable as a TextGrid")


def test_the_columns_have_roles_but_a_label_alone_may_be_a_diagnosis():
    table = pd.DataFrame({"speaker": range(20), "start_s": np.arange(20) * 1.7, "vot": range(20)})
    table = table.assign(channel=[1, 2] * 10, label=["PD", "HC"] * 10)
    assert read_dataset(table).features == ["vot"]
    assert list(pooled_columns(read_dataset(table), ())) == ["label"]
    assert not pooled_columns(read_dataset(table.assign(textgrid="a.TextGrid")), ())


def test_a_role_makes_a_column_a_time_or_keeps_it_from_being_a_channel(tmp_path):
    file = manifest(tmp_path, ",onset,channel", "a.wav,1,smr,,2,radio")
    corpus = read_corpus(file, roles={"onset": "start_s", "channel": "covariate"})
    assert corpus.entries[0].part == WHOLE.within(2, np.inf)


def test_a_manifest_gets_a_row_for_each_labelled_task_and_each_trial(session):
    write_audio(session / "clinic/P2.wav", held(140))
    write_audio(session / "clinic/P3.wav", np.r_[held(150), held(170)])
    write_grid(session / "clinic/P3.TextGrid", [(0, 2.9, "ah"), (3, 6, "ah")], end_s=6)
    sheet, folder = pd.DataFrame({"speaker": ["P1", "P2", "P3"]}), session / "clinic"
    with pytest.raises(SpeechnormsError, match="labels are: ah, talk, examiner"):
        make_manifest(folder, sheet, from_textgrids=True)
    kinds = {"ah": "vowel", "talk": "reading"}
    made = make_manifest(folder, sheet, session / "m.csv", from_textgrids=True, kind=kinds)
    assert (list(made.left_out), "examiner" in made.notes[0]) == (["P2.wav"], True)
    # The TextGrids are still found from a manifest that is written to another folder.
    vowels = read_table(session / "m.csv").query("task == 'ah'")
    transcribe_corpus(vowels, session / "elsewhere/t.csv")
    assert read_corpus(session / "elsewhere/t.csv").entries[0].part == WHOLE.within(0, 3)
    table = measured(session / "m.csv")
    assert list(table["task"]) == ["ah", "talk", "ah", "ah"]
    assert list(table["f0_mean_hz"].drop(1)) == pytest.approx([140, 150, 170], abs=1)


def test_textgrids_do_not_make_one_speaker_of_two_folders(session):
    shutil.copytree(session / "clinic", session / "controls")
    sheet = pd.DataFrame({"speaker": ["P1"]})
    with pytest.raises(SpeechnormsError, match="one speaker doing one task"):
        make_manifest(session, sheet, tier="tasks", kind={"ah": "vowel"})


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 999), min_size=2, max_size=8, unique=True))
def test_each_sample_of_a_part_is_traced_to_its_place_in_the_file(edges):
    def blocks():
        return iter(np.array_split(np.arange(1000.0), 7))

    native = Native(rate_hz=100, n_samples=1000, blocks=blocks)
    file = Recording(samples=np.arange(1000.0), rate_hz=100, resampled_from=native)
    times_s = np.sort(edges) / 100
    part = WHOLE.within(0, 10).without(zip(times_s[::2], times_s[1::2], strict=False))
    cut = part.cut(file, of=WHOLE)
    traced = [part.in_file(n / 100, (n + 1) / 100) for n in range(len(cut.samples))]
    assert 100 * np.array(traced) == pytest.approx(np.c_[cut.samples, cut.samples + 1])
    assert list(np.concatenate(list(cut.native.blocks()))) == list(cut.samples)
