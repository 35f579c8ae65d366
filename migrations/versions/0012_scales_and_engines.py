"""A study remembers how its scales were scored, and which engine each consent text told of."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "scales",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("scoring", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_scales")),
    )
    # No earlier text is known to tell of a company, so its speakers' takes stay on the server.
    op.add_column(
        "consents", sa.Column("engine", sa.String(), nullable=False, server_default="whisper")
    )
