"""A study remembers how its scales were scored, so that an edit cannot mix two scorings."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("deployment", sa.Column("scales", sa.JSON(), nullable=False, server_default="{}"))
