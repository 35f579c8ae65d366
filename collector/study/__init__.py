"""A study folder: making one, and reading its settings, consent text, wording and pictures."""

from speechnorms.collector.study.create import create_study
from speechnorms.collector.study.load import Study, Task, load_study
from speechnorms.collector.study.toml_file import StudyError

__all__ = ["Study", "StudyError", "Task", "create_study", "load_study"]
