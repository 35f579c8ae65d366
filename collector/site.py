"""One study in operation: its settings, its storage and its checks."""

from dataclasses import dataclass, field

from flask import current_app

from speechnorms.collector.checking import LiveChecks
from speechnorms.collector.storage import Storage
from speechnorms.collector.study import Study


@dataclass(frozen=True, kw_only=True)
class Site:
    study: Study
    secret: str = field(repr=False)
    storage: Storage
    checks: LiveChecks


def current_site() -> Site:
    return current_app.extensions["speechnorms"]
