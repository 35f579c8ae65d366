"""The server that records speakers, and the commands that run a study."""
