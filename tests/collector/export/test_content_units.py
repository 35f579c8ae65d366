import pytest

from speechnorms.collector.export.manifest import content_units_cell
from speechnorms.collector.models import Stimulus
from speechnorms.collector.study import StudyError, create_study, load_study
from tests.collector.helpers import edit

PICTURE = 'picture = "pictures/campsite.svg"'


@pytest.fixture
def quick(tmp_path):
    return create_study(tmp_path, template="quick")


def edited(study, name, old, new):
    edit(study.folder / name, old, new)
    return load_study(study.folder)


def shown(study):
    [task] = [task for task in study.tasks if task.items[0].picture]
    return Stimulus(digest=task.stimulus, task=task.name, definition=task.definition)


def test_our_list_follows_our_picture_and_not_its_name(quick):
    swapped = edited(quick, "pictures/campsite.svg", "<g", "<g  ")
    assert content_units_cell(swapped, shown(swapped)) == "none"
    assert content_units_cell(swapped, shown(quick)) == "campsite"


def test_a_list_added_in_mid_study_covers_earlier_takes_of_the_same_picture(quick):
    swapped = edited(quick, "pictures/campsite.svg", "<g", "<g  ")
    listed = edited(swapped, "study.toml", PICTURE, f'{PICTURE}\ncontent_units = "boy, kite"')
    assert shown(listed).digest == shown(swapped).digest
    assert content_units_cell(listed, shown(swapped)) == "boy, kite"
    assert content_units_cell(listed, shown(quick)) == "campsite"


def test_a_mistyped_list_is_refused_when_the_study_is_read(quick):
    with pytest.raises(StudyError, match="content_units has the heading 'peple'"):
        edited(quick, "study.toml", PICTURE, f'{PICTURE}\ncontent_units = "peple: boy"')
