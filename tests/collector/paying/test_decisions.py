"""Pay, quotas and export follow one decision, whether a command or the dashboard made it."""

import re
from datetime import timedelta

import pytest
from sqlalchemy import select, update

from speechnorms.analysis.tables import read_table
from speechnorms.analysis.verdict import Unusable
from speechnorms.collector.models import Take, Visit, now
from speechnorms.collector.paying import reconcile, review, steer
from speechnorms.collector.paying.approvals import RETURN_REASON
from speechnorms.collector.review.decision import record
from speechnorms.collector.runtime import open_study
from speechnorms.collector.verdicts import backlog, duplicates
from speechnorms.collector.withdrawal import withdrawals
from tests.collector.helpers import begin_visit, eventually, exported, performance, say
from tests.collector.prolific_flow import REJECTION
from tests.collector.web.test_dashboard import Researcher as Dashboard

REWARD = 80


class Desk:
    """A launched study, as its researcher sees it from the terminal and the dashboard."""

    def __init__(self, researcher, app):
        self.run, self.prolific, self.study = researcher.run, researcher.double, researcher.study
        self.participant, self.dashboard = researcher.participant, Dashboard(app)
        self.url = researcher.url
        researcher.launch(9, "--yes")

    def submitted(self, *work, **options):
        self.prolific.submit(submission := self.participant(*work, **options))
        return submission

    def original_and_copy(self):
        pair = [self.submitted(seed=77) for _ in range(2)]
        self.run("review")
        return pair

    def visit(self, submission):
        return self.dashboard.stored(Visit, submission_id=submission)

    def page_of(self, submission):
        return " ".join(self.dashboard.page(f"visits/{self.visit(submission).id}").text.split())

    def decide(self, submission, decision):
        path = f"visits/{self.visit(submission).id}/decision"
        return self.dashboard.post(path, decision=decision).status_code

    def refuse_take(self, submission):
        take = self.dashboard.stored(Take, visit_id=self.visit(submission).id)
        self.dashboard.post(f"takes/{take.id}/verdict", accepted="no")

    def preview(self, path, **fields):
        """Gives the confirmation's text, and a function that presses its button."""
        page = self.dashboard.parsed(self.dashboard.post(f"submissions/{path}", **fields))
        sent = {"confirmed": "yes"}
        for field in page.select("main form input:not([name=csrf_token])"):
            sent.setdefault(field["name"], []).append(field["value"])
        sent |= {area["name"]: area.text for area in page.select("textarea")}

        def confirm(**typed):
            reply = self.dashboard.post(f"submissions/{path}", **sent | typed)
            return self.dashboard.page("submissions").text if reply.location else reply.text

        return " ".join(page.text.split()), confirm

    def in_corpus(self, **options):
        visits = [row["visit"] for row in exported(self.study, **options)]
        return [self.dashboard.stored(Visit, id=visit).submission_id for visit in visits]

    @property
    def rewarded(self):
        return list(self.prolific.approvals.elements())

    @property
    def bonuses(self):
        return {submission: cents for submission, cents in self.prolific.bonuses.items() if cents}

    @property
    def n_usable(self):
        return int(self.dashboard.page("").select("dd")[2].text)

    @property
    def n_to_look_at(self):
        n_in_queue = sum("Needs a look" in row for row in self.dashboard.rows("review"))
        assert int(self.dashboard.page("").select("dd")[3].text) == n_in_queue
        return n_in_queue


@pytest.fixture
def desk(researcher, server):
    return Desk(researcher, server.app)


@pytest.mark.both_modes
def test_someone_asked_to_return_is_not_paid_counted_or_exported(desk):
    by_us, on_prolific, other = (desk.submitted() for _ in range(3))
    desk.run("review", "--request-return", by_us, "--yes")
    desk.decide(on_prolific, "approved")
    desk.prolific.submissions[on_prolific]["return_requested"] = "2027-01-01T00:00:00Z"
    assert "Asked to return: 2" in desk.run("review", "--yes")
    assert (desk.rewarded, desk.in_corpus(), desk.n_usable) == ([other], [other], 1)
    assert desk.decide(by_us, "undecided") == 409
    desk.decide(by_us, "approved")
    desk.run("review", "--yes")
    assert (desk.rewarded, desk.in_corpus()) == ([other, by_us], [by_us, other])


@pytest.mark.parametrize("by", ["command", "dashboard"])
def test_a_hold_stops_every_kind_of_pay_until_it_is_lifted(desk, by):
    waiting, left = desk.submitted(), desk.participant()
    desk.prolific.leave(left, "TIMED-OUT")
    for each in (waiting, left):
        desk.run("review", "--hold", each, "--yes") if by == "command" else desk.decide(
            each, "held"
        )
    desk.run("review", "--yes")
    assert left in desk.run("pay", "--yes")
    assert (desk.rewarded, desk.bonuses, desk.in_corpus(), desk.n_usable) == ([], {}, [], 0)
    assert [row["flags"] for row in exported(desk.study, all_takes=True)] == ["held"] * 2
    for each in (waiting, left):
        desk.decide(each, "undecided")
    desk.run("review", "--yes")
    desk.run("pay", "--yes")
    assert (desk.rewarded, desk.bonuses) == ([waiting], {left: [REWARD]})
    desk.decide(waiting, "held")
    desk.run("pay", "--bonus", "0.5", "--yes")
    assert (waiting in desk.bonuses, desk.in_corpus()) == (False, [left])


def test_a_hold_made_while_review_runs_is_not_overridden(desk):
    late, other = desk.submitted(), desk.submitted()

    def hold_meanwhile(*_):
        with open_study(desk.study.folder) as (session, _):
            record(session, desk.visit(late).id, "held")
            session.commit()

    desk.prolific.before("POST", "request-return", hold_meanwhile)
    review(desk.study.folder, approve=late, request_return=other, yes=True)
    assert (desk.rewarded, desk.visit(late).decision) == ([], "held")
    desk.decide(late, "undecided")
    desk.prolific.before("POST", "transition", hold_meanwhile)
    review(desk.study.folder, yes=True)
    assert (desk.rewarded, desk.in_corpus()) == ([late], [])


@pytest.mark.both_modes
def test_withdrawing_does_not_turn_silence_into_finished_work(desk):
    silent = desk.submitted("poor")
    desk.run("withdraw", silent, "--yes")
    assert "poor: max_phonation, withdrawn" in desk.run("review", "--yes")
    assert (desk.rewarded, desk.n_to_look_at) == ([], 1)
    desk.run("review", "--request-return", silent, "--yes")
    assert desk.n_to_look_at == 0


@pytest.mark.parametrize("how", ["refused", "rejected", "rejected on Prolific", "asked to return"])
def test_turning_the_copy_down_clears_the_original_and_the_queue(desk, how):
    original, copy = desk.original_and_copy()
    assert (desk.n_to_look_at, desk.in_corpus()) == (2, [])
    assert "Left out of the corpus: another visit’s take has" in desk.page_of(original)
    if how == "refused":
        desk.refuse_take(copy)
    elif how == "rejected":
        desk.run("review", "--reject", copy, "--message", REJECTION, "--yes")
    elif how == "asked to return":
        desk.run("review", "--request-return", copy, "--yes")
    else:
        desk.prolific.leave(copy, "REJECTED")
    desk.run("review", "--yes")
    assert (desk.rewarded, desk.in_corpus()) == ([original], [original])
    assert (desk.n_to_look_at, desk.n_usable) == (0, 1)
    assert "Goes into the corpus" in desk.page_of(original)


def test_refusing_the_original_does_not_pay_the_copier(desk):
    original, _ = desk.original_and_copy()
    desk.refuse_take(original)
    desk.run("review", "--yes")
    assert (desk.rewarded, desk.in_corpus(), desk.n_to_look_at) == ([], [], 1)


def test_approving_by_command_clears_a_shared_take_but_prolific_s_timer_does_not(desk):
    original, copy = desk.original_and_copy()
    desk.run("review", "--approve", original, "--yes")
    desk.prolific.submissions[copy]["status"] = "APPROVED"
    assert (desk.in_corpus(), desk.n_to_look_at) == ([original], 1)


@pytest.mark.both_modes
@pytest.mark.parametrize("how", ["withdraws", "returns"])
def test_an_approved_copy_is_held_back_once_its_original_is_taken_back(desk, how):
    original, copy = desk.original_and_copy()
    desk.decide(copy, "approved")
    assert desk.in_corpus() == [copy]
    desk.run("withdraw", original, "--yes") if how == "withdraws" else desk.prolific.leave(original)
    assert desk.in_corpus() == desk.in_corpus(all_takes=True) == []
    assert desk.n_usable == 0
    assert "someone who withdrew or returned" in desk.page_of(copy)


def test_an_approval_from_before_the_comparison_does_not_vouch_for_a_copy(desk, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(duplicates, "pending", lambda _: [])
        pair = desk.original_and_copy()
        for each in pair:
            desk.decide(each, "approved")
    desk.run("review", "--yes")
    assert desk.rewarded == desk.in_corpus() == pair[:1]


@pytest.mark.both_modes
def test_a_returned_submission_is_left_out_though_review_never_ran(desk, tmp_path):
    returned, timed_out = desk.participant(), desk.participant()
    assert desk.in_corpus() == [returned, timed_out]
    desk.prolific.leave(returned)
    desk.prolific.leave(timed_out, "TIMED-OUT")
    assert "--returned" in desk.run("export", "-o", tmp_path / "corpus")
    assert len(list(tmp_path.glob("corpus/audio/*/*"))) == desk.n_usable == 1
    assert desk.in_corpus() == desk.in_corpus(all_takes=True) == [timed_out]
    assert desk.in_corpus(include_returned=True) == [returned, timed_out]

    speaker = desk.visit(returned).speaker_pseudonym
    assert f"Would erase {speaker}" in desk.run("withdraw", "--returned")
    text, confirm = desk.preview("erasure")
    assert speaker in text
    assert not withdrawals(desk.study.folder)
    desk.prolific.leave(desk.participant())  # The confirmation did not show this one.
    assert "Speakers erased: 1." in confirm()
    assert [each.speaker for each in withdrawals(desk.study.folder)] == [speaker]
    desk.run("pay", "--yes")
    assert desk.bonuses[returned] == [REWARD]


@pytest.mark.parametrize("cause", ["outage", "no token"])
def test_export_says_when_the_platform_cannot_be_asked(desk, tmp_path, monkeypatch, cause):
    known, _ = desk.participant(), desk.participant()
    desk.prolific.leave(known)
    assert "could not be asked" not in desk.run("export", "-o", tmp_path / "corpus")
    desk.prolific.down = True
    if cause == "no token":
        monkeypatch.delenv("PROLIFIC_API_TOKEN")
    assert "Prolific could not be asked" in desk.run("export", "-o", tmp_path / "corpus")
    assert "could not be asked" in (tmp_path / "corpus/DATASHEET.md").read_text(encoding="utf-8")
    assert len(read_table(tmp_path / "corpus/manifest.csv")) == 1


def test_work_that_is_still_to_be_done_cannot_be_approved(desk):
    begun = desk.participant("begun")
    assert desk.decide(begun, "approved") == 409
    assert "not been submitted" in desk.run("review", "--approve", begun, "--yes", fails=True)


def test_prolific_s_timer_settles_no_doubt(desk):
    asked, (_, copy) = desk.submitted(), desk.original_and_copy()
    desk.run("review", "--request-return", asked, "--yes")
    desk.run("withdraw", copy, "--yes")
    for each in (asked, copy):
        desk.prolific.submissions[each]["status"] = "APPROVED"
    desk.run("pay", "--bonus", "0.5", "--yes")
    assert (desk.bonuses, desk.in_corpus()) == ({}, [])
    assert re.search(f"Held: 1. We pay nothing more .*\n  {asked}", desk.run("review"))


def test_a_slow_reading_does_not_undo_a_newer_one(desk):
    submission = desk.participant()

    def return_and_read():
        desk.prolific.leave(submission)
        steer(desk.study.folder)

    desk.prolific.after("GET", "^/submissions/$", return_and_read, times=1)
    assert desk.in_corpus() == []


def test_a_retake_refused_after_the_speaker_left_brings_no_earlier_take_back(desk, monkeypatch):
    arrival = desk.prolific.arrive(next(iter(desk.prolific.studies)))
    client, task = begin_visit(desk.url, desk.study, arrival=arrival), desk.study.tasks[0]
    for seed in range(2):
        say(client, task, performance(task.prompt, seed=seed))
    client.put("visit/completion")
    desk.prolific.submit(arrival["SESSION_ID"])
    desk.run("review", "--yes")
    monkeypatch.setattr(backlog, "check_take", lambda *_: Unusable.noisy())
    desk.dashboard.change(update(Take).filter_by(position=2).values(check_due_at=now()))
    eventually(lambda: not desk.dashboard.stored(Take, position=2).accepted)
    assert (desk.in_corpus(), desk.n_usable, desk.n_to_look_at) == ([], 0, 1)
    desk.dashboard.post(
        f"takes/{desk.dashboard.stored(Take, position=2).id}/verdict", accepted="no"
    )
    assert [row["take"] for row in exported(desk.study)] == ["1"]
    assert (desk.n_usable, desk.n_to_look_at) == (1, 0)


def test_the_commands_name_whom_they_would_pay(desk):
    ready, left = desk.submitted(), desk.participant("begun")
    desk.prolific.leave(left)
    for command, submission, amount in [("review", ready, "0.80"), ("pay", left, "work  0.40")]:
        visit = desk.visit(submission)
        line = f"  {submission}  {visit.participant_id}  {visit.speaker_pseudonym}  {amount} USD\n"
        assert line in desk.run(command)


@pytest.mark.both_modes
def test_the_dashboard_pays_only_whom_its_confirmation_showed(desk):
    shown, then_held = desk.submitted(), desk.submitted()
    text, confirm = desk.preview("decisions")
    assert "This pays 1.60 USD" in text
    assert shown in text
    assert desk.visit(shown).speaker_pseudonym in text
    assert desk.rewarded == []
    desk.submitted()
    desk.decide(then_held, "held")
    assert "Paid: 0.80 USD before fees. Left alone, having changed" in confirm()
    confirm()
    assert desk.rewarded == [shown]

    text, confirm = desk.preview("payments", purpose="bonus", amount="0,25", label="thanks")
    assert "This pays 0.25 USD" in text
    confirm(amount="2.50")
    assert desk.bonuses == {}
    confirm()
    confirm()
    desk.run("pay", "--bonus", "0.25", "--label", "thanks", "--yes")
    assert desk.bonuses == {shown: [25]}
    [row] = desk.dashboard.rows(f"submissions?search={shown}")
    assert row.endswith(
        f"{desk.visit(shown).speaker_pseudonym} Approved Approved Settled. 1.05 USD"
    )
    assert "Paid 1.05 USD" in desk.page_of(shown)


def test_the_dashboard_asks_for_returns_rejects_and_pays_for_part_work(desk):
    asked, rejected = desk.submitted("begun"), desk.submitted("none")
    text, confirm = desk.preview("decisions", decision="request_return", submission=asked)
    assert RETURN_REASON in text
    confirm()
    assert desk.prolific.submissions[asked]["return_requested"]
    _, confirm = desk.preview("decisions", decision="reject", submission=rejected)
    again = confirm(message="Too short a reason.")
    assert "at least 100" in again
    assert "Too short a reason." in again
    confirm(message=REJECTION)
    assert desk.prolific.submissions[rejected]["status"] == "REJECTED"
    desk.prolific.leave(asked)
    desk.preview("payments")[1]()
    assert (desk.rewarded, desk.bonuses) == ([], {asked: [REWARD // 2]})


def test_an_outage_in_mid_payment_says_what_was_paid_and_lifts_no_hold(desk):
    first, second = sorted(desk.submitted() for _ in range(2))
    desk.decide(second, "held")
    _, confirm = desk.preview("decisions", decision="approve", submission=[first, second])
    desk.prolific.after("POST", "transition", lambda: setattr(desk.prolific, "down", True))
    assert "Done before that: 1 of 2, paying 0.80 USD" in confirm()
    assert "Paid 0.80 USD" in desk.page_of(first)
    assert (desk.rewarded, desk.visit(second).decision) == ([first], "held")


def test_a_bonus_without_an_answer_is_not_called_settled(desk):
    desk.prolific.leave(desk.participant(), "TIMED-OUT")
    desk.prolific.fail("POST", "/pay/", how="lose_reply")
    desk.prolific.delay_bonuses = True
    assert "may or may not have been paid" in desk.preview("payments")[1]()
    [row] = desk.dashboard.rows("submissions?finding=bonus_in_doubt")
    assert row.endswith("and perhaps 0.80 USD")
    desk.prolific.settle()
    desk.dashboard.post("submissions/reading")
    assert desk.dashboard.rows("submissions")[0].endswith("Settled. 0.80 USD")


def test_the_dashboard_pauses_and_resumes_recruiting(desk):
    [posting] = desk.prolific.studies.values()
    for action, status, button in [("pause", "PAUSED", "Resume"), ("resume", "ACTIVE", "Pause")]:
        desk.dashboard.post("submissions/recruiting", action=action)
        assert posting["status"] == status
        assert f"{button} recruiting" in desk.dashboard.page("submissions").text


def test_a_stale_reading_of_the_platform_is_renewed(desk, monkeypatch):
    desk.prolific.leave(desk.participant())
    for minutes, n_usable in [(5, 1), (0, 0)]:
        monkeypatch.setattr(reconcile, "STALE_AFTER", timedelta(minutes=minutes))
        with open_study(desk.study.folder) as (session, _):
            reconcile.refresh_if_stale(session)
        assert desk.n_usable == n_usable


def test_a_top_up_follows_prolific_s_own_adjustment(desk):
    submission = desk.submitted()
    desk.run("review", "--yes")
    [posting] = desk.prolific.studies.values()
    posting["reward"] = 120
    desk.run("pay", "--top-up", "--yes")
    assert desk.bonuses == {submission: [134 - 120]}  # Ten minutes at 8.00 an hour make 1.34.


def test_a_visit_by_link_can_be_rejected_and_brought_back(server, study):
    say(begin_visit(server.url, study), study.tasks[0])
    dashboard = Dashboard(server.app)
    with open_study(study.folder) as (session, _):
        path = f"visits/{session.scalar(select(Visit.id))}/decision"
    for decision, status, n_takes in [
        ("rejected", 303, 0),
        ("returned", 409, 0),
        ("undecided", 303, 1),
    ]:
        assert dashboard.post(path, decision=decision).status_code == status
        assert len(exported(study)) == n_takes
