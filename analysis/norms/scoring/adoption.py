"""CLSI EP28's check of norms at a new site, on 20 of its own healthy speakers."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from speechnorms.analysis.corpus import Corpora
from speechnorms.analysis.dataset.population import healthy
from speechnorms.analysis.dataset.roles import Controls, Roles, Sexes
from speechnorms.analysis.dataset.visits import first_takes
from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.norms.scoring.published_table import GivenNorms, read_norms
from speechnorms.analysis.norms.scoring.score import score_dataset
from speechnorms.analysis.norms.scoring.takes import read_takes
from speechnorms.analysis.parts.columns import Given
from speechnorms.analysis.progress import working
from speechnorms.analysis.tables.outputs import check_outputs, write_together

BATCH = 20
COLUMNS = ["task", "feature", "partition", "n_speakers", "n_outside", "decision", "more_speakers"]


def check_adoption(
    takes: Corpora,
    norms: GivenNorms,
    out: Path | str | None = None,
    *,
    task: str | None = None,
    controls: Controls | None = None,
    roles: Roles | None = None,
    sexes: Sexes | None = None,
    row_per_speaker: bool = False,
    channel: Given = None,
) -> pd.DataFrame:
    """Check whether a site may adopt each interval. This cannot show that one is too wide.

    Parameters
    ----------
    takes
        A feature table or corpus of healthy speakers, in the order measured. Each speaker's
        first take counts.
    norms
        A folder that `write_norms` wrote, what `build_norms` returned, or a table of limits.
    out
        A CSV to write, with its provenance beside it.
    task
        The norms' name for the takes' one task.
    controls, roles, sexes, row_per_speaker
        As for `build_norms`.
    channel
        The channel of every row that names none, as for `read_audio`.

    Returns
    -------
    A row for each task, feature and partition, whose `decision` is `accept`, `reject` or
    `measure more`. `attrs["notes"]` says what was left out.

    Examples
    --------
    >>> sn.check_adoption("features.csv", "norms")[["feature", "decision"]]
    """
    if out is not None:
        check_outputs(Path(out), "adopt")
    reference = read_norms(norms)
    facts = {"task": task} if task else {}
    dataset = read_takes(
        takes,
        reference,
        facts,
        controls=controls,
        roles=roles,
        sexes=sexes,
        row_per_speaker=row_per_speaker,
        channel=channel,
    )
    selection = healthy(dataset)
    with working("Scoring"):
        # The check asks whether the limits hold at this site, with its room and its microphone.
        scores = score_dataset(first_takes(selection.dataset), reference, any_conditions=True)
    # Pooled limits are not the ones that the site would adopt.
    pooled = scores.features["note"].str.startswith("pooled")
    # A trifle beyond limits without a width is not judged in a patient, but does test the limits.
    is_judged = (scores.features["position"] != "") | (scores.features["unjudged"] == "negligible")
    judged = scores.features[is_judged & ~pooled]
    notes = (
        [f"Values left out for want of their partition: {pooled.sum()}."] if pooled.any() else []
    )
    if judged.empty:
        commonest = scores.features["note"].mode().iloc[0]
        raise SpeechnormsError(
            f"None of these speakers has a value with limits to check. Most say: {commonest}."
        )
    # A trend is checked once for its whole group, since few speakers share an age.
    followed = "|".join(map(re.escape, ["age", *reference.adjust]))
    merged = judged["partition"].str.replace(
        rf"(^|;)({followed})=-?[\d.]+(e[-+]\d+)?(?=;|$)", r"\1\2=any", regex=True
    )
    judged = judged.assign(partition=merged)
    cells = (judged["position"] != "within").groupby(
        [judged[name] for name in COLUMNS[:3]], sort=False
    )
    rows = [(*key, *decide(outside.tolist())) for key, outside in cells]
    table = pd.DataFrame(rows, columns=COLUMNS)
    if scores.provenance.simulated:
        table["simulated"] = True
    table.attrs["notes"] = [*selection.notes, *scores.notes, *notes]
    if out is not None:
        write_together(
            {Path(out): table}, replace(scores.provenance, command="adopt"), dataset.path
        )
    return table


def decide(outside: Sequence[bool]) -> tuple[int, int, str, int]:
    """Return the speakers used, how many are outside, the decision, and how many more are needed.

    The interval is accepted if at most 2 of the first 20 speakers are outside, and rejected if 5 or
    more are. Otherwise it is accepted if at most 2 of a second 20 are outside.
    """
    first, second = outside[:BATCH], outside[BATCH : 2 * BATCH]
    if sum(first) >= 5:
        return len(first), sum(first), "reject", 0
    if len(first) < BATCH:
        return len(first), sum(first), "measure more", BATCH - len(first)
    if sum(first) <= 2:
        return BATCH, sum(first), "accept", 0
    used = (BATCH + len(second), sum(first) + sum(second))
    if sum(second) > 2:
        return *used, "reject", 0
    due = BATCH - len(second)
    return *used, "measure more" if due else "accept", due
