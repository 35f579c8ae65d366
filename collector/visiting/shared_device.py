"""A patient's links. The device may be a clinic's, whose history the next patient can open.

A patient's plain link therefore opens its visit only once. Two longer links open it again, and
neither can be made from the plain one.
"""

import hmac
from collections.abc import Mapping
from http import HTTPStatus

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from speechnorms.collector.errors import RequestRefused
from speechnorms.collector.models import Invitation, Speaker, Token, Visit
from speechnorms.collector.study.secret import derived_key


def own_device_query(secret: str, code: str) -> dict[str, str]:
    """Make the query of a link that works as often as any personal link does."""
    return {"invite": code, "own": derived_key(secret, f"own device {code}")}


def carry_on_query(session: Session, secret: str, visit: Visit) -> dict[str, str]:
    """Make the query that reopens an unfinished visit. The token that it grants uses it up."""
    n_tokens = session.scalar(select(func.count()).where(Token.visit_id == visit.id))
    key = derived_key(secret, f"carry on {visit.id} {n_tokens}")
    return {"invite": visit.submission_id or "", "carry_on": key}


def is_shared(session: Session, secret: str, query: Mapping[str, str]) -> bool:
    """Whether this is a patient's link, and not the one for their own device."""
    code = query.get("invite", "").strip()
    if not (code.isascii() and code.isalnum()) or _has(
        query, own_device_query(secret, code), "own"
    ):
        return False
    return bool(session.scalar(select(Speaker.is_patient).join(Invitation).filter_by(code=code)))


def check_reopening(session: Session, secret: str, visit: Visit, query: Mapping[str, str]) -> None:
    """Refuse to open a visit again on a shared device, and say nothing of how far it is."""
    if visit.completed_at or not _has(query, carry_on_query(session, secret, visit), "carry_on"):
        raise RequestRefused(HTTPStatus.FORBIDDEN, "used", "This link has been used.")


def _has(query: Mapping[str, str], expected: Mapping[str, str], name: str) -> bool:
    return hmac.compare_digest(ascii(query.get(name)), ascii(expected[name]))
