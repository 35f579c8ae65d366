"""The norms and the patients' reports that a server makes in the background."""

from speechnorms.collector.results.reports import ReportStatus, report_files, report_status

__all__ = ["ReportStatus", "report_files", "report_status"]
