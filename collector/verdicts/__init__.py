"""Checking takes: while the speaker talks, and afterwards where that was put off."""
