"""The column names that speechnorms knows, and finding a column however it is spelt."""

import difflib
import re
from typing import TYPE_CHECKING
from unicodedata import normalize

from speechnorms.analysis.errors import TableError

if TYPE_CHECKING:  # Every study checks its questions' names here, and few commands need pandas.
    import pandas as pd

# These describe a take or its speaker. None is a feature.
KNOWN_COLUMNS = frozenset(
    {"path", "speaker", "task", "kind", "text", "repeats", "language", "transcript", "stimulus"}
    | {"transcript_source", "transcript_check", "transcript_file", "transcript_missing"}
    | {"chat_speaker", "gem", "content_units", "channel", "start_s", "end_s", "textgrid"}
    | {"sex", "gender", "age", "dialect", "education_years", "symptoms", "group"}
    | {"visit", "visit_number", "day", "trial", "take"}
    | {"task_item", "task_form", "take_order", "stimulus_material"}
    | {"time_limit_s", "cue_s", "recall_delay_s", "items_combined", "trials_combined"}
    | {"accepted", "reason", "flags", "simulated", "browser"}
    | {"sha256", "processing", "sample_rate_hz", "analysed_start_s", "analysed_end_s", "missing"}
    | {"pitch_floor_hz", "pitch_ceiling_hz"}
)
_ALIASES = {"speaker_id": "speaker", "speakerid": "speaker", "age_years": "age"}


def folded(name: str) -> str:
    """Remove a name's case, spacing and brackets: `Age (years)` gives `age_years`."""
    return re.sub(r"[\s_()\-]+", "_", normalize("NFC", name).casefold()).strip("_")


def known_name(name: str) -> str | None:
    """Return the standard spelling of a known column, or None for any other."""
    key = folded(name)
    return key if key in KNOWN_COLUMNS else _ALIASES.get(key)


def find_column(table: "pd.DataFrame", name: str) -> str | None:
    """Return the table's spelling of `name`, whatever its case and spacing, or None."""
    if name in table.columns:
        return name
    wanted = known_name(name) or folded(name)
    return next((column for column in table.columns if folded(column) == wanted), None)


def require_column(table: "pd.DataFrame", name: str, advice: str = "") -> str:
    """Call `find_column`, and raise a TableError that ends with `advice` if there is none."""
    from speechnorms.analysis.tables.cells import source_of

    if found := find_column(table, name):
        return found
    columns = list(table.columns)
    near = difflib.get_close_matches(name, columns, n=1, cutoff=0.75)
    near = near or [each for each in columns if folded(each).startswith(f"{folded(name)}_")]
    listed = ", ".join(columns[:15]) + (", ..." if len(columns) > 15 else "")
    hint = f"Did you mean {near[0]!r}?" if near else f"Its columns are: {listed}."
    raise TableError(f"{source_of(table)} has no column {name!r}. {hint} {advice}".strip())
