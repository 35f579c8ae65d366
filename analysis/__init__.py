"""From a corpus of recordings to features and norms. No web framework, no database."""
