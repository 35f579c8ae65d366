"""Transcripts: those that users supply, and those that we make and keep."""
