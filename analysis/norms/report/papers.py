"""The recommended limits as tables for a paper, in LaTeX and in Markdown."""

import math
import re
from collections.abc import Iterator
from typing import Literal

from speechnorms.analysis.norms.limits.interval import Limit, width
from speechnorms.analysis.norms.results import Norms, TaskNorms
from speechnorms.analysis.pages import figure

_HEADINGS = ("Feature", "Partition", "n", "Median", "Lower (90% CI)", "Upper (90% CI)")
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # After a line break, a bracket would start an argument.
    "*": "{*}",
    "−": "$-$",
    "–": "--",
    "†": r"\dag{}",
    "…": r"\dots{}",
}
_IN_LATEX = str.maketrans(_LATEX)
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|\b_|_\b")


def paper_table(norms: Norms, form: Literal["tex", "md"]) -> str:
    write = _latex if form == "tex" else _markdown
    tables = [
        write(_caption(norms, task), list(_rows(task))) for task in norms.tasks if task.features
    ]
    preamble = "% Needs \\usepackage{booktabs,longtable}\n" if form == "tex" else ""
    return preamble + "\n".join(tables)


def _caption(norms: Norms, task: TaskNorms) -> str:
    cells = [cell for feature in task.features for cell in feature.recommended]
    methods = sorted(
        {re.sub(r" \(.*\)", "", cell.interval.method) for cell in cells if cell.interval}
    )
    statuses = [part for cell in cells if cell.interval for part in cell.status.split("; ")]
    cautions = sorted({re.split(r":|,| on ", status)[0] for status in statuses} - {"ok"})
    sentences = [
        "SIMULATED DATA." if norms.provenance.simulated else "",
        f"95% reference intervals{f' for {task.name}' if task.name else ''}, of n speakers",
        f"({'; '.join(methods) or 'none has limits'}; speechnorms {norms.provenance.version}).",
        f"Outliers were {'removed' if norms.options.drop_outliers else 'kept'}.",
        "A dash marks no figure, and an ellipsis an open end.",
        f"† See the status in norms.csv: {', '.join(cautions)}." if cautions else "",
    ]
    return " ".join(filter(None, sentences))


def _rows(task: TaskNorms) -> Iterator[list[str]]:
    for feature in task.features:
        name = f"{feature.name} ({feature.unit})" if feature.unit else feature.name
        for cell in (cell for cell in feature.recommended if cell.sample.n_speakers):
            interval, median = cell.interval, cell.median
            limits = cell.used.limits
            scale = width(limits[0].value, limits[1].value, median) if interval else cell.sample.sd
            partition = ", ".join(" ".join(pair) for pair in cell.partition.values) or "all"
            dagger = "†" if interval and cell.status != "ok" else ""
            middle = "–" if math.isnan(median) else figure(median, scale, feature.is_count)
            counts = [f"{cell.sample.n_speakers}{dagger}", middle]
            yield [
                name,
                partition,
                *counts,
                *(_limit(limit, scale, feature.is_count) for limit in limits),
            ]
            name = ""


def _limit(limit: Limit, scale: float, is_count: bool) -> str:
    ends = (limit.value, limit.ci_low, limit.ci_high)
    value, low, high = (figure(each, scale, is_count) for each in ends)
    return f"{value} ({low}, {high})" if limit.exists else "–"


def _latex(caption: str, rows: list[list[str]]) -> str:
    def text(plain: str) -> str:
        return " ".join(plain.split()).translate(_IN_LATEX)

    heading, *body = (" & ".join(map(text, row)) + r" \\" for row in [_HEADINGS, *rows])
    head = [r"\toprule", heading, r"\midrule"]
    # The negative margins centre a table that is wider than the text.
    margins = r"\setlength{\LTleft}{-20cm plus 1fill}\setlength{\LTright}{\LTleft}"
    lines = [r"{\scriptsize\setlength{\tabcolsep}{4pt}", margins, r"\begin{longtable}{llrrrr}"]
    lines += [rf"\caption{{{text(caption)}}} \\", *head, r"\endfirsthead", *head, r"\endhead"]
    return "\n".join([*lines, *body, r"\bottomrule", r"\end{longtable}}", ""])


def _markdown(caption: str, rows: list[list[str]]) -> str:
    def text(plain: str) -> str:
        return _MARKUP.sub(lambda found: f"\\{found[0]}", " ".join(plain.split()))

    heading, *body = (f"| {' | '.join(map(text, row))} |" for row in [_HEADINGS, *rows])
    return "\n".join([text(caption), "", heading, "|---|---|--:|--:|--:|--:|", *body, ""])
