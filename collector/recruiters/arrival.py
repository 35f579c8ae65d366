"""How a speaker comes to the study, and how they are sent back."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus

from speechnorms.collector.errors import RequestRefused


@dataclass(frozen=True, kw_only=True)
class Arrival:
    """What a link's query claims. Nothing in it is signed."""

    recruiter: str
    participant_id: str | None = None
    submission_id: str | None = None
    remote_study_id: str | None = None
    return_to: str | None = None

    @property
    def is_personal(self) -> bool:
        """Whether the link stands for one person's one visit."""
        return self.submission_id is not None

    @property
    def is_open_link(self) -> bool:
        return self.recruiter == "link" and not self.is_personal


@dataclass(frozen=True, kw_only=True)
class Completion:
    code: str | None  # Someone who is screened out gets one only from a platform.
    url: str | None = None  # where the last screen's button leads
    # They are posted to `url` as a form. None makes it a link.
    fields: dict[str, str] | None = None


@dataclass(frozen=True, kw_only=True)
class EarlyExits:
    """Where to send someone who cannot take part. With no address, they are told to go back."""

    no_consent_url: str | None = None
    no_microphone_url: str | None = None


def bad_link(why: str) -> RequestRefused:
    return RequestRefused(HTTPStatus.FORBIDDEN, "bad_link", why)


def identifier(query: Mapping[str, str], name: str) -> str:
    """Read an ID from the query. Only letters and digits pass, as IDs go into API addresses."""
    value = query.get(name, "").strip()
    if not re.fullmatch(r"[A-Za-z0-9]{1,64}", value):
        raise bad_link(f"The link's {name} is missing or is not an ID.")
    return value
