"""Spreading a corpus over this machine's cores or a cluster."""
