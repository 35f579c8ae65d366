"""Adding a group of features of one's own."""

from speechnorms.analysis.feature_group import Feature, FeatureGroup, Tolerance

__all__ = ["Feature", "FeatureGroup", "Tolerance", "register_feature_group"]


def register_feature_group(group: FeatureGroup) -> None:
    """Add a group to those that `measure_corpus` measures, for as long as this process runs.

    It replaces a registered group of the same name. To make a group known to the commands, name
    it in a package's `speechnorms.feature_groups` entry point.

    Examples
    --------
    >>> sn.register_feature_group(
    ...     sn.FeatureGroup(
    ...         name="level",
    ...         features=[sn.Feature("peak_ratio", "ratio", "The highest sample.")],
    ...         measure=lambda take: {"peak_ratio": abs(take.samples).max()},
    ...     )
    ... )
    """
    # The catalogue imports the packages that have an entry point, and they import this module.
    from speechnorms.analysis.features import catalogue

    catalogue.register(group)
