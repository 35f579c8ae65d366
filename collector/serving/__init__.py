"""A running node: its server, its background work and its log."""
