"""One row for each task of a visit: the total of its items, and the mean or best of its trials."""

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel

from speechnorms.analysis import tables
from speechnorms.analysis.dataset.population import SPARE_TRIAL, is_usable
from speechnorms.analysis.dataset.reading import Table, read_dataset
from speechnorms.analysis.dataset.roles import Column
from speechnorms.analysis.dataset.table import Dataset, for_python
from speechnorms.analysis.dataset.visits import timeline
from speechnorms.analysis.errors import TableError
from speechnorms.analysis.feature_group import STRETCH
from speechnorms.analysis.features.catalogue import CATALOGUE, GROUPS, concern_of, group_of
from speechnorms.analysis.features.missing import missing_cell, reason_for, reasons_by_name
from speechnorms.analysis.kinds import TASK_KINDS
from speechnorms.analysis.transcribe.transcript import CORRECTED

ITEMS, TRIALS = "items_combined", "trials_combined"  # These columns count what a row stands for.
FEWER_TRIALS = "fewer_trials"  # This lists what only some trials have, as in "hnr_db=2; snr_db=1".
LEAST_ITEM_SHARE = 0.8  # A mean needs this many of the items, and a sum needs them all.
_LEAST_FOR_MEDIAN = 3
_NO_ANSWER = "nothing was said in any item"
# A total is as badly recorded as the worst quarter of its takes, in the conditions that can change.
_POOR_QUANTILES = {"snr_db": 0.25, "total_snr_db": 0.25, "clipped_pct": 0.75}
_OF_ONE_TAKE = ("path", "sha256", "trial", "transcript", "cue_s", "start_s", "end_s", *STRETCH)
_OF_ONE_ITEM = ("task_item", "text", "content_units")

Best = Literal["highest", "lowest"]


class Plan(BaseModel):
    """How the takes of one task in one visit become one row."""

    items: dict[str, dict[str, str]] = {}  # Each form has the text of each of its items.
    n_trials: int = 1
    best: dict[str, Best] = {}  # Other features get the mean of the trials.


Plans = Mapping[str, Plan]  # The keys are the table's own names for its tasks.


def plans_of(dataset: Dataset, best: Collection[str] | None = None) -> dict[str, Plan]:
    """Find the items and the number of trials that most visits have, for tasks with either.

    `best` names the features whose best trial counts. By default, each feature says so itself.
    """
    rows = dataset.table
    if found := next((name for name in (ITEMS, TRIALS) if name in rows), None):
        raise TableError(
            f"{dataset.name} has the column {found}, so it holds totals. Give the table with a "
            "row for each take, which shows what they are totals of."
        )
    if "trial" not in rows and not any(items_of(rows)):
        return {}
    places = _places(dataset).assign(
        text=tables.labels_or_blank(rows, "text"), trial=tables.labels_or_blank(rows, "trial")
    )
    plans = {}
    for task, own in places.groupby("task", sort=False):
        n_trials = own.groupby("visit")["trial"].nunique().mode().max()
        items = {str(form): _usual_items(each) for form, each in own.groupby("form")}
        plan = Plan(items={form: each for form, each in items.items() if each}, n_trials=n_trials)
        if n_trials > 1:
            kind = tables.labels_or_blank(rows, "kind")[own.index[0]]
            plan.best = dict(_best(dataset, best, kind))
        if plan != Plan():
            plans[str(task)] = plan
    return plans


def task_totals(table: Table) -> pd.DataFrame:
    """Total the items and combine the trials of each task that has either, as `build_norms` does.

    Parameters
    ----------
    table
        What `measure_corpus` wrote or returned.

    Returns
    -------
    A row for each visit and such task. `items_combined` and `trials_combined` count its takes.

    Examples
    --------
    >>> totals = sn.task_totals("features.csv")
    """
    dataset = read_dataset(table)
    return for_python(totals_of(dataset, plans_of(dataset)))


def totals_of(dataset: Dataset, plans: Plans) -> pd.DataFrame:
    found = combined(dataset, plans, [*filter(group_of, dataset.table.columns), *dataset.features])
    rows = found.table[found.table["task"].isin(list(plans)) & is_usable(found)]
    return rows.drop(columns=[*_OF_ONE_TAKE, "task_item"], errors="ignore")


def items_of(rows: pd.DataFrame) -> pd.Series:
    """Name each take's item. In a task that is scored, a take without one is known by its text."""
    named = tables.labels_or_blank(rows, "task_item")
    return named.mask((named == "") & is_scored(rows), tables.labels_or_blank(rows, "text"))


def forms_of(rows: pd.DataFrame) -> pd.Series:
    return tables.labels_or_blank(rows, "task_form")


def is_scored(rows: pd.DataFrame) -> pd.Series:
    scored = [name for name, each in TASK_KINDS.items() if each.is_scored]
    return tables.labels_or_blank(rows, "kind").isin(scored)


def combined(dataset: Dataset, plans: Plans, features: Collection[str]) -> Dataset:
    """Combine these features over items, and then over trials."""
    return over_trials(over_items(dataset, plans, features), plans, features)


def over_items(dataset: Dataset, plans: Plans, features: Collection[str]) -> Dataset:
    """Put a total in the place of each trial's items. Items outside the plan do not count."""
    planned = {(task, form): p.items[form] for task, p in plans.items() for form in p.items}
    if not planned:
        return dataset
    places, rows = _places(dataset), dataset.table
    wanted = [planned.get(key, {}) for key in zip(places["task"], places["form"], strict=True)]
    places["n_items"] = list(map(len, wanted))
    used = places[[item in own for item, own in zip(places["item"], wanted, strict=True)]]
    totals = _firsts(used, ["task", "form", "visit", "nth"])
    values = _values(dataset, features)
    grouped, n_items = values.loc[used.index].groupby(totals), places["n_items"][totals.unique()]
    counts, means = grouped.count(), grouped.mean()
    least = {"mean": LEAST_ITEM_SHARE * n_items, "median": n_items.clip(None, _LEAST_FOR_MEDIAN)}
    found, needed = {}, {}
    for name in values.columns:
        rule = CATALOGUE[name].over_items if name in CATALOGUE else "mean"
        found[name] = means[name] if rule == "mean" else grouped[name].agg(rule)
        needed[name] = least.get(rule, n_items)
    is_short = counts < pd.DataFrame(needed).loc[counts.index]
    shortfall = " of the " + n_items[counts.index].astype(str) + " items gave a value"
    reasons = counts.map("only {}".format).add(shortfall, axis=0).where(is_short & (counts > 0), "")
    if "transcript" in rows:
        is_mute = is_scored(rows) & (tables.texts(rows, "transcript") == "")
        # A speaker who was never heard has not got every item wrong.
        reasons = reasons.mask((counts > 0).mul(is_mute.groupby(totals).all(), axis=0), _NO_ANSWER)
        # Without an answer, there is no signal to hold against the noise.
        values.loc[is_mute, [name for name in values.columns if group_of(name) == "quality"]] = None
    kept = pd.DataFrame(found).mask(is_short | (reasons != ""))
    tasks = rows["task"].isin([task for task, _ in planned])
    blank = dict.fromkeys((*_OF_ONE_TAKE, *_OF_ONE_ITEM), "")
    return _collapsed(
        dataset, tasks, values, totals, kept, reasons, blank | {ITEMS: grouped.size()}
    )


def over_trials(dataset: Dataset, plans: Plans, features: Collection[str]) -> Dataset:
    """Put the mean or the best in the place of each visit's trials, up to the planned number."""
    n_trials = {task: plan.n_trials for task, plan in plans.items() if plan.n_trials > 1}
    if not n_trials:
        return dataset
    places, values = _places(dataset), _values(dataset, features)
    wanted = places["task"].map(n_trials)
    used = places[places["nth"] < wanted]
    totals = _firsts(used, ["task", "form", "visit"])
    grouped = values.loc[used.index].groupby(totals)
    found, bests = grouped.mean(), {"highest": grouped.max(), "lowest": grouped.min()}
    for task, own in totals.groupby(used["task"]).unique().items():
        for name, best in plans[str(task)].best.items():
            if column := tables.find_column(found, name):
                found.loc[own, column] = bests[best].loc[own, column]
    tasks = dataset.table["task"].isin(list(n_trials))
    counts = grouped.count()
    is_fewer = (counts > 0) & counts.lt(grouped.size(), axis=0)
    fewer = [
        "; ".join(map("{}={}".format, counts.columns[at], own[at]))
        for own, at in zip(counts.to_numpy(), is_fewer.to_numpy(), strict=True)
    ]
    cells: dict[str, str | pd.Series] = {
        **dict.fromkeys(_OF_ONE_TAKE, ""),
        TRIALS: grouped.size(),
        FEWER_TRIALS: pd.Series(fewer, counts.index),
    }
    no_reasons = pd.DataFrame("", found.index, found.columns)
    is_spare = dataset.table.index.isin(places.index[places["nth"] >= wanted])
    if is_spare.any():  # These are then left out and counted, as unusable takes are.
        flags = tables.labels_or_blank(dataset.table, "flags").mask(is_spare, SPARE_TRIAL)
        dataset = replace(dataset, table=dataset.table.assign(flags=flags))
    return _collapsed(dataset, tasks, values, totals, found, no_reasons, cells)


def trials_behind(rows: pd.DataFrame, feature: str) -> np.ndarray:
    """Count the trials in each row that gave this feature a value. It is NaN for a lone take."""
    n_trials = tables.numbers(rows.reindex(columns=[TRIALS]), TRIALS)
    if FEWER_TRIALS not in rows:
        return n_trials.to_numpy()
    pattern = rf"(?i)(?:^|; ){re.escape(feature)}=(\d+)"
    fewer = tables.texts(rows, FEWER_TRIALS).str.extract(pattern, expand=False)
    return fewer.astype(float).fillna(n_trials).to_numpy()


def _places(dataset: Dataset) -> pd.DataFrame:
    """Place each usable take. `nth` counts the takes of its item in its visit, from 0."""
    rows = dataset.table
    places = timeline(rows)[["visit", "trial"]].assign(
        task=rows["task"], form=forms_of(rows), item=items_of(rows)
    )
    places = places[is_usable(dataset)].sort_values("trial", kind="stable")
    return places.assign(nth=places.groupby(["task", "form", "visit", "item"]).cumcount())


def _usual_items(places: pd.DataFrame) -> dict[str, str]:
    """Give the text of each item that half of the visits have, or else of every item."""
    if places.groupby("visit")["item"].nunique().median() <= 1:
        return {}
    of_item = places.groupby("item")
    texts = of_item["text"].agg(lambda each: each.mode().iloc[0])
    is_usual = 2 * of_item["visit"].nunique() >= places["visit"].nunique()
    usual = texts[is_usual] if is_usual.any() else texts
    return {str(item): text for item, text in usual.items()}


def _best(dataset: Dataset, named: Collection[str] | None, kind: str) -> Iterator[tuple[str, Best]]:
    for name in dataset.table.columns if named is None else map(dataset.column, named):
        if name in CATALOGUE and (best := CATALOGUE[name].best):
            yield name, best
        elif named is not None:
            yield name, "lowest" if concern_of(name, kind) == "high" else "highest"


def _firsts(places: pd.DataFrame, keys: Sequence[str]) -> pd.Series:
    """Give each take the row of the first take that has the same keys. That row gets the total."""
    return places.index.to_series().groupby([places[key] for key in keys]).transform("first")


def _values(dataset: Dataset, features: Collection[str]) -> pd.DataFrame:
    names = [*features, *(each.name for each in GROUPS["quality"].features)]
    found = dict.fromkeys(filter(None, (tables.find_column(dataset.table, name) for name in names)))
    return pd.DataFrame({name: dataset.numbers(name) for name in found}, dataset.table.index)


def _collapsed(
    dataset: Dataset,
    is_of_task: pd.Series,
    values: pd.DataFrame,
    totals: pd.Series,
    found: pd.DataFrame,
    reasons: pd.DataFrame,
    cells: Mapping[str, str | pd.Series],
) -> Dataset:
    """Write what was `found` into each total's row, and drop the tasks' other usable rows.

    `totals` gives each take's row. Unusable takes stay, without values, so that they are counted.
    """
    rows, own = dataset.table, found.index
    for name in (name for name in values.columns if group_of(name) == "quality"):
        share = _POOR_QUANTILES.get(name, 0.5)
        side: Literal["higher", "lower"] = "higher" if share > 0.5 else "lower"
        found[name] = values[name].groupby(totals).quantile(share, interpolation=side)
    values = values.mask(is_of_task, axis=0)
    values.loc[own] = found
    written: dict[str, pd.Series | str] = {
        name: cell.astype(str) if isinstance(cell, pd.Series) else cell
        for name, cell in cells.items()
        if name in rows or name in (ITEMS, TRIALS, FEWER_TRIALS)
    }
    written["missing"] = _missing(rows, totals, found, reasons)
    if "transcript_source" in rows:
        sources = tables.texts(rows, "transcript_source")
        usual = sources.groupby(totals).agg(lambda each: max(each, key=list(each).count))
        # Only the misheard answers need correcting, so one correction changes a score's meaning.
        is_checked = (is_scored(rows) & (sources == CORRECTED)).groupby(totals).any()
        written["transcript_source"] = usual.mask(is_checked, CORRECTED)
    is_total = rows.index.isin(own)
    texts = {
        name: tables.texts_or_blank(rows, name).mask(is_total, new) for name, new in written.items()
    }
    changed = values.assign(**texts)
    table = pd.concat([rows.drop(columns=changed.columns, errors="ignore"), changed], axis=1)
    table = table[list(dict.fromkeys([*rows.columns, *texts]))]
    table.attrs = rows.attrs
    columns = dict(dataset.columns) | dict.fromkeys(
        texts.keys() - set(rows), Column(role="metadata")
    )
    kept = is_total | ~is_of_task | ~is_usable(dataset)
    return replace(dataset, table=table[kept], columns=columns)


def _missing(
    rows: pd.DataFrame, totals: pd.Series, found: pd.DataFrame, reasons: pd.DataFrame
) -> pd.Series:
    """Say why each total lacks a value: for its own reason, or else for its takes' reasons."""
    of_takes: dict[Hashable, dict[str, None]] = defaultdict(dict)
    cells = tables.texts_or_blank(rows, "missing").array
    for total, cell in zip(totals.reindex(rows.index), cells, strict=True):
        of_takes[total][cell] = None
    names, parsed = found.columns.to_numpy(), cache(reasons_by_name)

    def of_takes_with(own: Collection[str], name: str) -> str:
        whys = dict.fromkeys(filter(None, (reason_for(name, parsed(cell)) for cell in own)))
        return f"in each take, {', or '.join(whys)}" if len(whys) > 1 else "".join(whys)

    @cache  # Most totals lack the same values for the same reasons.
    def cell_of(lacking: tuple[tuple[str, str], ...], theirs: tuple[str, ...]) -> str:
        return missing_cell({name: why or of_takes_with(theirs, name) for name, why in lacking})

    written = [
        cell_of(tuple(zip(names[is_lacking], own[is_lacking], strict=True)), tuple(of_takes[row]))
        for row, is_lacking, own in zip(
            found.index, found.isna().to_numpy(), reasons.loc[found.index].to_numpy(), strict=True
        )
    ]
    return pd.Series(np.array(written, object), found.index)
