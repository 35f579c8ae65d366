import sys
from dataclasses import replace
from decimal import Decimal
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.collector import recruiters
from speechnorms.collector.paying import launch, pay, review, set_places, steer
from speechnorms.collector.paying.ledger import InDoubt
from speechnorms.collector.recruiters.mturk import api, hit
from speechnorms.collector.recruiters.platform import Bonus, Declined, PlatformError
from speechnorms.collector.study.settings import Quota
from tests.collector import prolific_flow
from tests.collector.helpers import begin_visit, say
from tests.collector.recruiters.fake_mturk import arrival, serving, set_paid

OFFER = replace(prolific_flow.OFFER, key="p1", url="https://example.org/a&b<c>/", places=3)


@pytest.fixture(autouse=True)
def fake(monkeypatch):
    with serving(monkeypatch) as fake:
        yield fake


@pytest.fixture
def platform(fake):
    return recruiters.connect("mturk")


@pytest.fixture
def go(study, server):
    set_paid(study)
    return lambda places=3, **options: launch(
        study.folder, "mturk", places=places, url=server.url, **options
    )


@pytest.mark.both_modes
def test_work_goes_from_launch_to_pay_once_despite_lost_replies(fake, go, study, server):
    preview = go()
    assert (preview.problems, preview.quote.total_cents, fake.hits) == ([], 3 * 246, {})
    assert "30 September 2026" in preview.notice
    fake.mishaps["CreateHIT"] = "lost"
    with pytest.raises(PlatformError):
        go(yes=True)
    with pytest.raises(SpeechnormsError, match="may be live"):
        go(2, yes=True)
    fake.tokens.clear()  # a day has passed
    assert go(yes=True).published == list(fake.hits) == ["3HIT0"]
    assert fake.hits["3HIT0"]["Reward"] == "2.05"

    client = begin_visit(server.url, study, arrival=arrival("3HIT0", 0))
    for task in study.tasks:
        say(client, task)
    client.put("visit/completion", {})
    for n in range(3):
        fake.submit("3HIT0", f"3WORK{n}", f"AWORKER{n}")
    fake.mishaps["ApproveAssignment"] = "lost"
    done = review(study.folder, yes=True)
    assert [case.finding for case in done.cases] == ["ready", "no_data", "no_data"]
    with pytest.raises(Declined, match="cannot be returned"):
        review(study.folder, request_return=["3WORK1"], yes=True)
    review(study.folder, approve=["3WORK1"], reject=["3WORK2"], message="No audio.", yes=True)
    statuses = [each["AssignmentStatus"] for each in fake.assignments.values()]
    assert statuses == ["Approved", "Approved", "Rejected"]
    assert fake.assignments["3WORK2"]["RequesterFeedback"] == "No audio."

    for mishap, error, said in (
        ("refused", Declined, "not sent: 2"),
        ("lost", InDoubt, "--resend"),
    ):
        fake.mishaps["SendBonus"] = mishap
        with pytest.raises(error, match=said):
            pay(study.folder, bonus_cents=30, yes=True)
    assert fake.calls["SendBonus"] == 2
    for _ in range(2):
        assert not pay(study.folder, bonus_cents=30, yes=True).unsure
    assert fake.paid() == [("AWORKER0", Decimal("0.30")), ("AWORKER1", Decimal("0.30"))]


def test_steering_and_a_second_wave(fake, go, study):
    go(12, yes=True)
    states = [steer(study.folder, action)[0].state for action in (None, "pause", "resume")]
    assert states == ["active", "paused", "active"]
    fake.n_working = 1
    with pytest.raises(PlatformError, match="only paused"):
        steer(study.folder, "stop")
    fake.n_working = 0
    fake.submit("3HIT0", "3WORK0", "AWORKER0")
    assert steer(study.folder, "stop")[0].state == "finished"

    added = [set_places(study.folder, 14, yes=True)[0].more_cents for _ in range(2)]
    assert added == [2 * 287, 0]
    assert [(row.state, row.places) for row in steer(study.folder)] == [("active", 14)]
    steer(study.folder, "stop")
    assert go(yes=True, again=True).published == ["3HIT1"]
    assert fake.holders == {("3QUAL0", "AWORKER0")}
    with pytest.raises(Declined, match="--again"):
        set_places(study.folder, 10, yes=True)


def test_a_full_hit_is_finished(fake, platform):
    remote_id = platform.draft(replace(OFFER, places=1))
    fake.submit(remote_id, "3WORK0", "AWORKER0")
    assert platform.study(remote_id).state == "finished"


def test_the_hit_has_the_address_and_the_qualifications(fake, platform):
    earlier = platform.draft(OFFER)
    for n in range(205):
        fake.submit(earlier, f"3WORK{n}", f"AWORKER{n}")
    assert [each.seconds_taken for each in platform.submissions(earlier)] == [300] * 205
    filters = {"countries": ["us", "GB"], "approval_rate": [95], "approved_hits": [50, 900]}
    offer = replace(OFFER, key="p2", filters=filters, excluded_studies=[earlier])
    assert platform.quote([offer]).problems == []
    fake.mishaps["AssociateQualificationWithWorker"] = "refused"
    with pytest.raises(Declined):
        platform.draft(offer)
    made = fake.hits[platform.draft(offer)]
    assert ElementTree.fromstring(made["Question"]).findtext("{*}ExternalURL") == OFFER.url
    assert [tuple(each.values()) for each in made["QualificationRequirements"]] == [
        ("00000000000000000071", "In", [{"Country": "US"}, {"Country": "GB"}]),
        ("000000000000000000L0", "GreaterThanOrEqualTo", [95]),
        ("00000000000000000040", "GreaterThanOrEqualTo", [50]),
        ("00000000000000000040", "LessThanOrEqualTo", [900]),
        ("3QUAL0", "DoesNotExist"),
    ]
    assert fake.holders == {("3QUAL0", f"AWORKER{n}") for n in range(205)}


def test_a_hit_that_may_be_out_is_never_reported_as_declined(fake, platform):
    platform.draft(OFFER)
    fake.lists_hits, fake.mishaps["ListHITs"] = False, "refused"
    for message in ("ListHITs", "does not list it yet"):
        with pytest.raises(PlatformError, match=message) as raised:
            platform.draft(OFFER)
        assert not isinstance(raised.value, Declined)
    assert len(fake.hits) == 1


def test_the_surcharge_starts_at_ten_places(platform):
    quotes = [platform.quote([replace(OFFER, places=n)]) for n in (9, 10)]
    assert [(q.total_cents, q.balance_cents) for q in quotes] == [(2160, 100_000), (2800, 100_000)]


def test_what_mturk_cannot_do_is_a_problem(platform):
    for change, words in [
        ({"filters": {"age": [18, 30]}}, "no filter age"),
        ({"filters": {"countries": ["Canada"]}}, "two-letter"),
        ({"filters": {"approval_rate": [101]}}, "the least"),
        ({"filters": {"approved_hits": ["many"]}}, "the least"),
        ({"quota": Quota(speakers=5, sex="male")}, "[[quotas]]"),
        ({"title": "x" * 129}, "128"),
        ({"excluded_studies": ["3GONE"]}, "3GONE"),
    ]:
        (problem,) = platform.quote([replace(OFFER, **change)] * 2).problems
        assert words in problem


def test_only_submitted_work_is_verified_or_denied(fake, platform):
    claim = recruiters.arrival_of(arrival("3HIT0", 0))
    with pytest.raises(PlatformError):
        platform.verify(claim)
    fake.submit("3HIT0", "3WORK0", "AWORKER0")
    assert platform.verify(claim)
    assert not platform.verify(replace(claim, participant_id="AOTHER"))
    assert not platform.verify(replace(claim, remote_study_id="3OTHER"))


def test_a_decision_can_be_repeated_but_not_reversed(fake, platform):
    fake.submit("3HIT0", "3WORK0", "AWORKER0")
    for _ in range(2):
        platform.approve("3WORK0")
    with pytest.raises(Declined):
        platform.reject("3WORK0", "No.")
    assert fake.assignments["3WORK0"]["AssignmentStatus"] == "Approved"


def test_a_bonus_that_may_be_paid_is_neither_retried_nor_declined(fake, platform):
    fake.submit("3HIT0", "3WORK0", "AWORKER0")
    bonus = Bonus(
        key="k", submission_id="3WORK0", participant_id="AWORKER0", amount_cents=105, reason="Ta."
    )
    send = platform.prepare_bonuses("3HIT0", [bonus])
    for n_calls, mishap in enumerate(["busy", "fault", "lost", None], 1):
        fake.mishaps["SendBonus"] = mishap
        with pytest.raises(PlatformError) as raised:
            send()
        assert not isinstance(raised.value, Declined)
        assert fake.calls["SendBonus"] == n_calls
    assert platform.bonuses_paid("3WORK0") == [105]


@given(st.integers(0, 10**7))
def test_cents_are_sent_as_dollars(cents):
    assert Decimal(hit.dollars(cents)) == Decimal(cents) / 100


def test_no_source_of_credentials_asks_a_metadata_address():
    resolver = api.session()._session.get_component("credential_provider")
    methods = {provider.METHOD for provider in resolver.providers}
    assert "env" in methods
    assert not methods & {"iam-role", "container-role", "assume-role"}


def test_what_is_absent_is_named(monkeypatch):
    monkeypatch.setattr("boto3.Session.get_credentials", lambda _: None)
    with pytest.raises(PlatformError, match="AWS_ACCESS_KEY_ID"):
        recruiters.connect("mturk")
    monkeypatch.setitem(sys.modules, "boto3", None)
    for module in ("api", "platform"):
        monkeypatch.delitem(sys.modules, f"speechnorms.collector.recruiters.mturk.{module}")
    with pytest.raises(PlatformError, match='pip install "boto3'):
        recruiters.connect("mturk")
