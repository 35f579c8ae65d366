"""Rendering a report's template, and numbers as a reader wants them."""

import base64
import hashlib
import math
import re
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from jinja2 import Environment, FileSystemLoader, StrictUndefined

if TYPE_CHECKING:
    import pandas as pd

_STACKED_TABLE = re.compile(r'<table class="[^"]*\bstacked\b.*?</table>', re.DOTALL)


def figure(value: float, scale: float, is_count: bool = False) -> str:
    """A value with enough decimals to show three digits of `scale`; an ellipsis for NaN.

    A count has none, unless it was interpolated, as a limit may be.
    """
    if not math.isfinite(value):
        return "…"
    if is_count and value % 1 == 0 and abs(value) < 1e9:
        return f"{value:z.0f}".replace("-", "−")
    scale = abs(scale) or abs(value)
    if not scale:
        return "0"
    return format(value, _three_digits_of(scale)).replace("-", "−")


@lru_cache(maxsize=32)
def _three_digits_of(scale: float) -> str:
    decimals = max(0, 2 - math.floor(math.log10(scale)))
    return ".2e" if decimals > 7 or scale > 1e9 else f"z.{decimals}f"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def sentence(phrase: str) -> str:
    """Give a phrase its capital and its full stop."""
    return f"{capitalised(phrase).removesuffix('.')}." if phrase else ""


def stated(row: Mapping[str, object], column: str) -> str:
    """Give a row's cell as text, which is empty if the cell or the column is missing."""
    cell = row.get(column)
    text = f"{cell:g}" if isinstance(cell, float) else str(cell)
    return "" if not isinstance(cell, str) and text in ("None", "nan", "<NA>", "NaT") else text


def capitalised(text: str) -> str:
    """Start with a capital, and leave the rest as it is."""
    return text[:1].upper() + text[1:]


def script_hash(template: str) -> str:
    """Give the source by which a content security policy allows this script of a report."""
    digest = hashlib.sha256(render(template).encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"


def render(template: str, **context: object) -> str:
    """Fill a template. Every value is escaped, since names and labels are users' text."""
    page = _environment().get_template(template).render(context)
    return _STACKED_TABLE.sub(_with_headings_in_cells, page)


def _with_headings_in_cells(table: re.Match[str]) -> str:
    """Copy each column's heading into its cells, for a phone to show beside the figure.

    Users' text is escaped by now, so every tag here is a template's own.
    """
    head, end, body = table[0].partition("</thead>")
    headings = [
        re.sub("<[^>]*>", "", cell).strip() for cell in re.split(r"<t[hd]\b[^>]*>", head)[1:]
    ]
    column = 0

    def labelled(tag: re.Match[str]) -> str:
        nonlocal column
        name, attributes = tag.groups()
        span = re.search(r'colspan="(\d+)"', attributes)
        at, column = column, 0 if name == "tr" else column + int(span[1] if span else 1)
        if name != "td" or span or not headings[at]:
            return tag[0]
        return f'<td data-heading="{headings[at]}"{attributes}>'

    return head + end + re.sub(r"<(t[rhd])\b([^>]*)>", labelled, body)


def summary_html(
    title: str,
    lines: Iterable[str],
    table: "pd.DataFrame | None" = None,
    *,
    simulated: bool = False,
) -> str:
    """Render a result's summary for Jupyter's `_repr_html_`, with all text escaped.

    The table is shown without its index, and a long one by its first and last rows.
    """
    rows = "" if table is None else table.to_html(index=False, max_rows=20, na_rep="", border=0)
    return render("summary.html", title=title, lines=lines, table=rows, simulated=simulated)


@cache
def _environment() -> Environment:
    pages = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters.update(
        figure=figure, counted=counted, sentence=sentence, stated=stated, capitalised=capitalised
    )
    return pages
