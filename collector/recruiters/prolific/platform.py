"""Launching, reviewing and paying on Prolific."""

import html
import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from urllib.parse import quote

from speechnorms.collector.paying.public_url import is_loopback
from speechnorms.collector.recruiters.arrival import Arrival
from speechnorms.collector.recruiters.platform import (
    Action,
    Bonus,
    Declined,
    Offer,
    Platform,
    PlatformError,
    Quote,
    RemoteStudy,
    RemoteSubmission,
    State,
    Status,
)
from speechnorms.collector.recruiters.prolific import replies
from speechnorms.collector.recruiters.prolific.arrivals import QUERY
from speechnorms.collector.recruiters.prolific.client import Client, NotFound, Unreached, parsed
from speechnorms.collector.recruiters.prolific.filters import filters_of
from speechnorms.collector.recruiters.prolific.replies import Page

VERIFY_TIMEOUT_S = 3.0
APPROVAL_BATCH = 1000
_LEAST_REJECTION_CHARACTERS = 100

# Any other study counts as active, and so is never published again.
_STATES: dict[str, State] = {
    "UNPUBLISHED": "draft",
    "PAUSED": "paused",
    "AWAITING REVIEW": "finished",
    "COMPLETED": "finished",
}
# Any other submission counts as working, for which nothing is approved or paid.
_STATUSES: dict[str, Status] = {
    "AWAITING REVIEW": "submitted",
    "APPROVED": "approved",
    "PARTIALLY APPROVED": "approved",
    "REJECTED": "rejected",
    "RETURNED": "left",
    "TIMED-OUT": "left",
    "SCREENED OUT": "left",
}
_TRANSITIONS: dict[Action, tuple[str, State]] = {
    "pause": ("PAUSE", "paused"),
    "resume": ("START", "active"),
    "stop": ("STOP", "finished"),
}


def connect() -> Platform:
    """With PROLIFIC_API_TOKEN, at PROLIFIC_API_URL if that is set. Makes no call yet."""
    return Prolific(Client())


class Prolific:
    bonus_batch = 200

    def __init__(self, client: Client) -> None:
        self._api = client
        self._catalogue = cache(self._read_catalogue)
        self.is_local = is_loopback(client.url)

    def least_hourly_cents(self, currency: str) -> int:
        return 600 if currency == "GBP" else 800

    def quote(self, offers: Sequence[Offer]) -> Quote:
        own = self._api.get(replies.Balance, "/users/me/")
        balance = self._balance(offers[0].project, own)
        problems = [each for offer in offers for each in filters_of(offer, self._catalogue)[1]]
        return Quote(
            currency=balance.currency_code or own.currency_code or "",
            total_cents=sum(map(self._cost_cents, offers)),
            balance_cents=balance.available_balance,
            problems=list(dict.fromkeys(problems)),
        )

    def draft(self, offer: Offer) -> str:
        filters, problems = filters_of(offer, self._catalogue)
        if problems:
            raise Declined(" ".join(problems))
        found: list[str] = []

        def exists() -> bool:
            studies = self._api.listed(Page[replies.ListedStudy], "/studies/")
            ours = [study for study in studies if study.internal_name == offer.key]
            # A slow request can leave a spare draft, which must not be published as well.
            ours.sort(key=lambda study: study.status == "UNPUBLISHED")
            found.extend(study.id for study in ours)
            return bool(found)

        body = _study_of(offer) | {"filters": filters}
        made = self._api.change("POST", "/studies/", body, is_done=exists)
        return found[0] if made is None else parsed(replies.Listed, made).id

    def publish(self, remote_id: str) -> None:
        self._transition(remote_id, "PUBLISH", lambda state: state != "draft")

    def study(self, remote_id: str) -> RemoteStudy:
        study = self._api.get(replies.Study, _path("studies", remote_id))
        state = _STATES.get(study.status, "active")
        return RemoteStudy(state=state, places=study.total_available_places)

    def act(self, remote_id: str, action: Action) -> None:
        transition, wanted = _TRANSITIONS[action]
        self._transition(remote_id, transition, lambda state: state == wanted)

    def set_places(self, remote_id: str, total: int) -> None:
        self._api.change(
            "PATCH",
            _path("studies", remote_id),
            {"total_available_places": total},
            is_done=lambda: self.study(remote_id).places >= total,
        )

    def verify(self, arrival: Arrival) -> bool:
        path = _path("submissions", arrival.submission_id or "")
        try:
            body = self._api.once("GET", path, timeout_s=VERIFY_TIMEOUT_S)
        except NotFound:
            # A wrong address or another account's token finds nothing at all, the study included.
            study = _path("studies", arrival.remote_study_id or "")
            self._api.once("GET", study, timeout_s=VERIFY_TIMEOUT_S)
            return False
        found = parsed(replies.Submission, body)
        if arrival.remote_study_id not in (found.study_id, found.parent_study_id or found.study_id):
            return False
        if found.participant is None:
            raise PlatformError("Prolific does not say whose the submission is.")
        return found.participant == arrival.participant_id

    def submissions(self, remote_id: str) -> list[RemoteSubmission]:
        listed = self._api.listed(
            Page[replies.ListedSubmission],
            "/submissions/",
            study=remote_id,
            page="1",
            page_size="100",
            ordering="started_at",  # so that an arrival meanwhile shifts no page
        )
        return [
            RemoteSubmission(
                id=each.id,
                participant_id=each.participant_id,
                status=_STATUSES.get(each.status, "working"),
                seconds_taken=_seconds_taken(each),
                return_requested=bool(each.return_requested),
            )
            for each in listed
        ]

    def approve(self, submission_ids: Sequence[str]) -> None:
        for start in range(0, len(submission_ids), APPROVAL_BATCH):
            batch = list(submission_ids[start : start + APPROVAL_BATCH])
            # Approving is documented as idempotent.
            self._api.repeating("POST", "/submissions/bulk-approve/", {"submission_ids": batch})

    def request_return(self, submission_id: str, reason: str) -> None:
        self._api.change(
            "POST",
            _path("submissions", submission_id, "request-return"),
            {"request_return_reasons": [reason]},
            is_done=lambda: bool(self._submission(submission_id).return_requested),
        )

    def reject(self, submission_id: str, message: str) -> None:
        message = message.strip()
        if len(message) < _LEAST_REJECTION_CHARACTERS:
            raise Declined(
                f"The message has {len(message)} characters, and Prolific wants at least "
                f"{_LEAST_REJECTION_CHARACTERS} for a rejection. Say what was wrong with the work."
            )
        self._api.change(
            "POST",
            _path("submissions", submission_id, "transition"),
            {"action": "REJECT", "message": message, "rejection_category": "OTHER"},
            is_done=lambda: self._submission(submission_id).status == "REJECTED",
        )

    def bonuses_paid(self, submission_id: str) -> list[int]:
        return [round(cents) for cents in self._submission(submission_id).bonus_payments or []]

    def prepare_bonuses(self, remote_id: str, bonuses: Sequence[Bonus]) -> Callable[[], None]:
        # Here alone Prolific reads dollars or pounds.
        lines = [f"{bonus.submission_id},{bonus.amount_cents / 100:.2f}" for bonus in bonuses]
        body = {"study_id": remote_id, "csv_bonuses": "\n".join(lines)}
        reply = self._api.repeating("POST", "/submissions/bonus-payments/", body)
        batch = parsed(replies.BonusBatch, reply)
        _check_amount(batch, sum(bonus.amount_cents for bonus in bonuses))
        is_sent = False

        def pay() -> None:
            nonlocal is_sent
            if is_sent:
                raise PlatformError("These bonuses were sent already, and would be paid again.")
            is_sent = True
            try:
                self._api.once("POST", _path("bulk-bonus-payments", batch.id, "pay"))
            except Unreached as error:
                raise Declined(str(error)) from None

        return pay

    def _submission(self, submission_id: str) -> replies.Submission:
        return self._api.get(replies.Submission, _path("submissions", submission_id))

    def _transition(self, remote_id: str, action: str, will_do: Callable[[State], bool]) -> None:
        self._api.change(
            "POST",
            _path("studies", remote_id, "transition"),
            {"action": action},
            is_done=lambda: will_do(self.study(remote_id).state),
        )

    def _cost_cents(self, offer: Offer) -> int:
        body = {"reward": offer.reward_cents, "total_available_places": offer.places}
        reply = self._api.repeating("POST", "/study-cost-calculator/", body)
        return math.ceil(round(parsed(replies.Cost, reply).total_cost, 3))

    def _balance(self, project: str, own: replies.Balance) -> replies.Balance:
        """Empty where the account does not tell whose money would be spent."""
        with suppress(PlatformError):
            workspaces = self._workspaces(project)
            if not workspaces:
                return own
            if len(workspaces) == 1:
                path = _path("workspaces", workspaces[0], "balance")
                return self._api.get(replies.Balance, path)
        return replies.Balance()

    def _workspaces(self, project: str) -> list[str]:
        """Those that the study might belong to."""
        if project:
            with suppress(PlatformError):
                return [self._api.get(replies.Project, _path("projects", project)).workspace]
        try:
            return [each.id for each in self._api.listed(Page[replies.Listed], "/workspaces/")]
        except NotFound:
            return []

    def _read_catalogue(self) -> dict[str, replies.Filter]:
        return {each.id: each for each in self._api.listed(Page[replies.Filter], "/filters/")}


def _path(*parts: str) -> str:
    return "".join(f"/{quote(part, safe='')}" for part in parts) + "/"


def _study_of(offer: Offer) -> dict[str, object]:
    paragraphs = re.split(r"\n\s*\n", offer.description.strip())
    least_allowed = math.ceil(2 + 2 * offer.minutes + 2 * math.sqrt(offer.minutes))
    code = {
        "code": offer.completion_code,
        "code_type": "COMPLETED",
        "actions": [{"action": "MANUALLY_REVIEW"}],  # a code proves no work
    }
    study: dict[str, object] = {
        "name": offer.title,
        "internal_name": offer.key,
        "description": "".join(f"<p>{html.escape(text, quote=False)}</p>" for text in paragraphs),
        "external_study_url": f"{offer.url}?{QUERY}",
        "prolific_id_option": "url_parameters",
        "total_available_places": offer.places,
        "reward": offer.reward_cents,
        "estimated_completion_time": offer.minutes,
        # Retakes and slow uploads must not time anyone out.
        "maximum_allowed_time": least_allowed + 30,
        "completion_codes": [code],
        "device_compatibility": ["desktop", "tablet", "mobile"],
        "peripheral_requirements": ["microphone"],
    }
    return study | ({"project": offer.project} if offer.project else {})


def _seconds_taken(submission: replies.ListedSubmission) -> float | None:
    if submission.started_at is None or submission.completed_at is None:
        return None
    return submission.completed_at.timestamp() - submission.started_at.timestamp()


def _check_amount(batch: replies.BonusBatch, ours_cents: int) -> None:
    if batch.amount is None:  # only the total is promised, and fees and tax never double it
        theirs, agrees = batch.total_amount, ours_cents <= batch.total_amount <= 2 * ours_cents
    else:
        theirs, agrees = batch.amount, round(batch.amount) == ours_cents
    if not agrees:
        raise Declined(
            f"Prolific reads these bonuses as {theirs / 100:,.2f} in all, not "
            f"{ours_cents / 100:,.2f}, so they were not paid. Ask Prolific's support why."
        )
