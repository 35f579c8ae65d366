"""Amazon Mechanical Turk, whose closure AWS announced for 30 September 2026."""
