"""First schema"""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "consents",
        sa.Column("digest", sa.String(length=16), nullable=False),
        sa.Column("text", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_consents")),
    )
    op.create_table(
        "deployment",
        sa.Column("folder", sa.String(), nullable=False),
        sa.Column("storage_url", sa.String(), nullable=False),
        sa.Column("secret_digest", sa.String(), nullable=True),
        sa.PrimaryKeyConstraint("folder", name=op.f("pk_deployment")),
    )
    op.create_table(
        "exports",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("place", sa.String(), nullable=False),
        sa.Column("made_at", sa.DateTime(), nullable=False),
        sa.Column("replaced_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_exports")),
    )
    op.create_table(
        "postings",
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("platform", sa.String(), nullable=False),
        sa.Column("wave", sa.Integer(), nullable=False),
        sa.Column("quota", sa.String(), nullable=False),
        sa.Column("request_digest", sa.String(), nullable=False),
        sa.Column("url", sa.String(), nullable=False),
        sa.Column("places", sa.Integer(), nullable=False),
        sa.Column("reward_cents", sa.Integer(), nullable=False),
        sa.Column("minutes", sa.Integer(), nullable=False),
        sa.Column("currency", sa.String(), nullable=False),
        sa.Column("completion_code", sa.String(), nullable=False),
        sa.Column("remote_id", sa.String(), nullable=True),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("published_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("key", name=op.f("pk_postings")),
        sa.UniqueConstraint("remote_id", name=op.f("uq_postings_remote_id")),
    )
    op.create_table(
        "restores",
        sa.Column("restored_at", sa.DateTime(), nullable=False),
        sa.Column("backed_up_at", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("restored_at", name=op.f("pk_restores")),
    )
    op.create_table(
        "speakers",
        sa.Column("pseudonym", sa.String(length=16), nullable=False),
        sa.Column("simulated", sa.Boolean(), nullable=False),
        sa.Column("withdrawn_at", sa.DateTime(), nullable=True),
        sa.PrimaryKeyConstraint("pseudonym", name=op.f("pk_speakers")),
    )
    op.create_table(
        "stimuli",
        sa.Column("digest", sa.String(length=16), nullable=False),
        sa.Column("task", sa.String(), nullable=False),
        sa.Column("definition", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_stimuli")),
    )
    op.create_table(
        "invitations",
        sa.Column("code", sa.String(), nullable=False),
        sa.Column("label", sa.String(), nullable=False),
        sa.Column("speaker_pseudonym", sa.String(length=16), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["speaker_pseudonym"],
            ["speakers.pseudonym"],
            name=op.f("fk_invitations_speaker_pseudonym"),
        ),
        sa.PrimaryKeyConstraint("code", name=op.f("pk_invitations")),
    )
    op.create_index(op.f("ix_invitations_label"), "invitations", ["label"], unique=False)
    op.create_index(
        op.f("ix_invitations_speaker_pseudonym"), "invitations", ["speaker_pseudonym"], unique=False
    )
    op.create_table(
        "submissions",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("posting_key", sa.String(), nullable=False),
        sa.Column("participant_id", sa.String(), nullable=False),
        sa.Column("status", sa.String(), nullable=False),
        sa.Column("seconds_taken", sa.Double(), nullable=True),
        sa.Column("return_requested", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["posting_key"], ["postings.key"], name=op.f("fk_submissions_posting_key")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_submissions")),
    )
    op.create_index(
        op.f("ix_submissions_posting_key"), "submissions", ["posting_key"], unique=False
    )
    op.create_table(
        "task_versions",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("stimulus_digest", sa.String(length=16), nullable=False),
        sa.Column("task", sa.String(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["stimulus_digest"], ["stimuli.digest"], name=op.f("fk_task_versions_stimulus_digest")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_task_versions")),
        sa.UniqueConstraint("stimulus_digest", name=op.f("uq_task_versions_stimulus_digest")),
        sa.UniqueConstraint("task", "number", name=op.f("uq_task_versions_task")),
    )
    op.create_table(
        "visits",
        sa.Column("id", sa.String(length=16), nullable=False),
        sa.Column("speaker_pseudonym", sa.String(length=16), nullable=False),
        sa.Column("browser", sa.String(), nullable=False),
        sa.Column("consent_digest", sa.String(length=16), nullable=False),
        sa.Column("consented_at", sa.DateTime(), nullable=False),
        sa.Column("answers", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("microphone_tested_at", sa.DateTime(), nullable=True),
        sa.Column("completed_at", sa.DateTime(), nullable=True),
        sa.Column("completion_code", sa.String(), nullable=True),
        sa.Column("approved_at", sa.DateTime(), nullable=True),
        sa.Column("erased_work", sa.JSON(none_as_null=True), nullable=True),
        sa.Column("recruiter", sa.String(), nullable=False),
        sa.Column("participant_id", sa.String(), nullable=True),
        sa.Column("submission_id", sa.String(), nullable=True),
        sa.Column("remote_study_id", sa.String(), nullable=True),
        sa.Column("return_to", sa.String(), nullable=True),
        sa.Column("verified", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["consent_digest"], ["consents.digest"], name=op.f("fk_visits_consent_digest")
        ),
        sa.ForeignKeyConstraint(
            ["speaker_pseudonym"], ["speakers.pseudonym"], name=op.f("fk_visits_speaker_pseudonym")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_visits")),
        sa.UniqueConstraint(
            "submission_id", "participant_id", "recruiter", name=op.f("uq_visits_submission_id")
        ),
    )
    op.create_index(op.f("ix_visits_participant_id"), "visits", ["participant_id"], unique=False)
    op.create_index(
        op.f("ix_visits_speaker_pseudonym"), "visits", ["speaker_pseudonym"], unique=False
    )
    op.create_table(
        "withdrawals",
        sa.Column("speaker_pseudonym", sa.String(length=16), nullable=False),
        sa.Column("by", sa.String(), nullable=False),
        sa.Column("erased_at", sa.DateTime(), nullable=True),
        sa.ForeignKeyConstraint(
            ["speaker_pseudonym"],
            ["speakers.pseudonym"],
            name=op.f("fk_withdrawals_speaker_pseudonym"),
        ),
        sa.PrimaryKeyConstraint("speaker_pseudonym", name=op.f("pk_withdrawals")),
    )
    op.create_table(
        "exported_visits",
        sa.Column("export_id", sa.Integer(), nullable=False),
        sa.Column("visit_id", sa.String(length=16), nullable=False),
        sa.Column("pseudonym", sa.String(), nullable=False),
        sa.ForeignKeyConstraint(
            ["export_id"], ["exports.id"], name=op.f("fk_exported_visits_export_id")
        ),
        sa.ForeignKeyConstraint(
            ["visit_id"], ["visits.id"], name=op.f("fk_exported_visits_visit_id")
        ),
        sa.PrimaryKeyConstraint("export_id", "visit_id", name=op.f("pk_exported_visits")),
    )
    op.create_index(
        op.f("ix_exported_visits_visit_id"), "exported_visits", ["visit_id"], unique=False
    )
    op.create_table(
        "payments",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("key", sa.String(), nullable=False),
        sa.Column("submission_id", sa.String(), nullable=False),
        sa.Column("label", sa.String(), nullable=False),
        sa.Column("amount_cents", sa.Integer(), nullable=False),
        sa.Column("n_alike_before", sa.Integer(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("tried_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["submission_id"], ["submissions.id"], name=op.f("fk_payments_submission_id")
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_payments")),
        sa.UniqueConstraint("submission_id", "label", name=op.f("uq_payments_submission_id")),
    )
    op.create_table(
        "takes",
        sa.Column("id", sa.String(length=36), nullable=False),
        sa.Column("visit_id", sa.String(length=16), nullable=False),
        sa.Column("stimulus_digest", sa.String(length=16), nullable=False),
        sa.Column("rate_hz", sa.Integer(), nullable=False),
        sa.Column("capture", sa.JSON(), nullable=False),
        sa.Column("opened_at", sa.DateTime(), nullable=False),
        sa.Column("finished_at", sa.DateTime(), nullable=True),
        sa.Column("n_chunks", sa.Integer(), nullable=True),
        sa.Column("n_samples", sa.Integer(), nullable=True),
        sa.Column("clock_s", sa.Double(), nullable=True),
        sa.Column("pcm_sha256", sa.String(length=64), nullable=True),
        sa.Column("file_sha256", sa.String(length=64), nullable=True),
        sa.Column("accepted", sa.Boolean(), nullable=True),
        sa.Column("accepted_live", sa.Boolean(), nullable=True),
        sa.Column("reason", sa.String(), nullable=True),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.Column("flags", sa.JSON(), nullable=False),
        sa.Column("heard", sa.String(), nullable=False),
        sa.Column("check_due_at", sa.DateTime(), nullable=True),
        sa.Column("overruled_at", sa.DateTime(), nullable=True),
        sa.Column("transcript", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(
            ["stimulus_digest"], ["stimuli.digest"], name=op.f("fk_takes_stimulus_digest")
        ),
        sa.ForeignKeyConstraint(["visit_id"], ["visits.id"], name=op.f("fk_takes_visit_id")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_takes")),
    )
    op.create_index(op.f("ix_takes_check_due_at"), "takes", ["check_due_at"], unique=False)
    op.create_index(
        "ix_takes_tried", "takes", ["visit_id", "stimulus_digest", "finished_at"], unique=False
    )
    op.create_index("ix_takes_unfiled", "takes", ["file_sha256", "finished_at"], unique=False)
    op.create_table(
        "tokens",
        sa.Column("sha256", sa.String(length=64), nullable=False),
        sa.Column("visit_id", sa.String(length=16), nullable=False),
        sa.ForeignKeyConstraint(
            ["visit_id"], ["visits.id"], name=op.f("fk_tokens_visit_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("sha256", name=op.f("pk_tokens")),
    )
    op.create_index(op.f("ix_tokens_visit_id"), "tokens", ["visit_id"], unique=False)
    op.create_table(
        "chunks",
        sa.Column("take_id", sa.String(length=36), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("pcm", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["take_id"], ["takes.id"], name=op.f("fk_chunks_take_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("take_id", "number", name=op.f("pk_chunks")),
    )
    op.create_table(
        "duplicates",
        sa.Column("take_id", sa.String(length=36), nullable=False),
        sa.Column("earlier_take_id", sa.String(length=36), nullable=False),
        sa.Column("likeness", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(
            ["earlier_take_id"],
            ["takes.id"],
            name=op.f("fk_duplicates_earlier_take_id"),
            ondelete="CASCADE",
        ),
        sa.ForeignKeyConstraint(
            ["take_id"], ["takes.id"], name=op.f("fk_duplicates_take_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("take_id", "earlier_take_id", name=op.f("pk_duplicates")),
    )
    op.create_index(
        op.f("ix_duplicates_earlier_take_id"), "duplicates", ["earlier_take_id"], unique=False
    )
    op.create_table(
        "fingerprints",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("take_id", sa.String(length=36), nullable=False),
        sa.Column("compared", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["take_id"], ["takes.id"], name=op.f("fk_fingerprints_take_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_fingerprints")),
        sa.UniqueConstraint("take_id", name=op.f("uq_fingerprints_take_id")),
    )
    op.create_table(
        "lone_duplicates",
        sa.Column("take_id", sa.String(length=36), nullable=False),
        sa.ForeignKeyConstraint(
            ["take_id"], ["takes.id"], name=op.f("fk_lone_duplicates_take_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("take_id", name=op.f("pk_lone_duplicates")),
    )
    op.create_table(
        "marks",
        sa.Column("key", sa.Integer(), nullable=False),
        sa.Column("fingerprint_id", sa.Integer(), nullable=False),
        sa.Column("step", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["fingerprint_id"],
            ["fingerprints.id"],
            name=op.f("fk_marks_fingerprint_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("key", "fingerprint_id", name=op.f("pk_marks")),
        sqlite_with_rowid=False,
    )
    op.create_index(op.f("ix_marks_fingerprint_id"), "marks", ["fingerprint_id"], unique=False)
