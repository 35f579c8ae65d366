"""What all of a study's nodes and commands must agree on: its storage, secret and sessions."""

import secrets

from sqlalchemy import Double, String, false
from sqlalchemy.orm import Mapped, mapped_column

from speechnorms.collector.models.base import Base


class Deployment(Base):
    """The single row that describes this database. A backup omits it."""

    __tablename__ = "deployment"

    # This folder lies under the bucket's prefix, so no two databases ever share a file.
    folder: Mapped[str] = mapped_column(primary_key=True, default=lambda: secrets.token_hex(8))
    storage_url: Mapped[str]  # empty in local mode
    secret_digest: Mapped[str | None]  # While it is unset, the study takes any new secret.
    # It is unset until a server or a command has shown where the secret is kept.
    secret_in_environment: Mapped[bool | None]
    is_restoring: Mapped[bool] = mapped_column(default=False, server_default=false())
    # This is "on" or "off", as the `study.toml` last read says, or "erasing" on the way to "off".
    voiceprints: Mapped[str] = mapped_column(server_default="off")


class RetiredSecret(Base):
    """A secret that was replaced, and never opens the study again."""

    __tablename__ = "retired_secrets"

    digest: Mapped[str] = mapped_column(primary_key=True)


class EarlierLink(Base):
    """The key of a withdrawal link that a retired secret made."""

    __tablename__ = "earlier_links"

    sha256: Mapped[str] = mapped_column(String(64), primary_key=True)


class DashboardSession(Base):
    """A browser that is signed in. A copy of a study omits it, so a restore revives no cookie.

    A sign-in link that was signed out of has a row too, until it would have expired.
    """

    __tablename__ = "dashboard_sessions"

    sha256: Mapped[str] = mapped_column(String(64), primary_key=True)  # of the token or link
    ends_at_s: Mapped[float] = mapped_column(Double)  # Unix time
