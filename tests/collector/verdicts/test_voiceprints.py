"""Whose voiceprints are made, which pairs the researcher is asked about, and what is erased."""

import sys
from datetime import timedelta

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import delete, func, select

from speechnorms.analysis import voices as encoding
from speechnorms.analysis.audio import RATE_HZ
from speechnorms.analysis.prompts import Prompt
from speechnorms.collector.backups import back_up, restore
from speechnorms.collector.erasure import erase, finish_erasures
from speechnorms.collector.export import export_corpus
from speechnorms.collector.models import (
    Duplicate,
    Speaker,
    Take,
    VoicePair,
    Voiceprint,
    now,
)
from speechnorms.collector.rehearsal.voices import Voice
from speechnorms.collector.results.inputs import reference_inputs
from speechnorms.collector.review import voices
from speechnorms.collector.review.decision import record
from speechnorms.collector.review.selection import left_out
from speechnorms.collector.review.summary import summaries
from speechnorms.collector.runtime import open_study, register_versions
from speechnorms.collector.serving.background import BackgroundJobs
from speechnorms.collector.store import database
from speechnorms.collector.study import StudyError, load_study
from speechnorms.collector.verdicts import duplicates, voiceprints
from speechnorms.collector.web import create_app
from speechnorms.collector.withdrawal import withdraw
from tests.collector.helpers import eventually
from tests.collector.stored import all_stored, everything
from tests.collector.voiceprints import add_speech, answer, plant, turned


@pytest.fixture
def study(study):
    return turned(study, on=True)


@pytest.fixture
def session(place):
    return place[0]


@pytest.fixture
def visit_by(place, study):
    """Add a finished visit whose voiceprint is that of a person, who is given by a number."""

    def add(person, **more):
        take = add_speech(*place, study, **more)
        plant(place[0], take, person)
        return take

    return add


def asked(session):
    voiceprints.compare(session)
    pairs = voices.voices(session).unanswered
    return {(pair.doubt, pair.later.take_id, pair.earlier.take_id) for pair in pairs}


def n_rows(session, table):
    return session.scalar(select(func.count()).select_from(table))


def test_the_consent_tells_of_voiceprints_only_if_they_are_on(new_study):
    on, path = turned(new_study, on=True), new_study.folder / "consent.md"
    assert "biometric" in on.consent
    assert "voiceprint" not in new_study.consent.lower()
    assert "<!--" not in on.consent + new_study.consent
    for own in ("I agree.", "Yes.\n<!-- if voiceprints -->\n \n<!-- end if -->"):
        path.write_text(own, encoding="utf-8")
        with pytest.raises(StudyError, match="no passage that tells speakers"):
            create_app(on.folder)
    path.write_text("Yes.\n<!-- if voiceprints -->\nVoiceprints.", encoding="utf-8")
    with pytest.raises(StudyError, match="not one of a pair"):
        turned(on, on=False)


@pytest.mark.only_mode("shared")
def test_only_those_who_agreed_get_one_and_the_encoder_finds_a_second_account(place, study):
    session, text = (
        place[0],
        "The kettle is humming on the stove, and the cat is asleep by the door.",
    )
    first, second = (
        add_speech(*place, study, voice.perform(Prompt(kind="reading", text=text), RATE_HZ))
        for voice in (Voice.random(1), Voice.random(1).on_day(1))
    )
    before = turned(study, on=False)
    register_versions(session, before)
    turned(before, on=True)
    add_speech(*place, before)
    add_speech(*place, study, simulated=True)
    add_speech(*place, study, speaker=Speaker(simulated=False, is_patient=True))
    add_speech(*place, study, accepted=False)
    add_speech(*place, study, stimulus_digest=study.tasks[0].stimulus)  # a vowel
    copy, under_way = add_speech(*place, study), add_speech(*place, study)
    under_way.visit.completed_at = None
    session.add(Duplicate(take_id=copy.id, earlier_take_id=first.id, likeness=1))
    assert not voiceprints.pending(session)  # Any of them could still turn out to be a copy.
    duplicates.check_pending(*place)

    assert voiceprints.check_pending(*place) == ""
    assert set(session.scalars(select(Voiceprint.take_id))) == {first.id, second.id}
    assert asked(session) == {("other_account", second.id, first.id)}
    under_way.finished_at = now() - timedelta(hours=2)
    assert voiceprints.pending(session) == [under_way.id]


def test_a_doubt_changes_no_corpus_and_an_answer_sticks(session, visit_by, study, tmp_path):
    def usable():
        return [visit.visit_id for visit in summaries(session) if visit.is_usable(study)]

    first, other, second = takes = [visit_by(0), visit_by(1), visit_by(0)]
    assert asked(session) == {("other_account", second.id, first.id)}
    assert [visit.needs_a_look for visit in summaries(session)] == [False, False, True]
    assert len(usable()) == 3
    done = export_corpus(study.folder, tmp_path / "corpus")
    assert (done.n_takes, "they hold: 1." in done.warnings[0]) == (3, True)
    digest = reference_inputs(session, include_rehearsal=False).digest

    answer(session, second, first, is_one_person=True)
    assert usable() == [first.visit_id, other.visit_id]
    assert reference_inputs(session, include_rehearsal=False).digest != digest
    done = export_corpus(study.folder, tmp_path / "corpus", all_takes=True)
    assert (done.n_takes, done.n_visits_left_out, done.warnings) == (2, {"other_account": 1}, ())
    assert {visit.decision for visit in summaries(session)} == {"undecided"}
    record(session, first.visit_id, "held")
    assert left_out(session, takes).keys() == {first.id}

    answer(session, second, first, is_one_person=False)
    visit_by(0, speaker=second.visit.speaker)
    assert not asked(session)
    assert not any(visit.needs_a_look for visit in summaries(session))


def test_a_later_visit_in_another_voice_is_asked_about_once(session, visit_by):
    first, stranger = visit_by(0), visit_by(1)
    other, own = (visit_by(person, speaker=first.visit.speaker) for person in (1, 0))
    assert asked(session) == {("other_voice", other.id, first.id)}
    answer(session, other, first, "other_voice", is_one_person=False)
    visit_by(2)
    assert not asked(session)
    assert left_out(session, [first, stranger, other, own]) == {other.id: "other_voice"}


@pytest.mark.only_mode("shared")
def test_accounts_that_share_audio_or_are_joined_are_not_asked_about(place, study, visit_by):
    session, (first, second, third, fourth) = place[0], map(visit_by, (0, 0, 1, 1))
    assert len(asked(session)) == 2
    copy = add_speech(*place, study, speaker=second.visit.speaker)
    session.add(Duplicate(take_id=copy.id, earlier_take_id=first.id, likeness=1))
    fourth.visit.speaker = third.visit.speaker
    assert not asked(session)


@settings(max_examples=4, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(people=st.lists(st.integers(0, 2), min_size=3, max_size=5), order=st.randoms())
def test_true_answers_in_any_order_count_each_person_once(session, visit_by, people, order):
    session.execute(delete(Take))
    takes, n_answers = [visit_by(person) for person in people], 0
    while pairs := sorted(asked(session)):
        doubt, later, earlier = order.choice(pairs)
        n_answers += voices.answer(session, later, earlier, doubt, is_one_person=True)
    kept = [n for n, take in enumerate(takes) if take.id not in left_out(session, takes)]
    assert kept == sorted(map(people.index, set(people)))
    assert n_answers == len(people) - len(kept)


def test_a_withdrawal_erases_them_here_and_in_the_backup(session, visit_by, study, tmp_path):
    first, second, *_ = map(visit_by, (0, 0, 1, 1))
    assert len(asked(session)) == 2
    answer(session, second, first, is_one_person=True)
    vector, backup = session.get(Voiceprint, second.id).vector, tmp_path / "backup"
    session.commit()
    back_up(study.folder, backup)
    assert vector in all_stored(study)
    assert vector in everything(backup)
    [held] = withdraw(study.folder, second.visit.speaker_pseudonym, yes=True)
    assert held.other_accounts == (first.visit.speaker_pseudonym,)
    back_up(study.folder, backup)
    assert vector not in all_stored(study) + everything(backup)
    assert (n_rows(session, Voiceprint), n_rows(session, VoicePair)) == (3, 1)


@pytest.mark.both_modes
def test_a_withdrawal_during_the_work_brings_nothing_back(place, study, visit_by, monkeypatch):
    def withdrawing(take, result):
        erase(*place, [take.visit.speaker_pseudonym], by="link")
        return result

    session, (_, second) = place[0], map(visit_by, (0, 0))
    listing = encoding.similar_pairs
    monkeypatch.setattr(encoding, "similar_pairs", lambda all_: withdrawing(second, listing(all_)))
    assert not asked(session)
    third = add_speech(*place, study)
    duplicates.check_pending(*place)
    voiceprints.make(*place, lambda *_: withdrawing(third, None), third.id)
    assert n_rows(session, Take) == 1
    assert (n_rows(session, Voiceprint), n_rows(session, VoicePair)) == (1, 0)


def test_turning_them_off_erases_all_but_the_answers(place, visit_by, study, tmp_path, monkeypatch):
    session, takes = place[0], list(map(visit_by, (0, 0, 1, 1)))
    asked(session)
    answer(session, takes[1], takes[0], is_one_person=True)
    vectors = session.scalars(select(Voiceprint.vector)).all()
    back_up(study.folder, tmp_path / "backup")
    turned(study, on=False)
    voiceprints.switch(session, is_on=False)
    with monkeypatch.context() as crash:
        crash.setattr(database, "vacuum", sys.exit)
        with pytest.raises(SystemExit):
            finish_erasures(*place)
    with open_study(study.folder):
        assert not any(vector in all_stored(study) for vector in vectors)
    assert not voiceprints.pending(session)  # This holds for a node that has not restarted, too.
    assert (n_rows(session, VoicePair), left_out(session, takes).keys()) == (1, {takes[1].id})

    restore(tmp_path / "backup", tmp_path / "restored")
    for is_on, n_expected in ((True, (4, 2)), (False, (0, 1))):
        turned(load_study(tmp_path / "restored"), on=is_on)
        with open_study(tmp_path / "restored") as (restored, _):
            assert (n_rows(restored, Voiceprint), n_rows(restored, VoicePair)) == n_expected


def test_a_server_says_that_its_encoder_is_broken_and_the_work_waits(
    place, study, monkeypatch, caplog, whisper
):
    add_speech(*place, study)
    duplicates.check_pending(*place)
    with monkeypatch.context() as broken:
        broken.setattr(encoding, "load_encoder", lambda: {}["weights"])
        jobs = BackgroundJobs(create_app(study.folder, recogniser=whisper))
        jobs.start()
        eventually(lambda: "encoder cannot be loaded" in caplog.text)
        jobs.stop()
        assert "compared with others: 1. The speaker encoder" in voiceprints.check_pending(*place)
    assert voiceprints.check_pending(*place) == ""
    assert n_rows(place[0], Voiceprint) == 1
