import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from speechnorms.analysis import tables
from speechnorms.analysis.cli.manifest import command
from speechnorms.analysis.corpus import read_corpus
from speechnorms.analysis.dataset.visits import timeline
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.manifest import make_manifest
from speechnorms.analysis.manifest.layouts import read_paths


@pytest.fixture
def make(tmp_path):
    def make(files, sheet, **options):
        for name in files:
            (tmp_path / "audio" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "audio" / name).touch()
        (tmp_path / "sheet.csv").write_text(sheet, encoding="utf-8")
        out = tmp_path / "out" / "manifest.csv"
        options = {"kind": "vowel"} | options
        return make_manifest(tmp_path / "audio", tmp_path / "sheet.csv", out, **options)

    return make


@pytest.mark.parametrize("ids", [("s1", "s10"), ("PD_1", "HC_1"), ("José", "007")])
@pytest.mark.parametrize(
    "path", ["a/{}.wav", "{}_a.WAV", "x/A - {}.mp3", "x/{}/a.flac", "{}/v/a.wav", "{0}/{0}-a.wav"]
)
def test_usual_layouts_are_found(make, tmp_path, ids, path):
    files = [path.format(each) for each in ids]
    made = make([*files, "._a.wav", "notes.txt"], f"Speaker ID,Age\n{ids[0]},30\n{ids[1]},40\n")
    corpus = read_corpus(tmp_path / "out")
    found = corpus.rows.set_index("speaker").loc[list(ids)]
    assert list(found["path"]) == [f"../audio/{name}" for name in files]
    assert list(found["age"]) == ["30", "40"]
    assert set(found["task"]) == {"a"}
    assert all(entry.path.exists() for entry in corpus.entries)
    assert not made.left_out


@given(st.integers(1, 120), st.sets(st.integers(1, 120), min_size=1))
def test_an_id_is_never_found_within_another(number, listed):
    [readings] = read_paths("*{speaker}*", [f"s{number}"], [f"s{each}" for each in listed])
    assert len(readings) == (number in listed)


def test_zeros_are_matched_only_when_asked_and_take_numbers_are_no_speakers(make):
    files, sheet = ["007/1.wav", "008/1.wav", "100/1.wav"], "speaker\n1\n7\n8\n100\n"
    made = make(files, sheet)
    assert list(made.rows["speaker"]) == ["100"]
    assert "`ignore_zeros`" in made.left_out["007/1.wav"]
    assert made.unrecorded == ["1", "7", "8"]
    assert list(make(files, sheet, ignore_zeros=True).rows["speaker"]) == ["7", "8", "100"]


def test_videos_are_listed_and_unknown_formats_are_named(make):
    made = make(["s1/a.MOV", "s1/b.mkv", "s1/c.Qta", "s1/d.DS2", "s1/a.txt"], "speaker\ns1\n")
    assert made.rows["task"].tolist() == ["a", "b", "c"]
    assert [note.partition(":")[0] for note in made.notes] == ["Left out s1/d.DS2"]


def test_a_recording_that_fits_two_speakers_is_left_out(make):
    made = make(["s1_b_a.wav", "s2_a.wav"], "speaker\ns1\ns1_b\ns2\n")
    assert made.left_out == {"s1_b_a.wav": "it could be of s1 or s1_b"}


def test_a_layout_and_decimal_commas(make):
    made = make(["rec12_a_take3.wav"], "speaker;score\n12;1,234\n", layout="rec{speaker}_{task}_*")
    assert list(made.rows["task"]) == ["a"]
    assert list(tables.numbers(made.rows, "score")) == [1.234]


@pytest.mark.parametrize(
    ("files", "sheet", "options", "message"),
    [
        (["1_2.wav", "2_1.wav"], "speaker\n1\n2\n", {}, "could be of speaker 1 or 2"),
        (["07_a.wav", "7_a.wav"], "speaker\n7\n", {"ignore_zeros": True}, "two people"),
        (["s1_a.wav"], "speaker\ns1\nS1\n", {}, "row 3: S1 is also in row 2"),
        (["s1_a.wav"], "speaker,age\ns1,4o\n", {}, "sheet.csv, row 2"),
        (["s1_a.wav"], "speaker,task\ns1,a\n", {}, "has a column 'task'"),
        (["s1_a.wav"], "code,age\ns1,30\n", {}, "`id_column`"),
        (["s10_a.wav"], "speaker\ns1\n", {}, "No recording matches"),
        (["s1.wav"], "speaker\ns1\n", {}, "Name it with `task`"),
        (["s1_a.wav"], "speaker\ns1\n", {"kind": None}, "need a kind: a"),
        (["s1_a.wav"], "speaker\ns1\n", {"kind": {"b": "ddk"}}, "names the task 'b'"),
        (["s1_a.wav"], "speaker\ns1\n", {"layout": "{id}"}, "needs {speaker}"),
        (["hc/1.wav", "pd/1.wav"], "speaker\n1\n", {"task": "a"}, "one speaker doing one task"),
        (["s1.txt"], "speaker\ns1\n", {}, "has no recordings"),
    ],
)
def test_what_is_unclear_is_refused(make, tmp_path, files, sheet, options, message):
    with pytest.raises(SpeechnormsError, match=message):
        make(files, sheet, **options)
    assert not (tmp_path / "out" / "manifest.csv").exists()


def test_the_command_says_what_it_matched_and_keeps_the_sheet(make, tmp_path, monkeypatch):
    make(["s1_a.wav", "s1_pataka.wav", "s1_rainbow.wav", "s10_a.wav"], "speaker\ns1\ns2\n")
    monkeypatch.chdir(tmp_path)
    asked = ["audio", "--speakers", "sheet.csv", "--kind", "a=vowel", "--kind", "pataka=ddk", "-o"]
    said = CliRunner().invoke(command, [*asked, "manifest.csv"]).output
    for part in ("3 of 4", "pataka (ddk)", "rainbow (reading)", "Left out s10_a", "recording: s2"):
        assert part in said
    assert "is the input" in str(CliRunner().invoke(command, [*asked, "sheet.csv"]).exception)


@pytest.mark.parametrize(("well", "column"), [("Controls", "group"), ("Carers", "folder_1")])
def test_folders_that_sort_the_speakers_become_a_column(make, well, column):
    files = [f"{well}/s1/a.wav", f"{well}/s2/a.wav", "PD/s3/a.wav"]
    made = make(files, "speaker,age\ns1,30\ns2,40\ns3,50\n")
    assert list(made.rows)[-2:] == ["age", column]
    assert list(made.rows[column]) == [well, well, "PD"]


def test_an_edited_manifest_is_not_replaced(make, tmp_path):
    given = ["s1_a.wav"], "speaker,age\ns1,30\n"
    make(*given)
    make(*given)
    out = tmp_path / "out" / "manifest.csv"
    edited = out.read_bytes().replace(b"30", b"31")
    out.write_bytes(edited)
    with pytest.raises(SpeechnormsError, match="has been edited"):
        make(*given)
    assert out.read_bytes() == edited


def test_a_workbook_s_number_that_is_shown_with_zeros_matches_its_recording(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["speaker"])
    book.active.append([7])
    book.active["A2"].number_format = "000"
    book.save(tmp_path / "sheet.xlsx")
    for name in ("0 test.wav", "007_smr.wav"):
        (tmp_path / name).touch()
    given = tmp_path, tmp_path / "sheet.xlsx", tmp_path / "manifest.csv"
    assert list(make_manifest(*given).rows["speaker"]) == ["007"]


def test_the_sheet_may_be_a_dataframe_and_have_age_bands(tmp_path):
    (tmp_path / "7_smr.wav").touch()
    sheet = pd.DataFrame({"ID": [7, 8], "Age": ["<30", "30-39"]}).set_index("ID")
    made = make_manifest(tmp_path, sheet, tmp_path / "manifest.csv", id_column="id")
    assert made.rows.to_numpy().tolist() == [["7_smr.wav", "7", "smr", "ddk", "<30"]]
    assert made.unrecorded == ["8"]


def test_without_an_output_nothing_is_written_and_paths_are_absolute(tmp_path, monkeypatch):
    (tmp_path / "s1_smr.wav").touch()
    monkeypatch.chdir(tmp_path)
    made = make_manifest(".", pd.DataFrame({"speaker": ["s1"]}))
    assert list(made.rows["path"]) == [path.as_posix() for path in tmp_path.resolve().iterdir()]


def test_a_speaker_without_a_recording_never_stops_the_run(make, caplog):
    sheet = "speaker,sex,age\ns1,f,30\ns2,f,4o\ns2,m,300\n,f,50\n"
    made = make(["s1_a.wav"], sheet)
    assert made.rows[["speaker", "age"]].to_numpy().tolist() == [["s1", 30]]
    assert made.unrecorded == ["s2"]
    assert "row 5: speaker is empty" in caplog.text


def test_prolific_s_export_gives_the_completed_submission_of_those_who_consent(make):
    sheet = """Submission id,Participant id,Status,Time taken,Age,Sex,Language
x1,p1,RETURNED,,CONSENT_REVOKED,CONSENT_REVOKED,CONSENT_REVOKED
x2,p1,APPROVED,310,34,Female,English
x3,p2,TIMED-OUT,9000,51,Male,Welsh
x4,p2,AWAITING REVIEW,280,51,Male,Welsh
x5,p3,APPROVED,300,DATA_EXPIRED,DATA_EXPIRED,DATA_EXPIRED
x6,p4,RETURNED,,CONSENT_REVOKED,CONSENT_REVOKED,CONSENT_REVOKED
"""
    made = make([f"p{n}_a.wav" for n in (1, 2, 3, 4)], sheet, id_column="Participant id")
    assert list(made.rows["Time taken"]) == [310, 280, 300]
    assert list(made.rows["sex"]) == ["female", "male", ""]
    assert list(tables.numbers(made.rows, "age").fillna(0)) == [34, 51, 0]
    assert "language" not in made.rows  # which would be taken for that of the recording
    assert made.left_out == {"p4_a.wav": "the sheet says CONSENT_REVOKED for this speaker"}


REDCAP = """id,redcap_event_name,redcap_repeat_instrument,redcap_repeat_instance,age,sex,vhi,drug
p1,enrol_arm_1,,,34,F,12,
p1,visit_arm_1,,,35,female,15,
p2,enrol_arm_2,,,51,M,,
p2,visit_arm_2,,,,,30,
p2,visit_arm_2,drugs,1,,,,levodopa
p2,visit_arm_2,drugs,2,,,,aspirin
"""
REDCAP_LABELS = """\
id,Event Name,Repeat Instrument,Repeat Instance,Age,Sex,Complete?,vhi,drug,Complete?
p1,Enrol (Arm 1: Well),,,34,Female,Complete,12,,
p1,Visit (Arm 1: Well),,,35,,,15,,
p2,Enrol (Arm 2: PD),,,51,Male,Complete,30,,
p2,Visit (Arm 2: PD),Drugs,1,,,,,levodopa,Complete
p2,Visit (Arm 2: PD),Drugs,2,,,,,aspirin,Complete
"""


@pytest.mark.parametrize(
    ("sheet", "arms"), [(REDCAP, ["arm_1", "arm_2"]), (REDCAP_LABELS, ["Arm 1: Well", "Arm 2: PD"])]
)
def test_redcap_s_events_are_merged_and_its_arms_are_kept(make, caplog, sheet, arms):
    rows = make(["p1_a.wav", "p2_a.wav"], sheet, id_column="id").rows
    assert rows[["age", "sex", "vhi", "drug"]].to_numpy().tolist() == [
        [34, "female", "12; 15", ""],
        [51, "male", "30", "levodopa; aspirin"],
    ]
    assert list(rows["redcap_arm"]) == arms
    assert not [name for name in rows if "event" in name.lower()]
    assert "in: vhi, drug. Where ages differ, the first is used" in caplog.text


@pytest.mark.parametrize(
    ("sheet", "conflict"),
    [
        (REDCAP.replace("female", "M"), "sex is 'female' and not 'male'"),
        (REDCAP.replace("35", "61"), "age is '34' and not '61'"),
        (REDCAP.replace("vhi", "study_group"), "study_group is '12' and not '15'"),
        (REDCAP.replace("visit_arm_1,,,35", "enrol_arm_1,,,34"), "vhi is '12' and not '15'"),
        ("id,age\np1,34\np1,35\n", "age is '34' and not '35'"),
    ],
)
def test_two_people_under_one_id_are_not_merged(make, sheet, conflict):
    with pytest.raises(SpeechnormsError, match=f"row 3: p1 is also in row 2, where {conflict}"):
        make(["p1_a.wav"], sheet, id_column="id")


@pytest.mark.parametrize("id_column", ["Q1", "Your code"])
def test_a_qualtrics_column_is_named_by_either_header(make, id_column):
    sheet = "ResponseId,Q1,Q2\nResponse ID,Your code,Age\nR_1,p1,\nR_2,P1,34\n"
    made = make(["p1_a.wav"], sheet, id_column=id_column)
    assert made.rows[["speaker", "age"]].to_numpy().tolist() == [["p1", 34]]
    assert not made.unrecorded


@pytest.mark.parametrize("other", ["850", "850,5"])
def test_a_point_that_may_mark_thousands_does_not_reach_the_manifest(make, other):
    with pytest.raises(SpeechnormsError, match=r"sheet.csv, row 2: dose is '1.200'"):
        make(["s1_a.wav", "s2_a.wav"], f"speaker;dose\ns1;1.200\ns2;{other}\n")


@pytest.mark.parametrize(
    ("layout", "names", "days"),
    [
        ("{speaker}/{visit}/{task}", ["2026-03-02", "2026-02-20"], [10, 0]),
        ("{speaker}/visit_{visit}/{task}", ["Visit 10", "visit-9"], []),
        ("{speaker}/{visit}_*/{task}", ["2026_03_02_home", "2026_02_20_clinic"], [10, 0]),
        ("{speaker}/*_{visit}/{task}", ["home_02.03.2026", "clinic_20.02.2026"], [10, 0]),
        ("{speaker}/*_{visit}/{task}", ["h_02.03.26", "h_20.02.26"], [10, 0]),
        ("{speaker}/{visit}_*/{task}", ["2026 3 2 x", "2026.02.20 x"], [10, 0]),
        ("{speaker}/*{visit}/{task}", ["v10", "v9"], []),
    ],
)
def test_a_layout_tells_a_speaker_s_visits_apart_and_orders_them(make, layout, names, days):
    files = [f"s1/{name}/a.wav" for name in names]
    with pytest.raises(SpeechnormsError, match=r"two visits.*\{visit\}"):
        make(files, "speaker\ns1\n")
    made = make([*files, "s1/later/a.wav"], "speaker\ns1\n", layout=layout)
    places = timeline(made.rows).set_axis(made.rows["path"]).loc[[f"../audio/{f}" for f in files]]
    assert (list(places["order"]), list(places["day"].dropna())) == ([2, 1], days)
    assert "not a number or a date" in made.left_out["s1/later/a.wav"]
    with pytest.raises(SpeechnormsError, match="has a column 'visit_number'"):
        make(files, "speaker,visit_number\ns1,1\n", layout=layout)
