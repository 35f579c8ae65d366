"""How a corpus declares its patients. A corpus without any has no such column."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from speechnorms.analysis.dataset.roles import Column
from speechnorms.collector.models import Take

PATIENT, CONTROL = "patient", "control"
DESCRIPTION = (
    "Whether the researcher declared the speaker a patient",
    f"{PATIENT} = never enters the norms; {CONTROL} = took part as a reference speaker",
)
_BESIDE_A_QUESTION = "patient-group"  # No question has a hyphen in its name.


def declare(rows: Sequence[tuple[Take, dict[str, Any]]], questions: Collection[str]) -> str | None:
    """Add the column to each row if any speaker is a patient, and return its name."""
    if not any(take.visit.speaker.is_patient for take, _ in rows):
        return None
    is_taken = "group" in questions or any("group" in row for _, row in rows)
    name = _BESIDE_A_QUESTION if is_taken else "group"
    for take, row in rows:
        row[name] = PATIENT if take.visit.speaker.is_patient else CONTROL
    return name


def meaning(others: Mapping[str, Column | None]) -> Column:
    """Declare the column, given the meanings of the manifest's other columns.

    Patients are excluded by value, which no `controls` argument undoes. If another column may say
    who is healthy, this one is only a covariate, so that the other still decides among the rest.
    """
    is_alone = all(column and column.role != "group" for column in others.values())
    return Column(role="group" if is_alone else "covariate", excludes=(PATIENT,))
