"""Visits, personal links and postings can be for a follow-up, and a posting can have invitees."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for table in ("visits", "invitations", "postings"):
        op.add_column(table, sa.Column("follow_up_day", sa.Integer()))
    op.create_table(
        "invitees",
        sa.Column("posting_key", sa.String(), nullable=False),
        sa.Column("participant_id", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(
            ["posting_key"], ["postings.key"], name=op.f("fk_invitees_posting_key_postings")
        ),
        sa.PrimaryKeyConstraint("posting_key", "participant_id", name=op.f("pk_invitees")),
    )
