"""From a study to a corpus."""

from speechnorms.collector.export.corpus import Export, export_corpus

__all__ = ["Export", "export_corpus"]
