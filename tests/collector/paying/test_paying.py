from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector.models import Visit
from speechnorms.collector.paying import launch, ledger, pay, review, steer
from speechnorms.collector.paying.money import parse_cents, spending_lock
from speechnorms.collector.rehearsal.client import Client, Refused
from speechnorms.collector.runtime import open_study
from tests.collector.forked import ForkedCommand
from tests.collector.helpers import begin_visit, exported, say, silence

pytestmark = pytest.mark.both_modes

PAY = "/bulk-bonus-payments/.*/pay/"
APPROVE = "/submissions/.*/transition"
REWARD = 80


def paid(double):
    return {submission: amounts for submission, amounts in double.bonuses.items() if amounts}


@pytest.fixture
def approved(researcher, prolific):
    researcher.launch(5, "--yes")
    submission = researcher.participant()
    prolific.submit(submission)
    researcher.run("review", "--yes")
    return submission


def test_45_submissions_are_each_paid_exactly_once_through_a_crash(researcher, prolific, study):
    researcher.launch(45, "--yes")
    good = [researcher.participant() for _ in range(40)]
    poor = researcher.participant("poor")
    for submission in [*good, poor]:
        prolific.submit(submission)
    begun = [researcher.participant("begun") for _ in range(2)]
    timed_out = [researcher.participant() for _ in range(2)]
    for submission in begun:
        prolific.leave(submission)
    for submission in timed_out:
        prolific.leave(submission, "TIMED-OUT")

    prolific.fail("GET", "/submissions/", how="429", times=2)
    assert "To approve: 40, for 32.00 USD" in researcher.run("review")
    assert not any(prolific.approvals.values())
    prolific.fail("POST", APPROVE, how="lose_reply")
    for _ in range(2):
        researcher.run("review", "--yes")
    assert prolific.n_calls("POST", APPROVE) == 1 + 40  # The reply to the first was lost.
    researcher.run("review", "--request-return", poor, "--yes")
    prolific.leave(poor)

    assert "To pay: 5, 3.20 USD" in researcher.run("pay")
    assert not paid(prolific)
    for arguments in ([], ["--bonus", "0.25"]):
        with ForkedCommand("pay", study.folder, *arguments, "--yes") as process:
            prolific.after("POST", PAY, process.kill, times=1)  # paid, and we never hear of it
        assert process.returncode not in (0, 1)
        for _ in range(2):
            assert "Nothing is due" in researcher.run("pay", *arguments, "--yes")

    assert {s: n for s, n in prolific.approvals.items() if n} == dict.fromkeys(good, 1)
    assert paid(prolific) == (
        {submission: [25] for submission in good}
        | {submission: [REWARD] for submission in [poor, *timed_out]}
        | {submission: [REWARD // 2] for submission in begun}  # consent is one step of two
    )
    assert "REJECTED" not in {each["status"] for each in prolific.submissions.values()}


@pytest.mark.parametrize("how", ["500", "429"])
def test_a_bonus_of_unknown_fate_waits_for_a_person(
    researcher, prolific, approved, monkeypatch, how
):
    prolific.fail("POST", PAY, how=how)
    researcher.run("pay", "--bonus", "0.5", "--yes", fails=True)
    for extra in ([], ["--resend"], ["--label", "other"]):
        assert "not shown by the platform" in researcher.run(
            "pay", "--bonus", "0.5", "--yes", *extra
        )
    assert not paid(prolific)
    monkeypatch.setattr(ledger, "SETTLED_AFTER", timedelta(0))
    assert "To pay: 1, 0.50 USD" in researcher.run("pay", "--resend")
    for _ in range(2):
        researcher.run("pay", "--yes", "--resend")
    assert paid(prolific) == {approved: [50]}


def test_an_earlier_bonus_of_the_same_amount_is_not_taken_for_a_lost_one(
    researcher, prolific, approved
):
    researcher.run("pay", "--bonus", "0.5", "--yes")
    prolific.fail("POST", PAY, how="500")
    researcher.run("pay", "--bonus", "0.5", "--label", "second", "--yes", fails=True)
    assert "not shown by the platform" in researcher.run(
        "pay", "--bonus", "0.5", "--label", "second"
    )


def test_a_declined_bonus_is_simply_due_again(researcher, prolific, approved):
    prolific.fail("POST", PAY, how="400")
    researcher.run("pay", "--bonus", "0.5", "--yes", fails=True)
    researcher.run("pay", "--bonus", "0.5", "--yes")
    assert "another --label" in researcher.run("pay", "--bonus", "1", "--label", "Bonus ", "--yes")
    assert paid(prolific) == {approved: [50]}


def test_slips_and_two_terminals_pay_nothing(researcher, prolific, approved, study):
    assert "nobody" in researcher.run("pay", "--bonus", "1", "--to", "", "--yes", fails=True)
    assert not pay(study.folder, bonus_cents=100, to=[], yes=True).due
    assert len(pay(study.folder, bonus_cents=100, to=approved).due) == 1
    for slip, words in [
        (lambda: pay(study.folder, bonus_cents=0.5, yes=True), "whole cents"),
        (lambda: pay(study.folder, label="thanks", yes=True), "go with `bonus_cents`"),
        (lambda: launch(study.folder, "prolfic", places=1, url=""), "prolific or mturk"),
        (lambda: launch(study.folder, "Prolific", places=0, url=""), "from 1"),
        (lambda: steer(study.folder, "halt"), "pause, resume, stop"),
    ]:
        with pytest.raises(SpeechnormsError, match=words):
            slip()
    assert "over this study's limit" in researcher.run("pay", "--bonus", "50", "--yes", fails=True)
    with open_study(study.folder) as place, spending_lock(*place):
        assert "Another command" in researcher.run("pay", "--bonus", "1", "--yes", fails=True)
    assert not paid(prolific)


def test_part_pay_is_made_up_if_the_visit_is_finished_later(researcher, prolific, study):
    researcher.launch(5, "--yes")
    query = prolific.arrive(next(iter(prolific.studies)))
    client = begin_visit(researcher.url, study, arrival=query)
    prolific.leave(query["SESSION_ID"], "TIMED-OUT")
    researcher.run("pay", "--yes")
    say(client, study.tasks[0])
    client.put("visit/completion")
    for _ in range(2):
        researcher.run("pay", "--yes")
    assert paid(prolific) == {query["SESSION_ID"]: [REWARD // 2, REWARD // 2]}


def test_withdrawing_costs_nobody_their_pay(researcher, prolific, study):
    researcher.launch(5, "--yes")
    finished, query = researcher.participant(), prolific.arrive(next(iter(prolific.studies)))
    say(begin_visit(researcher.url, study, arrival=query), study.tasks[0], silence())
    prolific.submit(finished)
    prolific.leave(query["SESSION_ID"])
    for submission in (finished, query["SESSION_ID"]):
        researcher.run("withdraw", submission, "--yes")
    researcher.run("review", "--yes")
    researcher.run("pay", "--yes")
    assert (prolific.approvals[finished], paid(prolific)) == (1, {query["SESSION_ID"]: [REWARD]})


def test_a_bonus_that_was_accepted_but_never_shows_is_reported(
    researcher, prolific, approved, monkeypatch
):
    prolific.delay_bonuses = True
    researcher.run("pay", "--bonus", "0.5", "--yes")
    assert "not shown" not in researcher.run("pay")
    monkeypatch.setattr(ledger, "SETTLED_AFTER", timedelta(0))
    assert "not shown" in researcher.run("pay")
    prolific.fail("POST", PAY, how="400")  # which says nothing of the first try
    researcher.run("pay", "--resend", "--yes", fails=True)
    assert "not shown" in researcher.run("pay", "--bonus", "0.5", "--yes")
    prolific.settle()
    assert "not shown" not in researcher.run("pay", "--resend", "--yes")
    assert paid(prolific) == {approved: [50]}


def test_a_top_up_makes_the_least_hourly_pay(researcher, prolific, approved):
    for _ in range(2):
        researcher.run("pay", "--top-up", "--yes")
    assert paid(prolific) == {approved: [134 - REWARD]}  # ten minutes at 8.00 an hour, rounded up


@given(st.integers(1, 99_999), st.sampled_from(".,"))
def test_amounts_are_read_exactly(cents, mark):
    assert parse_cents(f"{cents // 100}{mark}{cents % 100:02}") == cents


@pytest.mark.parametrize("typed", ["", "0", "-1", "1.005", "1,000", "1e2", "50c"])
def test_an_unclear_amount_is_refused(typed):
    with pytest.raises(SpeechnormsError, match="Write dollars or pounds"):
        parse_cents(typed)


def test_review_lists_mismatches_both_ways_and_approves_none_of_them(researcher, prolific, study):
    researcher.launch(9, "--yes")
    doubtful = [researcher.participant(work) for work in ("none", "begun", "poor")]
    doubtful += [researcher.participant(seed=77) for _ in range(2)]
    for submission in doubtful:
        prolific.submit(submission)
    prolific.down = True
    stray = {"PROLIFIC_PID": "p1", "SESSION_ID": "stray", "STUDY_ID": next(iter(prolific.studies))}
    begin_visit(researcher.url, study, arrival=stray)
    prolific.down = False
    output = researcher.run("review", "--yes")
    for line in [
        f"no visit here: 1. Consider asking for a return.\n  {doubtful[0]}",
        f"finishing: 1. Consider asking for a return, then pay.\n  {doubtful[1]}",
        "poor or repeated audio: 3. Listen",
        "poor: max_phonation",
        "repeated audio",
        "no submission read from the platform: 1\n  stray",
    ]:
        assert line in output
    assert not any(prolific.approvals.values())
    short = ["--reject", doubtful[0], "--message", "No.", "--approve", doubtful[2], "--yes"]
    assert "at least 100" in researcher.run("review", *short, fails=True)
    assert not any(prolific.approvals.values())
    researcher.run("review", "--approve", doubtful[2], "--yes")
    assert "needs a message" in researcher.run(
        "review", "--reject", doubtful[0], "--yes", fails=True
    )
    researcher.run(
        "review", "--reject", doubtful[0], "--message", "No work was done. " * 6, "--yes"
    )
    statuses = [prolific.submissions[each]["status"] for each in doubtful[:3]]
    assert statuses == ["REJECTED", "AWAITING REVIEW", "APPROVED"]


def test_an_outage_turns_nobody_away_but_a_false_link_is_refused(researcher, prolific, study):
    researcher.launch(5, "--yes")
    query = prolific.arrive(next(iter(prolific.studies)))
    for change in ({"PROLIFIC_PID": "other"}, {"SESSION_ID": "unknown"}, {"SESSION_ID": "../x"}):
        with pytest.raises(Refused) as refusal:
            begin_visit(researcher.url, study, arrival=query | change)
        assert refusal.value.code == "bad_link"
    prolific.down = True
    submission = researcher.participant()
    prolific.down = False
    prolific.submit(submission)
    assert not review(study.folder, approve=[], yes=True).approved
    researcher.run("review", "--yes")
    assert prolific.approvals[submission] == 1
    with open_study(study.folder) as (session, _):
        assert session.scalars(select(Visit.verified)).all() == [True]


@pytest.mark.only_mode("local")
def test_a_participant_s_unconfirmed_visits_become_one_speaker(researcher, prolific, study):
    researcher.launch(5, "--yes")
    queries = [prolific.arrive(next(iter(prolific.studies)), who) for who in ("p1", "p1", "p2")]
    prolific.down = True
    for query in queries:
        begin_visit(researcher.url, study, arrival=query)
    prolific.down = False
    cases = review(study.folder).cases
    assert len({(case.visit.participant_id, case.visit.speaker) for case in cases}) == 2


def test_a_participant_gets_their_visit_and_code_back_in_another_browser(
    researcher, prolific, approved, study
):
    [(study_id, posting)] = prolific.studies.items()
    participant = prolific.submissions[approved]["participant"]
    query = {"PROLIFIC_PID": participant, "SESSION_ID": approved, "STUDY_ID": study_id}
    state = Client(researcher.url).put("visit", {"arrival": query})
    code = posting["completion_codes"][0]["code"]
    assert state["completion_code"] == code
    assert state["return"]["url"] == f"https://app.prolific.com/submissions/complete?cc={code}"
    [row] = exported(study)
    assert not {participant, approved, study_id} & {str(cell) for cell in row.values()}
