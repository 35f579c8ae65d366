import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechnorms.analysis.errors import TranscriptError
from speechnorms.analysis.features import measure_corpus
from speechnorms.analysis.transcribe.chat import read_chat
from speechnorms.analysis.transcribe.turns import Row
from tests.signals import vowel, write_audio


def chat(*turns, people="PAR Participant, INV Investigator"):
    """Each turn is its code, its words and, if it is timed, its start and end in seconds."""
    lines = [
        f"*{code}:\t{words}" + ("".join(f" \x15{a * 1000:.0f}_{b * 1000:.0f}\x15" for a, b in at))
        for code, words, *at in turns
    ]
    return "\n".join(["@UTF8", "@Begin", f"@Participants:\t{people}", *lines, "@End", ""])


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("&-uh <the boy> [//] the girl (.) is [/] is here .", "uh the boy the girl is is here."),
        ("&um &fa &+fa <&+f> [/] falling &=laughs &*INV:mhm +... [+ exc]", "um falling."),
        ("0the xxx cookie_jar , no: dog@n [* s] +/?", "cookie jar, no dog?"),
        ("(be)cause (1.5) he (i)s (..) stealin(g) .", "because he is stealing."),
        ("www .", ""),
    ],
)
def test_only_the_participants_words_are_kept_as_spoken(written, spoken):
    assert read_chat(chat(("INV", "tell me ."), ("PAR", written))).text == spoken


def test_an_unclear_participant_is_asked_for():
    two = chat(("ANN", "one ."), ("BOB", "two ."), people="ANN Adult, BOB Adult")
    with pytest.raises(TranscriptError, match=r"ANN, BOB.*chat_speaker"):
        read_chat(two)
    assert read_chat(two, "bob").text == "two."


@given(st.text("ab &-+=<>[]/:.,?@x3()\x15_é", max_size=30))
def test_any_utterance_is_read_or_refused(words):
    try:
        text = read_chat(chat(("PAR", words))).text
    except TranscriptError:
        return
    assert text == "" or text[-1] in ".?!"


@pytest.mark.parametrize("interviewer_at", [[(4.5, 6.5)], []])
def test_the_interviewer_is_neither_measured_nor_a_pause(tmp_path, interviewer_at):
    own, other, gap = vowel(1, f0_hz=120), vowel(2, f0_hz=240), np.zeros(8000)
    # Own speech at 1-2, 2.5-3.5 and 7.5-8.5 s; the interviewer at 4.5-6.5 s.
    sound = np.concatenate([gap, gap, own, gap, own, gap, gap, other, gap, gap, own, gap])
    write_audio(tmp_path / "a.wav", sound + np.random.default_rng(0).normal(0, 1e-4, len(sound)))
    turns = ("PAR", "a b .", (0.5, 4)), ("INV", "and ?", *interviewer_at), ("PAR", "c .", (7, 9))
    (tmp_path / "a.cha").write_text(chat(*turns))
    (tmp_path / "manifest.csv").write_text("path,speaker,task\na.wav,1,picnic\n")
    row = measure_corpus(tmp_path, groups=["timing", "voice"]).iloc[0]
    assert row["f0_mean_hz"] == pytest.approx(120, rel=0.02)
    assert row["pause_count"] == 1
    assert row["speech_duration_s"] == pytest.approx(1 + 0.5 + 1 + 1, abs=0.2)
    assert (row["analysed_start_s"], row["analysed_end_s"]) == pytest.approx((1, 8.5), abs=0.1)


def test_a_dialogue_without_times_is_not_measured_as_one_voice(tmp_path):
    write_audio(tmp_path / "a.wav", np.pad(vowel(1, f0_hz=120), 8000))
    own, long_turn = ("PAR", "the boy flies a kite ."), ("INV", "and what else is there ?")
    transcripts = {
        "dialogue": chat(own, long_turn, own),  # The examiner says 5 of 15 words.
        "prompted": chat(own, ("INV", "and ?"), own),
        "instructed": chat(long_turn, own, long_turn),
    }
    for name, text in transcripts.items():
        (tmp_path / f"{name}.cha").write_text(text)
    (tmp_path / "unknown.txt").write_text("Ann: What is it?\nBo: It is a kite.\n" * 2)
    cells = ["dialogue.cha,", "unknown.txt,", "dialogue.cha,0", "prompted.cha,", "instructed.cha,"]
    (tmp_path / "manifest.csv").write_text(
        "path,speaker,task,transcript,start_s\n"
        + "".join(f"a.wav,{n},picnic,{cell}\n" for n, cell in enumerate(cells))
    )
    table = measure_corpus(tmp_path, groups=["timing", "lexical"], jobs=1)
    assert table["speech_duration_s"].isna().tolist() == [True, True, False, False, False]
    assert "33% of its words to other speakers" in table["missing"].iloc[0]
    assert table["word_count"].iloc[0] == 10


def session(*lines, is_timed=False):
    """Each line is a header, or a word of the participant. Word n lasts from 2n to 2n + 1 s."""
    said = [line for line in lines if line[0] != "@"]
    body = [
        line
        if line[0] == "@"
        else f"*PAR:\t{line} ."
        + is_timed * f" \x15{2000 * said.index(line)}_{2000 * said.index(line) + 1000}\x15"
        for line in lines
    ]
    return "\n".join(["@Begin", "@Participants:\tPAR Participant", *body, "@End", ""])


LAZY = ("hello", "@G:\tIllness", "ill", "@G:\tCookie_Theft", "jar", "@G: Recipe", "bread")
NESTED = ("@Bg:\ta", "one", "@Bg:\tb", "two", "@Eg:\ta", "three", "@Eg:\tb", "four")


@pytest.mark.parametrize(
    ("lines", "row", "spoken"),
    [
        (LAZY, Row(task="cookie theft"), "jar."),
        (LAZY, Row(task="illness", gem="recipe"), "bread."),
        (LAZY, Row(gem="Illness; Recipe"), "ill. bread."),
        (LAZY, Row(gem="all"), "hello. ill. jar. bread."),
        (NESTED, Row(task="a"), "one. two."),
        (NESTED, Row(task="b"), "two. three."),
        (("@G:\ta", "one", "@G:\tb", "two", "@G:\ta", "three"), Row(task="a"), "one. three."),
        (("@G:\ta", "one", "@Bg:\tb", "two", "@Eg:\tb", "three"), Row(task="a"), "one."),
        (("@Bg:\ta", "one", "@Eg", "two"), Row(task="a"), "one."),
        (("@G:\tCookie", "one", "two"), Row(task="cookie_theft"), "one. two."),
    ],
)
def test_a_row_gets_the_words_of_its_gem(lines, row, spoken):
    assert read_chat(session(*lines), "", row).text == spoken


@pytest.mark.parametrize("row", [Row(task="picture"), Row(task="recipe", gem="picture")])
def test_an_unclear_gem_is_asked_for(row):
    found = read_chat(session(*LAZY), "", row)
    assert "Illness, Cookie_Theft, Recipe, and none is picture" in found.unknown_words
    assert (found.text, found.unknown_turns) == ("", found.unknown_words)


def test_a_stretch_needs_no_gems_name():
    row = Row(task="picture", intervals_s=((3.5, 5.5),), is_sidecar=True)
    assert read_chat(session(*LAZY, is_timed=True), "", row).text == "jar."


@pytest.mark.parametrize("mark", ["•{}•", "·{}·", "{}", '•%snd:"a"_{}•'])
def test_pasted_time_marks_are_times(mark):
    found = read_chat(chat(("PAR", f"a kite . {mark.format('1000_4000')}")))
    assert (found.text, found.duration_s) == ("a kite.", 3)


@pytest.mark.parametrize("is_timed", [True, False])
def test_other_tasks_are_not_this_tasks_sound(tmp_path, is_timed):
    parts = [part for f0_hz in (200, 120, 200) for part in (vowel(1, f0_hz=f0_hz), np.zeros(16000))]
    sound = np.concatenate(parts)
    write_audio(tmp_path / "a.wav", sound + np.random.default_rng(0).normal(0, 1e-4, len(sound)))
    lines = "@G:\tIllness", "ill", "@G:\tPicnic", "a big red kite flies", "@G:\tRecipe", "bread"
    (tmp_path / "a.cha").write_text(session(*lines, is_timed=is_timed))
    (tmp_path / "manifest.csv").write_text("path,speaker,task\na.wav,1,picnic\n")
    row = measure_corpus(tmp_path, groups=["voice", "lexical"], jobs=1).iloc[0]
    assert row["word_count"] == 5
    expected = (120, 300) if is_timed else (np.nan, np.nan)
    measured = row["f0_mean_hz"], row["words_per_minute"]
    assert measured == pytest.approx(expected, rel=0.1, nan_ok=True)
    assert ("start_s" in row["missing"]) != is_timed


def test_rows_that_share_a_recording_get_their_own_words(tmp_path):
    for name, is_timed in (("timed", True), ("untimed", False)):
        write_audio(tmp_path / f"{name}.wav", vowel(7, f0_hz=120))
        (tmp_path / f"{name}.cha").write_text(session(*LAZY, is_timed=is_timed))
    (tmp_path / "manifest.csv").write_text(
        "path,speaker,task,start_s,end_s,gem\n"
        "timed.wav,1,picnic,1.5,3.5,\ntimed.wav,1,campsite,3.5,7,all\n"
        "untimed.wav,2,picnic,1.5,3.5,\nuntimed.wav,2,cookie_theft,0,,\n"
    )
    table = measure_corpus(tmp_path, groups=["voice", "lexical"], jobs=1)
    assert table["transcript"].fillna("").tolist() == ["ill.", "jar. bread.", "", "jar."]
    assert "untimed.cha has no times" in table["missing"][2]
    assert table["f0_mean_hz"].tolist() == pytest.approx([120] * 4, rel=0.02)
