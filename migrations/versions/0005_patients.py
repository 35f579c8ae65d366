"""A speaker can be declared a patient."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column(
        "speakers", sa.Column("is_patient", sa.Boolean(), nullable=False, server_default=sa.false())
    )
