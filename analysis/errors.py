"""Errors that a user can mend. The commands print these without a traceback."""


class SpeechnormsError(Exception):
    """Bad input. The message says where, what was found, and what to do."""


class AudioError(SpeechnormsError):
    """A recording that cannot be read."""


class TableError(SpeechnormsError):
    """A manifest or feature table that cannot be read, or lacks something."""
