"""The measures, norms, reports and recognised words that a server makes in the background."""

from speechnorms.collector.results.norms import make_norms, norms_files
from speechnorms.collector.results.reports import (
    ReportStatus,
    report_files,
    report_status,
    retry_report,
)
from speechnorms.collector.results.waiting import wait_for_results

__all__ = [
    "ReportStatus",
    "make_norms",
    "norms_files",
    "report_files",
    "report_status",
    "retry_report",
    "wait_for_results",
]
