"""Every command reads a table alike, and none guesses who is healthy."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import speechnorms as sn
from speechnorms.analysis.dataset.population import reference_population
from speechnorms.analysis.dataset.reading import read_dataset
from speechnorms.analysis.dataset.table import for_python
from speechnorms.analysis.errors import TableError
from speechnorms.collector.cli import main
from tests.cohorts import cohort

N_WELL, N_ILL = 70, 50
LABELLINGS = [
    ("arm", "A", "B"),
    ("pd", 0, 1),
    ("Diagnosis (PD)", 0, 1),
    ("is_control_participant", "Yes", "No"),
    ("dx", "CN", "AD"),
    ("group", "ALS", "PD patients"),
    ("diagnosis", "none", "PD"),
    ("illness", "", "PD"),
    ("stage", 0, [1, 1.5, 2, 3, 4]),
    ("cohort_id", 3, [1, 2]),
    ("condition", "", [f"illness {letter}" for letter in "abcdefghijklmn"]),
    ("UPDRS", "", list(np.arange(50) + 0.25)),
    ("onset", "", [f"2020-01-{n:02}" for n in range(1, 29)]),
    ("Befund", "gesund", [f"Krankheit {letter}" for letter in "abcdefghijklmnopqrstuvwxy"]),
]


def people(**columns):
    """The well have values from 1 to 70, and the ill far above."""
    values = np.r_[1 : N_WELL + 1, 1001 : 1001 + N_ILL] + 0.1
    return pd.DataFrame({"speaker": [f"s{n}" for n in range(len(values))], "f": values, **columns})


def labelled(column, well, ill):
    return people(**{column: [well] * N_WELL + list(np.resize(np.array(ill, object), N_ILL))})


def cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def highest(norms):
    return norms.cells[0].sample.values.max()


@pytest.mark.parametrize(("column", "well", "ill"), LABELLINGS)
def test_norms_stop_until_the_controls_are_declared(column, well, ill):
    table = labelled(column, well, ill)
    with pytest.raises(TableError, match="who is healthy") as raised:
        sn.build_norms(table)
    assert f"{column}: {well if well != '' else '(empty)'}" in str(raised.value).replace(".0", "")
    assert highest(sn.build_norms(table, controls=(column, well), features="f")) == N_WELL + 0.1
    assert sn.build_norms(table, controls="all").n_speakers == N_WELL + N_ILL


def test_the_command_asks_by_its_flags_and_its_advice_works(tmp_path):
    labelled("Study arm", "normal", "PD").to_csv(tmp_path / "f.csv", index=False)
    refused = cli("norms", tmp_path / "f.csv", "-o", tmp_path / "n")
    assert refused.exit_code == 1
    assert not (tmp_path / "n").exists()
    for part in ("normal (70), PD (50)", '--controls "Study arm=normal"', "--controls all"):
        assert part in refused.output
    done = cli("norms", tmp_path / "f.csv", "-o", tmp_path / "n", "--controls", "Study arm=normal")
    assert "Speakers: 70." in done.output


@pytest.mark.parametrize(
    "column",
    [
        np.tile([1, 2, 3], 60),  # It numbers each speaker's trials.
        np.r_[np.tile(["soft", "usual", "loud"], 59), ["usual", "loud", "loud"]],
        ["the same"] * 180,
        np.repeat([f"0{n % 3 + 1}.03.2026" for n in range(60)], 3),
    ],
)
def test_a_column_that_sorts_no_speakers_stops_nothing(column):
    table = cohort(60, takes=3).drop(columns="group").assign(extra=column)
    assert sn.build_norms(table, features="m0").n_speakers == 60


def test_patients_on_and_off_medication_are_noticed():
    state = np.r_[["well"] * 80, ["on", "off"] * 20]
    with pytest.raises(TableError, match=r"state: well \(40\), off \(20\), on \(20\)"):
        sn.build_norms(cohort(60, takes=2).drop(columns="group").assign(state=state))


def test_a_dictionary_declares_roles_controls_exclusions_and_sexes(tmp_path):
    table = labelled("Arm", "a; b", "c").rename(columns={"speaker": "Nr"})
    table = table.assign(Geschlecht=[1, 2] * 60, Raucher=["ja"] * 10 + ["nein"] * 110, Puls=table.f)
    table.to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "t.dictionary.csv").write_text(
        "Name,Role,controls,excludes,sexes\nnr,speaker\nGeschlecht,Sex,,,1=female; 2=male\n"
        'Arm,,"""a; b"""\nRaucher,,,ja\nPuls,covariate\n'
    )
    found = sn.build_norms(tmp_path / "t.csv").to_frame()
    assert found[["feature", "partition", "n_speakers"]].to_numpy().tolist() == [
        ["f", "all", 60],
        ["f", "sex=female", 30],
        ["f", "sex=male", 30],
    ]
    table.drop(columns="Raucher").to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(TableError, match="no column 'Raucher', which tells who stays out"):
        sn.build_norms(tmp_path / "t.csv")


def test_a_dictionary_in_a_workbook_excludes_however_its_accents_are_stored(tmp_path):
    people(**{"Gêne": ["sévère"] * 10 + ["non"] * 110}).to_csv(tmp_path / "t.csv", index=False)
    declared = pd.DataFrame({"name": ["Ge\u0302ne"], "excludes": ["se\u0301ve\u0300re"]})
    declared.to_excel(tmp_path / "t.dictionary.xlsx", index=False)
    assert sn.build_norms(tmp_path / "t.csv").to_frame()["n_speakers"].max() == 110


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"controls": "arm=Z"}, r"no speaker has arm 'Z', .* It holds A \(70\), B \(50\)"),
        ({"controls": "arm"}, "not a pair such as status=0"),
        ({"controls": "amr=A"}, "no column 'amr'"),
        ({"roles": "arm=leg"}, "no role 'leg'"),
        ({"sexes": "1=f"}, "Write female, male, other or unknown"),
    ],
)
def test_a_wrong_declaration_is_named(arguments, cause):
    with pytest.raises(sn.SpeechnormsError, match=cause):
        sn.build_norms(labelled("arm", "A", "B"), **arguments)


def test_an_unknown_diagnosis_is_neither_none_nor_empty():
    cells = ["None", "unknown", "", "PD"]
    table = pd.DataFrame({"speaker": list("abcd"), "illness": cells})
    for value, speaker in [("none", "a"), ("", "c")]:
        dataset = read_dataset(table, controls=("illness", value))
        assert list(reference_population(dataset).dataset.table["speaker"]) == [speaker]


def test_a_patient_s_row_without_the_diagnosis_is_not_a_control_s():
    table = pd.DataFrame({"speaker": list("aabb"), "illness": ["PD", "", "", ""]})
    dataset = read_dataset(table, controls="illness=")
    assert set(reference_population(dataset).dataset.table["speaker"]) == {"b"}


@pytest.mark.parametrize(
    ("column", "well", "declared"),
    [
        ("group", ["control", "Healthy controls"], None),
        ("diagnosis", ["none"], "diagnosis=None"),
        ("group", ["control", "HC"], {"group": ["hc", "control"]}),
    ],
)
def test_norms_and_classify_agree_on_the_controls(column, well, declared):
    table = people(**{column: [*np.resize(well, N_WELL), *["PD"] * N_ILL]})
    if declared:
        for command in (sn.build_norms, lambda table: sn.classify(table, column)):
            with pytest.raises(TableError, match=well[-1]):
                command(table)
    assert sn.build_norms(table, controls=declared).n_speakers == N_WELL
    found = sn.classify(table, column, controls=declared, folds=2).metrics
    assert (found["n_speakers"], found["n_positive"]) == (N_WELL + N_ILL, N_ILL)


def exported(n_speakers=45):
    """Each speaker has two visits, and the second gives 50 Hz more."""
    first = pd.DataFrame(
        {"speaker": range(n_speakers), "f0_mean_hz": 180.0 + np.arange(n_speakers)}
    )
    visits = [
        first.assign(visit=[f"{name}{n}x" for n in first.speaker], visit_number=number)
        for number, name in enumerate("za", 1)
    ]
    visits[1]["f0_mean_hz"] += 50
    table = pd.concat(visits, ignore_index=True).assign(take=1, accepted=True, flags="")
    return table.assign(path=table["visit"] + ".flac", stimulus="a")


@settings(max_examples=10)
@given(st.permutations(range(90)))
def test_the_order_of_rows_never_decides_the_first_visit(order):
    assert sn.build_norms(exported().iloc[list(order)]).cells[0].sample.median == 202


def test_visits_without_numbers_are_ordered_by_their_record_or_refused(tmp_path):
    table = exported().drop(columns="visit_number")
    table.sort_values("visit").to_csv(tmp_path / "f.csv", index=False)
    with pytest.raises(TableError, match="no visit_number says which came first"):
        sn.build_norms(tmp_path / "f.csv")
    record = {"command": "measure", "inputs": dict.fromkeys(table["path"], "")}
    (tmp_path / "f.provenance.json").write_text(json.dumps(record))
    assert sn.build_norms(tmp_path / "f.csv").cells[0].sample.median == 202


@pytest.mark.parametrize(
    ("column", "first", "later"), [("date", "2026-02-28", "2026-03-01"), ("visit", "v2", "v10")]
)
def test_later_visits_stay_out_without_a_visit_number(column, first, later):
    table = exported()[["speaker", "f0_mean_hz"]].assign(**{column: [first] * 45 + [later] * 45})
    assert sn.build_norms(table[::-1]).cells[0].sample.median == 202


def test_an_export_that_lost_its_dictionary_pools_no_excluded_speakers(tmp_path):
    table = exported().assign(group="control", hoarse=(["no"] * 41 + ["yes"] * 4) * 2)
    table.to_csv(tmp_path / "f.csv", index=False)
    (tmp_path / "f.dictionary.csv").write_text("name,role,excludes\nhoarse,covariate,yes\n")
    assert sn.build_norms(tmp_path / "f.csv").n_speakers == 41
    with pytest.raises(TableError, match=r"(?s)hoarse.*lost its dictionary"):
        sn.build_norms(pd.read_csv(tmp_path / "f.csv"))


def test_a_column_that_was_added_to_an_export_needs_only_a_role():
    table = exported().assign(
        group=(["control"] * 41 + ["patient"] * 4) * 2, site=(["a", "b", "c"] * 15) * 2
    )
    with pytest.raises(TableError, match='roles="site=covariate"') as asked:
        sn.build_norms(table)
    assert "controls=" not in str(asked.value)  # `all` would put the patients in the norms.
    assert sn.build_norms(table, roles="site=covariate").n_speakers == 41


def test_a_declared_date_orders_the_visits():
    table = exported()[["speaker", "f0_mean_hz"]].assign(
        seen=["28.02.2026"] * 45 + ["01.03.2026"] * 45
    )
    norms = sn.build_norms(table[::-1], roles="seen=visit_number")
    assert norms.cells[0].sample.median == 202


@pytest.mark.parametrize("flag", ["clock", "fade held", "rejected", "replaced"])
def test_an_unusable_take_is_left_out_by_every_command(flag):
    table = cohort(100).assign(flags=[flag] * 6 + ["fade"] + [""] * 93)
    norms = sn.build_norms(table, controls="all")
    assert norms.n_speakers == len(sn.score(table, norms).takes) == 94
    assert sn.classify(table, "group", folds=2).metrics["n_speakers"] == 94


def test_letter_case_makes_no_second_person():
    table = people()[:N_WELL]
    both = pd.concat([table, table.assign(speaker=table["speaker"].str.upper())])
    norms = sn.build_norms(both)
    assert norms.n_speakers == N_WELL
    assert len(sn.score(both, norms, speaker="s1").takes) == 2


@pytest.mark.parametrize(
    "dates",
    [
        46_082 + np.arange(120) % 40,
        46_082.4 + np.arange(120) / 7,
        12_000 + 150 * np.arange(120),  # These are dates of birth.
        20_260_301 + np.arange(120) % 28,
        1.77e9 + 1e4 * np.arange(120),
        [f"{n % 28 + 1:02}.03.2026" for n in range(120)],
    ],
)
def test_dates_get_no_norms(dates):
    norms = sn.build_norms(people(recorded=dates))
    assert norms.provenance.settings["features"] == ["f"]
    assert norms.notes == ["Not taken for features, unless named: recorded."]


@pytest.mark.parametrize(
    ("female", "male", "sexes"),
    [
        ("w", "m", None),
        ("female_feminine", "male_masculine", None),
        ("Woman (including Trans Female/Trans Woman)", "Man (including Trans Male)", None),
        ("m", "h", ["m=female", "h=male"]),
        ("Frau", "Mann", {"frau": "female", "MANN": "male"}),
    ],
)
def test_sexes_are_understood_or_asked_for(female, male, sexes):
    table = people(sex=[female] * N_WELL + [male] * N_ILL)
    if sexes:
        with pytest.raises(TableError, match="unclear who is female"):
            sn.build_norms(table)
    norms = sn.build_norms(table, sexes=sexes)
    patient = pd.DataFrame({"speaker": ["p"], "f": [500], "sex": ["female"]})
    assert sn.score(patient, norms).features["position"].item() == "above"


def test_codes_for_sex_serve_only_among_themselves():
    table = people(sex=[1] * N_WELL + [2] * N_ILL)
    norms, patient = sn.build_norms(table), table[:1].assign(f=500)
    assert sn.score(patient, norms).features["position"].item() == "above"
    with pytest.raises(TableError, match="sex holds 1"):
        sn.score(patient, sn.build_norms(table, sexes={1: "female", 2: "male"}))
    with pytest.raises(TableError, match="sex holds 1"):
        sn.measure_corpus(patient.assign(path="a.wav", task="rainbow"), groups="formants")


def test_released_norms_that_say_w_still_judge_a_woman(tmp_path):
    table = people(sex=["f"] * N_WELL + ["m"] * N_ILL)
    sn.write_norms(sn.build_norms(table), tmp_path)
    reference = tmp_path / "reference.json"
    reference.write_text(reference.read_text().replace('"female"', '"w"'))
    scores = sn.score(table[:1].assign(f=500, sex="w"), tmp_path)
    assert scores.features["position"].item() == "above"


@pytest.mark.parametrize("then", [{"revision": 1}, {"revisions": {"m0": 1, "m1": 1}}])
def test_old_norms_score_every_feature_that_has_not_changed(then, tmp_path):
    old, new = (cohort(100, features=2, seed=seed, shift=2) for seed in (0, 1))
    old.attrs["settings"], new.attrs["settings"] = then, {"revisions": {"m0": 2, "m1": 1}}
    sn.write_norms(sn.build_norms(old, by=[]), tmp_path)
    reference = json.loads((tmp_path / "reference.json").read_text())
    (tmp_path / "reference.json").write_text(json.dumps(reference | {"measurement": then}))

    scores = sn.score(new, tmp_path)
    assert set(scores.features.query("position != ''")["feature"]) == {"m1"}
    assert set(scores.takes["n_scored"]) == {1}
    *_, report = sn.write_scores(scores, tmp_path / "scores")
    assert "another revision of their method: m0." in report.read_text(encoding="utf-8")
    with pytest.raises(sn.SpeechnormsError, match="different revisions of m0"):
        sn.predict(new, sn.classify(old, "group", folds=2))
    new.attrs["settings"] = {"revisions": {"m0": 2, "m1": 2}}
    with pytest.raises(sn.SpeechnormsError, match="different revisions of m0, m1"):
        sn.score(new, tmp_path)


def test_controls_with_a_diagnosis_are_asked_about_and_left_out_by_both_commands():
    table = people(group=["control"] * 90 + ["PD"] * 30, diagnosis=["none"] * 70 + ["ALS"] * 50)
    with pytest.raises(TableError, match=r"controls have diagnosis none \(70\), ALS \(20\)"):
        sn.build_norms(table)
    controls = ["group=control", "diagnosis=none"]
    assert sn.build_norms(table, controls=controls).n_speakers == 70
    found = sn.classify(table, "group", controls=controls, folds=2).metrics
    assert (found["n_speakers"], found["n_positive"]) == (100, 30)


def test_a_result_keeps_none_but_not_the_word_that_everyone_is_healthy():
    dataset = read_dataset(labelled("stage", "none", ["1", "2"]), controls="all")
    frame = for_python(dataset.table, dataset.dictionary())
    assert sn.build_norms(frame, features="f").n_speakers == N_WELL + N_ILL
    assert sn.build_norms(frame, features="f", controls="stage=none").n_speakers == N_WELL
    with pytest.raises(TableError, match="pd: 0"):
        sn.build_norms(frame.assign(pd=[0] * N_WELL + [1] * N_ILL), features="f")


def test_milliseconds_are_no_dates():
    times = np.random.default_rng(0).integers(20_000, 45_000, 120)
    for table in (people(reading_ms=times), people(reading=times, age=np.arange(120) // 2 + 20)):
        assert len(sn.build_norms(table).provenance.settings["features"]) == 2


def test_a_role_outranks_a_name_or_is_refused():
    table = people(sex="x", gender=["f", "m"] * 60, age=range(120))
    assert sn.build_norms(table, roles="gender=sex", by="sex").cells[1].sample.n_speakers == 60
    with pytest.raises(TableError, match="a column named age cannot have the role metadata"):
        sn.build_norms(table, roles="age=metadata")


def test_a_speaker_in_two_groups_is_refused_as_classify_refuses_them():
    table = people(group=["control"] * N_WELL + ["PD"] * N_ILL)
    with pytest.raises(TableError, match="s70 has group 'PD', but is a control in another row"):
        sn.build_norms(pd.concat([table, table[70:71].assign(group="control")]))


@pytest.mark.parametrize(
    ("dictionary", "cause"),
    [("name,excludes\nill,yes", "no speaker has ill 'yes'"), ("name,role,exclude", "to excludes")],
)
def test_a_slip_in_a_dictionary_pools_nobody(tmp_path, dictionary, cause):
    labelled("ill", "nein", "ja").to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "t.dictionary.csv").write_text(dictionary)
    with pytest.raises(TableError, match=cause):
        sn.build_norms(tmp_path / "t.csv")


def test_speakers_who_were_not_measured_are_no_group():
    table = people(g=np.arange(120) / 7)
    table.loc[N_WELL:, ["f", "g"]] = np.nan
    assert sn.build_norms(table).cells[0].sample.n_speakers == N_WELL


def test_adoption_goes_by_the_first_visit_in_any_order():
    first = people()[20:40].assign(visit=1)
    both = pd.concat([first, first.assign(visit=2, f=500)])
    norms = sn.build_norms(people()[:N_WELL])
    for table in (both, both[::-1]):
        assert sn.check_adoption(table, norms)["decision"].item() == "accept"


def test_frames_as_pandas_users_have_them():
    table = people(vector=list(np.eye(120)))
    norms = pickle.loads(pickle.dumps(sn.build_norms(table, features=table.columns[1:2])))
    assert norms.n_speakers == N_WELL + N_ILL
    with pytest.raises(TableError, match=r"HC \(70\), PD \(50\)"):
        sn.build_norms(pd.concat({"HC": table[:N_WELL], "PD": table[N_WELL:]}))
    with pytest.raises(sn.SpeechnormsError, match="not a pair"):
        sn.build_norms(table, controls=table["f"] < 100)


@pytest.mark.parametrize("declared", [{"roles": "Subject=speaker"}, {"speaker": "subject"}, {}])
def test_ids_that_look_like_measurements_stay_text(tmp_path, declared):
    ids = [f"{n / 100:.2f}" for n in range(100, 300)]
    pd.DataFrame({"Subject": ids, "f0": ids}).to_csv(tmp_path / "t.csv", index=False)
    if not declared:
        (tmp_path / "t.dictionary.csv").write_text("name,role\nSubject,speaker\n")
    dataset = read_dataset(tmp_path / "t.csv", floats=True, **declared)
    assert dataset.table["speaker"].tolist() == ids
    assert dataset.features == ["f0"]


def test_a_spreadsheet_s_error_is_neither_a_speaker_nor_a_word(tmp_path):
    (tmp_path / "m.csv").write_text(
        "speaker,task,transcript\na,rainbow,#N/A\nb,rainbow,The rainbow\n#N/A,#N/A,#N/A\n"
    )
    rows = sn.read_corpus(tmp_path / "m.csv").rows
    assert dict(zip(rows["speaker"], rows["transcript"], strict=True)) == {
        "a": "",
        "b": "The rainbow",
    }
