import pytest

from speechnorms.collector.server import Server
from speechnorms.collector.study import create_study


@pytest.fixture
def study(tmp_path):
    return create_study(tmp_path / "study", template="quick")


@pytest.fixture
def server(study, whisper):
    with Server(study.folder, port=0, recogniser=whisper) as server:
        yield server
