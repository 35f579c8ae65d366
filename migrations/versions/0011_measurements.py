"""A server measures finished visits with its spare processor time, and keeps the values."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.create_table(
        "measurements",
        sa.Column("take_id", sa.String(length=36), nullable=False),
        sa.Column("method", sa.String(), nullable=False),
        sa.Column("made_at", sa.DateTime(), nullable=False),
        sa.Column("packed", sa.LargeBinary()),
        sa.ForeignKeyConstraint(
            ["take_id"],
            ["takes.id"],
            name=op.f("fk_measurements_take_id_takes"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("take_id", name=op.f("pk_measurements")),
    )
    op.create_index("ix_measurements_made", "measurements", ["take_id", "method", "made_at"])
