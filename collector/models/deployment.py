"""What every node of a study on PostgreSQL and S3 must agree on."""

import secrets

from sqlalchemy.orm import Mapped, mapped_column

from speechnorms.collector.models.base import Base


class Deployment(Base):
    """One row, in shared mode only. It describes this database, so a copy of a study omits it."""

    __tablename__ = "deployment"

    # Under the bucket's prefix. Two studies, or a study and its copy, never share a file.
    folder: Mapped[str] = mapped_column(primary_key=True, default=lambda: secrets.token_hex(8))
    storage_url: Mapped[str]
    secret_digest: Mapped[str | None]  # cleared by hand to change the secret
