"""Which content units a take's description is scored against."""

from functools import cache
from importlib import resources

from speechnorms.analysis.language.scenes import NO_LIST, SCENES
from speechnorms.collector.models import Stimulus
from speechnorms.collector.study import Study
from speechnorms.collector.study.load import digest_of


def content_units_cell(study: Study, stimulus: Stimulus) -> str:
    """A list follows the picture that the speaker saw, whatever its task is called."""
    picture = stimulus.definition["picture"]
    for task in study.tasks:
        is_same = (task.name, task.definition["picture"]) == (stimulus.task, picture)
        if is_same and task.settings.content_units:
            return task.settings.content_units
    return _our_scenes().get(picture, NO_LIST if stimulus.task in SCENES else "")


@cache
def _our_scenes() -> dict[str, str]:
    pictures = resources.files("speechnorms.hit_templates") / "pictures"
    return {digest_of((pictures / f"{name}.svg").read_bytes()): name for name in SCENES}
