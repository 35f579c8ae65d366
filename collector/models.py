"""The database: the record of who agreed to what, and of every take."""

import secrets
from datetime import UTC, datetime
from typing import Any, ClassVar

from sqlalchemy import JSON, ForeignKey, Index, MetaData, String
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from speechnorms.analysis.prompts import Prompt


def now() -> datetime:
    """UTC without a zone, which SQLite and PostgreSQL both hand back unchanged."""
    return datetime.now(UTC).replace(tzinfo=None)


class Base(DeclarativeBase):
    # Named constraints let a migration alter them on SQLite.
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(column_0_label)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {dict[str, Any]: JSON, list[str]: JSON}


class Consent(Base):
    """One version of the consent text."""

    __tablename__ = "consents"

    digest: Mapped[str] = mapped_column(String(16), primary_key=True)
    text: Mapped[str]


class Stimulus(Base):
    """One version of a task, kept so that a take outlives edits to `study.toml`."""

    __tablename__ = "stimuli"

    digest: Mapped[str] = mapped_column(String(16), primary_key=True)
    task: Mapped[str]
    definition: Mapped[dict[str, Any]]

    @property
    def prompt(self) -> Prompt:
        keys = ("kind", "text", "repeats", "language")
        return Prompt(**{key: self.definition[key] for key in keys})


class Speaker(Base):
    __tablename__ = "speakers"

    # The letter keeps a spreadsheet from reading the pseudonym as a number.
    pseudonym: Mapped[str] = mapped_column(
        String(16), primary_key=True, default=lambda: f"s{secrets.token_hex(6)}"
    )
    simulated: Mapped[bool]


class Visit(Base):
    __tablename__ = "visits"

    id: Mapped[str] = mapped_column(
        String(16), primary_key=True, default=lambda: f"v{secrets.token_hex(6)}"
    )
    token_sha256: Mapped[str] = mapped_column(String(64), unique=True)
    speaker_pseudonym: Mapped[str] = mapped_column(ForeignKey("speakers.pseudonym"), index=True)
    browser: Mapped[str]
    consent_digest: Mapped[str] = mapped_column(ForeignKey("consents.digest"))
    consented_at: Mapped[datetime] = mapped_column(default=now)
    answers: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))
    microphone_tested_at: Mapped[datetime | None]
    completed_at: Mapped[datetime | None]
    completion_code: Mapped[str | None]

    speaker: Mapped[Speaker] = relationship()


class Take(Base):
    """A take is opened, then finished and acknowledged, then moved from chunks to a file."""

    __tablename__ = "takes"
    __table_args__ = (Index("ix_takes_unfiled", "file_sha256", "finished_at"),)

    id: Mapped[str] = mapped_column(String(36), primary_key=True)  # a UUID from the browser
    visit_id: Mapped[str] = mapped_column(ForeignKey("visits.id"), index=True)
    stimulus_digest: Mapped[str] = mapped_column(ForeignKey("stimuli.digest"))
    rate_hz: Mapped[int]
    capture: Mapped[dict[str, Any]]  # the settings that the browser says it applied
    opened_at: Mapped[datetime] = mapped_column(default=now)

    finished_at: Mapped[datetime | None]
    n_chunks: Mapped[int | None]
    n_samples: Mapped[int | None]
    clock_s: Mapped[float | None]  # the take's length by the device's clock
    pcm_sha256: Mapped[str | None] = mapped_column(String(64))
    file_sha256: Mapped[str | None] = mapped_column(String(64))

    accepted: Mapped[bool | None]
    accepted_live: Mapped[bool | None]  # what the speaker was told, which no later check undoes
    reason: Mapped[str | None]
    details: Mapped[dict[str, Any]] = mapped_column(default=dict)
    flags: Mapped[list[str]] = mapped_column(default=list)
    heard: Mapped[str] = mapped_column(default="")
    check_due_at: Mapped[datetime | None] = mapped_column(index=True)  # set while words are owed

    visit: Mapped[Visit] = relationship()
    stimulus: Mapped[Stimulus] = relationship(lazy="joined", innerjoin=True)

    @property
    def storage_key(self) -> str:
        return f"{self.visit_id}/{self.id}.flac"


class Chunk(Base):
    """Part of a take's sound, held here until the take is a file, so any node can take any part."""

    __tablename__ = "chunks"

    take_id: Mapped[str] = mapped_column(
        ForeignKey("takes.id", ondelete="CASCADE"), primary_key=True
    )
    number: Mapped[int] = mapped_column(primary_key=True)  # from 0
    pcm: Mapped[bytes]  # 16-bit little-endian mono
