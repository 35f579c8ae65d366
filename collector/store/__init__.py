"""Where a study keeps its data: SQLite or PostgreSQL, and a disk or S3."""
