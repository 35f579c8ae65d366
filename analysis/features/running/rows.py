"""The measured columns of a feature table, filled in a row at a time in any order."""

from collections import defaultdict

import numpy as np
import pandas as pd

from speechnorms.analysis.features.catalogue import Feature
from speechnorms.analysis.features.feature import STRETCH
from speechnorms.analysis.features.running.job import Result
from speechnorms.analysis.prompts import Kind


class Rows:
    def __init__(self, features: list[Feature], n_rows: int) -> None:
        self._features = features
        self._columns = [*(feature.name for feature in features), *STRETCH]
        self._values = np.full((n_rows, len(self._columns)), np.nan)
        self._missing = [""] * n_rows

    def fill(self, index: int, kind: Kind, results: dict[str, Result]) -> None:
        """`results` has each group that suits the kind."""
        in_order = [results[group] for group in sorted(results)]
        values = {name: value for result in in_order for name, value in result.values.items()}
        reasons = {name: why for result in in_order for name, why in result.missing.items()}
        for feature in self._features:
            if kind in feature.kinds and (failed := results[feature.group].failed):
                reasons[feature.name] = failed
        stretches = [r.stretch_s for r in in_order] + [r.speech_s for r in in_order]
        if values:
            values |= zip(STRETCH, next(filter(None, stretches), ()), strict=False)
        self._values[index] = [values.get(name, np.nan) for name in self._columns]
        if len(set(reasons.values())) == 1 and all(result.failed for result in in_order):
            self._missing[index] = f"all: {reasons.popitem()[1]}"
        else:
            unsuited = (feature.name for feature in self._features if kind not in feature.kinds)
            reasons |= dict.fromkeys(unsuited, f"not measured on {kind} tasks")
            self._missing[index] = self._in_words(reasons)

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self._values, columns=self._columns).assign(missing=self._missing)

    def _in_words(self, reasons: dict[str, str]) -> str:
        """`names: reason | names: reason`, with a group's name standing for all of its features."""
        group_reasons = defaultdict(set)
        for feature in self._features:
            group_reasons[feature.group].add(reasons.get(feature.name))
        names_by_reason: dict[str, dict[str, None]] = defaultdict(dict)
        for feature in self._features:
            if reason := reasons.get(feature.name):
                whole = len(group_reasons[feature.group]) == 1
                names_by_reason[reason][feature.group if whole else feature.name] = None
        return " | ".join(f"{', '.join(names)}: {why}" for why, names in names_by_reason.items())
