"""The embedding's columns, whose number depends on the model. Light to import."""

from speechnorms.analysis.features.feature import Feature


def dimension(number: int) -> Feature:
    return Feature(
        name=f"embedding_{number:03}",
        unit="index",
        group="embedding",
        definition="One dimension of the mean sentence vector. Each has a column, numbered from 1.",
        source="Haulcy, thesis, chapter 5",
        kinds=("spontaneous",),
    )
