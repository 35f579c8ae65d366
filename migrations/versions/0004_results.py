"""A study keeps its norms, imported norms and patients' reports."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "results",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("options", sa.JSON(), nullable=False),
        sa.Column("wanted", sa.String(), nullable=False),
        sa.Column("n_attempts", sa.Integer(), nullable=False),
        sa.Column("progress", sa.String(), nullable=False),
        sa.Column("error", sa.String(), nullable=True),
        sa.Column("made", sa.String(), nullable=True),
        sa.Column("made_at", sa.DateTime(), nullable=True),
        sa.Column("visit_ids", sa.JSON(), nullable=False),
        sa.Column("summary", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_results")),
    )
    op.create_table(
        "result_files",
        sa.Column("result_name", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["result_name"],
            ["results.name"],
            name=op.f("fk_result_files_result_name"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("result_name", "name", name=op.f("pk_result_files")),
    )
