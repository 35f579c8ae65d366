"""Backing a study up, restoring it, and checking its takes against their checksums."""

from speechnorms.collector.backups.backing_up import back_up
from speechnorms.collector.backups.restoring import restore
from speechnorms.collector.backups.verifying import verify

__all__ = ["back_up", "restore", "verify"]
