"""The record of who agreed to what, and of every take."""

import secrets
from datetime import datetime
from functools import cached_property
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    ColumnElement,
    ForeignKey,
    Index,
    ScalarSelect,
    String,
    UniqueConstraint,
    cast,
    column,
    false,
    func,
    select,
    table,
    union,
)
from sqlalchemy.ext.hybrid import hybrid_property
from sqlalchemy.orm import Mapped, mapped_column, relationship

from speechnorms.analysis.kinds import TASK_KINDS, TaskKind
from speechnorms.analysis.prompts import Prompt
from speechnorms.collector.models.base import Base, now
from speechnorms.collector.models.voiceprints import VoiceDoubt
from speechnorms.collector.study.steps import step_key
from speechnorms.collector.study.tasks import prompt_of


def next_position(table_name: str) -> ScalarSelect[int]:
    """Select the table's next `position`. Times cannot order rows, as a clock can be set back."""
    highest = func.max(table(table_name, column("position")).alias().c.position)
    return select(func.coalesce(highest, 0) + 1).scalar_subquery()


class Consent(Base):
    """One version of the consent text."""

    __tablename__ = "consents"

    digest: Mapped[str] = mapped_column(String(16), primary_key=True)
    text: Mapped[str]
    covers_voiceprints: Mapped[bool] = mapped_column(default=False, server_default=false())
    engine: Mapped[str] = mapped_column(server_default="whisper")  # the recogniser that it tells of


class Scale(Base):
    """The scoring with which a scale has been served. Its stored answers are bare numbers."""

    __tablename__ = "scales"

    name: Mapped[str] = mapped_column(primary_key=True)
    scoring: Mapped[dict[str, Any]] = mapped_column(JSON)


class Stimulus(Base):
    """One version of one form of a task, kept so that a take outlives edits to `study.toml`."""

    __tablename__ = "stimuli"

    digest: Mapped[str] = mapped_column(String(16), primary_key=True)
    task: Mapped[str]
    definition: Mapped[dict[str, Any]]  # Its answer key is the one that the study last had.
    # This is the most trials that the task has ever had, since a page may be older than an edit.
    n_trials: Mapped[int] = mapped_column(default=1, server_default="1")

    @property
    def kind(self) -> TaskKind:
        return TASK_KINDS[self.definition["kind"]]

    @property
    def form(self) -> str:
        return str(self.definition.get("form", ""))

    @property
    def item_names(self) -> list[str]:
        """A task without items has one, whose name is empty."""
        return list(self.definition.get("items", [""]))


class Speaker(Base):
    __tablename__ = "speakers"

    # The letter keeps a spreadsheet from reading the pseudonym as a number.
    pseudonym: Mapped[str] = mapped_column(
        String(16), primary_key=True, default=lambda: f"s{secrets.token_hex(6)}"
    )
    simulated: Mapped[bool]
    # A patient is declared before their first visit, and never enters the norms or the quotas.
    is_patient: Mapped[bool] = mapped_column(default=False, server_default=false())
    withdrawn_at: Mapped[datetime | None]


class Visit(Base):
    __tablename__ = "visits"
    __table_args__ = (UniqueConstraint("submission_id", "participant_id", "recruiter"),)

    id: Mapped[str] = mapped_column(
        String(16), primary_key=True, default=lambda: f"v{secrets.token_hex(6)}"
    )
    speaker_pseudonym: Mapped[str] = mapped_column(ForeignKey("speakers.pseudonym"), index=True)
    position: Mapped[int] = mapped_column(index=True, default=next_position("visits"))
    browser: Mapped[str]  # the browser in which they consented
    consent_digest: Mapped[str] = mapped_column(ForeignKey("consents.digest"))
    consented_at: Mapped[datetime] = mapped_column(default=now)
    answers: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))
    # For each question, this has the hash of the token that last answered it.
    answered_by: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))
    microphone_tested_at: Mapped[datetime | None]
    completed_at: Mapped[datetime | None]
    completion_code: Mapped[str | None]
    screened_out_at: Mapped[datetime | None]  # Such a visit has ended, but is never completed.
    follow_up_day: Mapped[int | None]  # the planned day of the follow-up that it is for, if any
    turn: Mapped[int | None]  # the speaker's place in the dealing of forms, from 0
    forms: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))  # by task
    # This is the researcher's decision. `review.decision.DECISION` includes the platform's.
    decision: Mapped[str] = mapped_column(default="undecided")
    # A withdrawal notes here what pay depends on, before it erases the takes.
    erased_work: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))
    # The researcher confirmed this doubt about its voice, and a withdrawal has erased the pair.
    erased_voice_answer: Mapped[VoiceDoubt | None] = mapped_column(String)

    # These columns say how the speaker came. None of them ever enters a corpus.
    recruiter: Mapped[str]  # "link", "prolific", "mturk" or "rehearsal"
    participant_id: Mapped[str | None] = mapped_column(index=True)
    submission_id: Mapped[str | None]  # On a personal link, this is the invitation's code.
    remote_study_id: Mapped[str | None]
    return_to: Mapped[str | None]
    verified: Mapped[bool] = mapped_column(default=False)  # the platform has confirmed the IDs

    speaker: Mapped[Speaker] = relationship()
    consent: Mapped[Consent] = relationship()

    @hybrid_property
    def has_ended(self) -> bool:
        return self.completed_at is not None or self.screened_out_at is not None

    @has_ended.inplace.expression
    @classmethod
    def _has_ended(cls) -> ColumnElement[bool]:
        return cls.completed_at.is_not(None) | cls.screened_out_at.is_not(None)


class Token(Base):
    """A browser's key to a visit. A speaker who comes back in another browser gets another."""

    __tablename__ = "tokens"

    sha256: Mapped[str] = mapped_column(String(64), primary_key=True)
    visit_id: Mapped[str] = mapped_column(ForeignKey("visits.id", ondelete="CASCADE"), index=True)
    # A guest gets no withdrawal key. They came by a panel's ID alone, which anyone may have
    # guessed, or on a clinic's shared device.
    is_guest: Mapped[bool] = mapped_column(server_default=false())


class Invitation(Base):
    """A personal link, good for one visit."""

    __tablename__ = "invitations"

    code: Mapped[str] = mapped_column(primary_key=True, default=lambda: f"i{secrets.token_hex(12)}")
    label: Mapped[str] = mapped_column(index=True)  # the researcher's own name for the person
    speaker_pseudonym: Mapped[str] = mapped_column(ForeignKey("speakers.pseudonym"), index=True)
    created_at: Mapped[datetime] = mapped_column(default=now)
    follow_up_day: Mapped[int | None]  # the planned day of the follow-up that it is for, if any


class Take(Base):
    """A take is opened, then finished and acknowledged, then moved from chunks to a file."""

    __tablename__ = "takes"
    __table_args__ = (
        Index("ix_takes_unfiled", "file_sha256", "finished_at"),
        Index(
            "ix_takes_tried",
            "visit_id",
            "stimulus_digest",
            "finished_at",
            "browser",
            "item",
            "trial",
        ),
    )

    id: Mapped[str] = mapped_column(String(36), primary_key=True)  # a UUID from the browser
    visit_id: Mapped[str] = mapped_column(ForeignKey("visits.id"))
    stimulus_digest: Mapped[str] = mapped_column(ForeignKey("stimuli.digest"))
    item: Mapped[str] = mapped_column(default="", server_default="")
    trial: Mapped[int] = mapped_column(default=1, server_default="1")
    rate_hz: Mapped[int]
    browser: Mapped[str] = mapped_column(default="")
    capture: Mapped[dict[str, Any]]  # the settings that the browser says it applied
    opened_at: Mapped[datetime] = mapped_column(default=now)

    finished_at: Mapped[datetime | None]
    position: Mapped[int | None] = mapped_column(index=True)  # in the order of finishing
    n_chunks: Mapped[int | None]
    n_samples: Mapped[int | None]
    clock_s: Mapped[float | None]  # the take's length by the device's clock
    cue_s: Mapped[float | None]  # when, in the recording, the stimulus appeared or ended
    pcm_sha256: Mapped[str | None] = mapped_column(String(64))
    file_sha256: Mapped[str | None] = mapped_column(String(64))

    accepted: Mapped[bool | None]
    accepted_live: Mapped[bool | None]  # what the speaker was told, which no later check undoes
    reason: Mapped[str | None]
    details: Mapped[dict[str, Any]] = mapped_column(default=dict)
    flags: Mapped[list[str]] = mapped_column(default=list)
    heard: Mapped[str] = mapped_column(default="")
    # It is set while the words are still to be checked.
    check_due_at: Mapped[datetime | None] = mapped_column(index=True)
    # Once it is set, `accepted` is the researcher's, and final.
    overruled_at: Mapped[datetime | None]
    transcript: Mapped[str | None]  # the researcher's correction

    visit: Mapped[Visit] = relationship()
    stimulus: Mapped[Stimulus] = relationship(lazy="joined", innerjoin=True)

    @hybrid_property
    def is_usable(self) -> bool:
        """Whether it was accepted, and its samples agree with the clock, as pitch and pace need."""
        return bool(self.accepted) and "clock" not in self.flags

    @is_usable.inplace.expression
    @classmethod
    def _is_usable(cls) -> ColumnElement[bool]:
        return cls.accepted.is_(True) & ~cast(cls.flags, String).contains('"clock"')

    @hybrid_property
    def is_contested(self) -> bool:
        """Whether a check refused it after the speaker had gone on, and nobody has listened."""
        return bool(self.accepted_live) and not self.accepted and self.overruled_at is None

    @is_contested.inplace.expression
    @classmethod
    def _is_contested(cls) -> ColumnElement[bool]:
        return cls.accepted_live.is_(True) & cls.accepted.is_(False) & cls.overruled_at.is_(None)

    @property
    def prompt(self) -> Prompt:
        return prompt_of(self.stimulus.definition, self.item, self.cue_s)

    @property
    def step_key(self) -> str:
        return step_key(self.stimulus.task, self.item, self.trial)

    @cached_property
    def visit_step(self) -> tuple[str, str]:
        """What a take shares with its retakes."""
        return self.visit_id, self.step_key

    @property
    def storage_key(self) -> str:
        return f"{self.visit_id}/{self.id}.flac"


class Presentation(Base):
    """The first time that a scored step was put to a speaker, in any of their browsers."""

    __tablename__ = "presentations"

    # These flags of a take follow from this table, and no check of its sound changes them.
    FLAGS: ClassVar = ("second_attempt", "cut_short")

    visit_id: Mapped[str] = mapped_column(ForeignKey("visits.id"), primary_key=True)
    step: Mapped[str] = mapped_column(primary_key=True)  # the step's key
    take_id: Mapped[str] = mapped_column(String(36))  # the first attempt, which may never arrive
    started_at: Mapped[datetime] = mapped_column(default=now)
    ended_at: Mapped[datetime | None]  # when the recording of that take began


class Duplicate(Base):
    """Two visits' takes that hold the same sound, for a person to look at."""

    __tablename__ = "duplicates"

    take_id: Mapped[str] = mapped_column(
        ForeignKey("takes.id", ondelete="CASCADE"), primary_key=True
    )
    earlier_take_id: Mapped[str] = mapped_column(
        ForeignKey("takes.id", ondelete="CASCADE"), primary_key=True, index=True
    )
    likeness: Mapped[float]  # from 0 to 1


class LoneDuplicate(Base):
    """A take whose duplicate was erased. It stays flagged, as it may hold the withdrawn voice."""

    __tablename__ = "lone_duplicates"

    take_id: Mapped[str] = mapped_column(
        ForeignKey("takes.id", ondelete="CASCADE"), primary_key=True
    )
    is_later: Mapped[bool]  # It was recorded after the erased take, and so is the copy.


REPEATED_TAKE_IDS = union(
    select(Duplicate.take_id), select(Duplicate.earlier_take_id), select(LoneDuplicate.take_id)
)


class Chunk(Base):
    """Part of a take's sound. It waits here for its file, so that any node can receive it."""

    __tablename__ = "chunks"

    take_id: Mapped[str] = mapped_column(
        ForeignKey("takes.id", ondelete="CASCADE"), primary_key=True
    )
    number: Mapped[int] = mapped_column(primary_key=True)  # from 0
    pcm: Mapped[bytes]  # 16-bit little-endian mono
