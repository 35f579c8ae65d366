"""Text files as spreadsheets and editors save them."""

from bs4.dammit import UnicodeDammit


def text_of(data: bytes) -> str | None:
    """None unless it is Unicode or Windows' Western text: a guess could change a speaker's ID."""
    # Any bytes are Latin-1, so the library ends there before it would guess or replace.
    read = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252", "latin-1"])
    text = read.unicode_markup
    return None if text is None or "\0" in text or read.original_encoding == "latin-1" else text
