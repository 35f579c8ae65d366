"""What a server makes of a study's takes. It is kept here, so that every node can show it."""

from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, ForeignKey, Index
from sqlalchemy.ext.hybrid import hybrid_property
from sqlalchemy.orm import Mapped, mapped_column

from speechnorms.collector.models.base import Base, now

OWN_NORMS, IMPORTED_NORMS = "norms", "imported"
WORDS_PREFIX = "words "  # A visit's ID follows it in the name of that visit's recognised words.


class Result(Base):
    """Own or imported norms, a visit's words, or a patient's report under their pseudonym."""

    __tablename__ = "results"

    name: Mapped[str] = mapped_column(primary_key=True)
    options: Mapped[dict[str, Any]] = mapped_column(default=dict)
    # This identifies the latest request. The next three columns describe the work on it.
    wanted: Mapped[str]
    n_attempts: Mapped[int] = mapped_column(default=0)
    progress: Mapped[str] = mapped_column(default="")
    error: Mapped[str | None]
    # This identifies the request that the files answer. The remaining columns describe the files.
    made: Mapped[str | None]
    made_at: Mapped[datetime | None]
    visit_ids: Mapped[list[str]] = mapped_column(default=list)
    summary: Mapped[dict[str, Any]] = mapped_column(default=dict)

    @hybrid_property
    def is_owed(self) -> bool:
        return self.made != self.wanted and self.error is None

    @is_owed.inplace.expression
    @classmethod
    def _is_owed(cls) -> ColumnElement[bool]:
        return cls.made.is_distinct_from(cls.wanted) & cls.error.is_(None)

    def want(self, request: str) -> None:
        """Make a new request. The files stay until it is answered."""
        self.wanted, self.n_attempts, self.progress, self.error = request, 0, "", None


class ResultFile(Base):
    __tablename__ = "result_files"

    result_name: Mapped[str] = mapped_column(
        ForeignKey("results.name", ondelete="CASCADE"), primary_key=True
    )
    name: Mapped[str] = mapped_column(primary_key=True)
    content: Mapped[bytes]


class Measurement(Base):
    """A take's measures and transcript, made ahead of need. They are erased with the take."""

    __tablename__ = "measurements"
    # Finding what is still owed reads only this index, and none of the values.
    __table_args__ = (Index("ix_measurements_made", "take_id", "method", "made_at"),)

    take_id: Mapped[str] = mapped_column(
        ForeignKey("takes.id", ondelete="CASCADE"), primary_key=True
    )
    # This identifies the code and the recogniser. It is empty if the work failed, even in part.
    method: Mapped[str]
    made_at: Mapped[datetime] = mapped_column(default=now)
    packed: Mapped[bytes | None]  # These are its entries of a result cache, from `cache.pack`.
