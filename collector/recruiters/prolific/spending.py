"""Money on Prolific: the balance, the price of places, and paying bonuses."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress

from speechnorms.collector.recruiters.platform import Bonus, Declined, Offer, PlatformError
from speechnorms.collector.recruiters.prolific import replies
from speechnorms.collector.recruiters.prolific.client import (
    Client,
    NotFound,
    Unreached,
    parsed,
    path_of,
)


def balance(api: Client, project: str) -> replies.Balance:
    """With no amount where the account does not tell whose money would be spent."""
    own, found = api.get(replies.Balance, "/users/me/"), replies.Balance()
    with suppress(PlatformError):
        workspaces = _workspaces(api, project)
        if not workspaces:
            return own
        if len(workspaces) == 1:
            found = api.get(replies.Balance, path_of("workspaces", workspaces[0], "balance"))
    found.currency_code = found.currency_code or own.currency_code
    return found


def cost_cents(api: Client, offer: Offer) -> int:
    body = {"reward": offer.reward_cents, "total_available_places": offer.places}
    reply = api.repeating("POST", "/study-cost-calculator/", body)
    return math.ceil(round(parsed(replies.Cost, reply).total_cost, 3))


def prepare_bonuses(api: Client, remote_id: str, bonuses: Sequence[Bonus]) -> Callable[[], None]:
    # Here alone Prolific reads dollars or pounds.
    lines = [f"{bonus.submission_id},{bonus.amount_cents / 100:.2f}" for bonus in bonuses]
    body = {"study_id": remote_id, "csv_bonuses": "\n".join(lines)}
    batch = parsed(replies.BonusBatch, api.repeating("POST", "/submissions/bonus-payments/", body))
    _check_amount(batch, sum(bonus.amount_cents for bonus in bonuses))
    is_sent = False

    def pay() -> None:
        nonlocal is_sent
        if is_sent:
            raise PlatformError("These bonuses were sent already, and would be paid again.")
        is_sent = True
        try:
            api.once("POST", path_of("bulk-bonus-payments", batch.id, "pay"))
        except Unreached as error:
            raise Declined(str(error)) from None

    return pay


def _workspaces(api: Client, project: str) -> list[str]:
    """Those that the study might belong to."""
    if project:
        with suppress(PlatformError):
            return [api.get(replies.Project, path_of("projects", project)).workspace]
    try:
        return [each.id for each in api.listed(replies.Page[replies.Listed], "/workspaces/")]
    except NotFound:
        return []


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
