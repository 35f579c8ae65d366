"""Telling groups apart, and checking what could fool us when we do."""
