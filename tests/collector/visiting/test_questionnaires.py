"""Scales, conditions, messages and screening, from study.toml to the corpus."""

import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from speechnorms.analysis.dataset.health import unhealthy
from speechnorms.analysis.dataset.reading import read_dataset
from speechnorms.analysis.tables import read_table
from speechnorms.collector.export import export_corpus
from speechnorms.collector.models import Speaker, Visit
from speechnorms.collector.rehearsal.answers import simulated_answers
from speechnorms.collector.rehearsal.client import Client, Refused
from speechnorms.collector.rehearsal.voices import Voice
from speechnorms.collector.review.overview import overview
from speechnorms.collector.runtime import open_study
from speechnorms.collector.study import StudyError, load_study
from speechnorms.collector.study.questions import Question
from speechnorms.collector.visiting import answers
from speechnorms.collector.web import create_app
from speechnorms.collector.withdrawal import withdraw
from tests.collector.helpers import ANSWERS, begin_visit, edit, performance, say
from tests.collector.questionnaire import CALM, HELPLINE, history, mood, with_questionnaire


@pytest.fixture
def study(study):
    return with_questionnaire(study)


def send(client, given):
    return client.put("visit/answers", {"answers": given})


def refusal(call, *arguments, **options):
    with pytest.raises(Refused) as raised:
        call(*arguments, **options)
    return str(raised.value)


@settings(max_examples=30)
@given(
    st.integers(-3, 3),
    st.lists(st.tuples(st.none() | st.integers(0, 4), st.booleans()), min_size=1),
)
def test_a_total_counts_reversed_items_from_the_other_end_and_is_never_partial(lowest, ticks):
    scores = list(range(lowest, lowest + 5))
    scale = Question(
        name="s",
        label="?",
        choices={str(score): "x" for score in [*scores[2:], *scores[:2]]},
        items=["x"] * len(ticks),
        total=True,
        reversed=[n for n, (_, is_reversed) in enumerate(ticks, 1) if is_reversed],
    )
    given = {f"s_{n}": "" if at is None else str(scores[at]) for n, (at, _) in enumerate(ticks, 1)}
    if "" in given.values():
        assert scale.sums(given) == {"s_total": ""}
    else:
        expected = sum((scores[::-1] if is_reversed else scores)[at] for at, is_reversed in ticks)
        assert scale.sums(given) == {"s_total": str(expected)}


def test_answers_go_page_by_page_into_the_corpus(server, study, tmp_path):
    client = begin_visit(server.url, study)
    assert "questions" in refusal(say, client, study.tasks[0])
    assert "mood_1" in refusal(send, client, history())
    assert "mood_2 must be one of" in refusal(send, client, mood(0, 4, 0, 0))
    for _ in range(2):  # The reply to the first may be lost.
        state = send(client, mood(3, 1, 3, 1) | {"mood_total": "0", "effort": "very"})
        assert (state["questions"], state["messages"]) == (["history"], [HELPLINE])
    assert send(client, history("asthma"))["questions"] == ["inhaler_days"]
    assert not send(client, {"inhaler_days": "3"})["needs_answers"]
    say(client, study.tasks[0])
    assert "closing questions" in refusal(client.put, "visit/completion")
    send(client, {"effort": "little"})
    assert client.put("visit/completion")["messages"] == [HELPLINE]

    for seed, closing in enumerate([{"effort": "little"}, None], 1):
        other = begin_visit(server.url, study, answers=CALM | {"inhaler_days": "7"})
        samples = performance(study.tasks[0].prompt, seed=seed)
        assert not say(other, study.tasks[0], samples)["visit"]["messages"]
        if closing:
            send(other, closing)

    manifest = export_corpus(study.folder, tmp_path / "corpus").manifest
    rows = read_table(manifest)
    columns = ["mood_2", "mood_feelings", "mood_total", "history_asthma", "inhaler_days", "effort"]
    assert sorted(rows[columns].to_numpy().tolist()) == [
        ["1", "5", "9", "yes", "3", "little"],
        ["3", "0", "0", "no", "", ""],
        ["3", "0", "0", "no", "", "little"],
    ]
    dataset = read_dataset(manifest)
    assert {dataset.roles[name] for name in columns} == {"covariate"}
    assert dataset.columns["mood_total"].unit == "points"
    rules = {why: list(rows["mood_total"][who]) for why, who in unhealthy(dataset, dataset, ())}
    assert rules["Excluded by mood_total"] == ["9"]
    assert rules["Excluded by closing-questions"] == ["0"]
    defined = pd.read_csv(manifest.with_name("dictionary.csv"), index_col="column")
    assert "3 minus the answer: mood_2" in defined["description"]["mood_total"]
    assert "only if history is asthma" in defined["values"]["inhaler_days"]


def test_someone_screened_out_stays_out_takes_no_place_and_can_withdraw(server, study, tmp_path):
    given = ANSWERS | mood(0, 3, 0, 2) | history("stroke")
    client = begin_visit(server.url, study, answers=given, arrival={"id": "panel-7"})
    send(client, CALM)
    state = client.put("visit/completion")
    assert (state["screened_out"], state["completion_code"]) == (True, None)
    assert state["return"]["url"] == "https://panel.example.org/out?id=panel-7"
    assert state["messages"] == [HELPLINE]
    assert state["withdrawal_key"]
    assert "screened out" in refusal(say, client, study.tasks[0])
    assert "taken part" in refusal(begin_visit, server.url, study, arrival={"id": "panel-7"})
    for _ in range(3):  # The link has three places.
        begin_visit(server.url, study, answers=CALM)
    assert "places" in refusal(Client(server.url).put, "visit", {"consent": study.consent_digest})

    with open_study(study.folder) as (session, _):
        counts = overview(session, study)
    assert (counts.n_started, counts.n_screened_out, counts.n_completed) == (4, 1, 0)
    assert sum(step.n_stopped for step in counts.stages) == 3
    datasheet = export_corpus(study.folder, tmp_path / "corpus").manifest.with_name("DATASHEET.md")
    assert "screened out, and are not in this corpus | 1 |" in datasheet.read_text("utf-8")
    withdraw(study.folder, "panel-7", yes=True)
    with open_study(study.folder) as (session, _):
        visit = session.query(Visit).filter_by(participant_id="panel-7").one()
        assert (visit.answers, visit.answered_by) == (None, None)


def test_whoever_shares_a_panel_id_sees_only_the_messages_of_their_own_answers(server, study):
    panel = {"id": "panel-7"}
    earlier = begin_visit(server.url, study, answers=CALM, arrival=panel)
    speaker = begin_visit(server.url, study, answers=mood(0, 3, 0, 2), arrival=panel)
    later = begin_visit(server.url, study, answers=history(), arrival=panel)
    seen = [client.put("visit", {})["messages"] for client in (earlier, speaker, later)]
    assert seen == [[], [HELPLINE], []]


def test_a_patient_is_not_screened_and_a_later_visit_asks_the_scale_again(study, place):
    edit(study.folder / "study.toml", 'name = "history"', 'name = "history"\nask = "once"')
    study, (session, _) = load_study(study.folder), place
    speaker = Speaker(simulated=False, is_patient=True)

    def new_visit():
        visit = Visit(
            speaker=speaker, browser="", recruiter="link", consent_digest=study.consent_digest
        )
        session.add(visit)
        session.commit()
        return visit

    answer = partial(answers.answer, session, study, token="t", are_tasks_done=False)
    first, given = new_visit(), CALM | history("stroke", "asthma") | {"inhaler_days": "2"}
    answer(first, given)
    assert not first.has_ended
    second = new_visit()
    assert answers.questions_to_ask(session, study, second) == ["symptoms"]
    answer(second, {"symptoms": "no"})
    assert answers.questions_to_ask(session, study, second) == ["mood"]
    answer(second, mood(1, 3, 0, 0))
    assert second.answers == first.answers | dict.fromkeys(
        ["mood_1", "mood_feelings", "mood_total"], "1"
    )


def test_a_skipped_item_does_not_undo_a_rule_that_the_others_meet(server, study, tmp_path):
    edit(study.folder / "study.toml", "total = true", "total = true\noptional = true")
    study = load_study(study.folder)
    messages = study.settings.questionnaire.messages
    assert messages(mood(3, 0, 2, "") | {"mood_total": ""}) == [HELPLINE]
    assert messages(mood(3, 0, 1, "") | {"mood_total": ""}) == []

    for seed in (1, 2):
        client = begin_visit(server.url, study, answers=CALM)
        say(client, study.tasks[0], performance(study.tasks[0].prompt, seed=seed))
    with open_study(study.folder) as (session, _):  # The server's scale is not optional.
        for visit, score in zip(session.query(Visit).all(), (1, 2), strict=True):
            visit.answers = visit.answers | mood(3, 0, score, "") | {"mood_total": ""}
            assert study.settings.excludes(visit.answers) == (score == 2)
        session.commit()
    dataset = read_dataset(export_corpus(study.folder, tmp_path / "corpus").manifest)
    who = dict(unhealthy(dataset, dataset, ()))["Excluded by skipped-items"]
    assert list(dataset.answers("mood_3")[who]) == ["2"]


def test_simulated_speakers_pass_the_screening_with_varied_totals(study):
    scale, several = study.settings.questions[3:5]
    rng, voice = np.random.default_rng(0), Voice.random(0)
    crowd = [simulated_answers([scale, several], voice, rng) for _ in range(60)]
    assert {each["history_stroke"] for each in crowd} == {"no"}
    assert {int(scale.sums(each)["mood_total"]) for each in crowd} == set(range(8))


def test_mistakes_say_where_what_and_what_to_do(study):
    path = study.folder / "study.toml"
    text = path.read_text("utf-8")
    for old, new, error in [
        (
            '{ history = "',
            '{ histroy = "',
            '("inhaler_days"): only_if names histroy, which is no question',
        ),
        ('{ history = "asthma" }', '{ effort = "very" }', "effort, which is not answered before"),
        ('history = "asthma"', 'history = "Asthma"', "equals sign: asthma, reflux, stroke."),
        ('history = "asthma"', "history = true", "only_if.history has True. Write choices"),
        ('= ["stroke"]', '= ""', "screen_out has ''. Write choices"),
        ("reversed = [2]", "reversed = [5]", '("mood"): reversed has 5, but the scale has no such'),
        ('0 = "Never"', 'never = "Never"', "'never', which cannot be added up"),
        ('name = "effort"', 'name = "mood_total"', "would both have a column called mood_total"),
        (
            "= { at_least = 8 }\n",
            "= [8, 12]\n",
            "mood_total is a number from 0 to 12. Write bounds",
        ),
        ("= { at_least = 8 }\n", "= { at_least = 13 }\n", "mood_total runs from 0 to 12"),
        ("= { at_least = 8 }\n", "= { above = 8 }\n", "exclude_from_norms has {'above': 8}. Write"),
        ("= { at_least = 8 }\n", "= { at_least = 8, at_most = 2 }\n", "which no number is"),
        ("{ mood_4 =", "{ mood_5 =", "[[messages]] number 1: only_if names mood_5"),
        (
            "after_tasks = true",
            'after_tasks = true\nscreen_out = "very"',
            "Ask it before the tasks",
        ),
    ]:
        assert old in text
        path.write_text(text.replace(old, new, 1), "utf-8")
        with pytest.raises(StudyError, match=re.escape(error)):
            load_study(study.folder)


@pytest.mark.both_modes
def test_a_scale_cannot_be_reordered_or_rescored_once_a_real_speaker_has_answered(server, study):
    path = study.folder / "study.toml"
    begin_visit(server.url, study, answers=CALM, simulated=True)
    edit(path, "reversed = [2]", "reversed = [3]")
    create_app(study.folder)
    begin_visit(server.url, study, answers=CALM)
    served = path.read_text("utf-8")
    for old, new, named in [
        ("reversed = [3]", "reversed = [2]", "the sum mood_feelings"),
        ('"I felt low",', '"I felt tense", "I felt low",', 'the place of "I felt low"'),
        ('0 = "Never", 1 = "On some days"', '1 = "Never", 0 = "On some days"', '"Never"'),
    ]:
        path.write_text(served.replace(old, new), "utf-8")
        with pytest.raises(StudyError, match=f'{named} in the scale "mood"'):
            create_app(study.folder)
    path.write_text(served.replace("slept badly", "slept poorly"), "utf-8")
    create_app(study.folder)
