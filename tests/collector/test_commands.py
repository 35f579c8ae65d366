"""The commands, run as a user runs them."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import urllib3

from speechnorms.analysis.errors import SpeechnormsError
from speechnorms.analysis.tables import read_table
from speechnorms.collector.rehearsal.crowd import rehearse
from tests.collector.faults import node
from tests.collector.helpers import COMMAND, edit, eventually, exported, running
from tests.collector.stored import stored_files


def run(*arguments):
    return subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True)


def test_the_demo_runs_the_whole_path_and_keeps_serving(tmp_path, whisper):
    with running("demo", tmp_path, "--speakers", 2, "--port", 0) as (process, url, output):
        assert "I agree" in urllib3.request("GET", url).data.decode()
        process.terminate()
        assert process.wait() == 0
    assert (tmp_path / "norms/report.html").as_uri() in output
    features = read_table(tmp_path / "features.csv")
    assert (len(features), set(features["simulated"])) == (8, {"true"})
    assert "simulated" in (tmp_path / "norms/report.html").read_text(encoding="utf-8").lower()
    assert (tmp_path / "patient/report.html").as_uri() in output
    assert set(read_table(tmp_path / "patient/change.csv")["to_visit"]) == {"2"}


def test_the_demo_keeps_out_of_a_folder_in_use(study):
    assert "holds other files" in run("demo", study.folder).stderr


def test_rehearse_prints_its_figures_as_json(server, study):
    done = run("rehearse", study.folder, "--url", server.url, "--speakers", 2, "--fast", "--json")
    figures = json.loads(done.stdout)
    assert (figures["completed"], figures["takes_acknowledged"]) == (2, 8)
    assert 0 < figures["verdict_p50_ms"] <= figures["verdict_p95_ms"]


def test_a_rehearsal_names_a_wrong_link_or_an_edit_that_is_not_yet_served(server, study):
    edit(study.folder / "consent.md", "We are", "Today we are")
    for url, message in [
        (server.url.removeprefix("http://"), "is not a link"),
        (f"{server.url}/health", "is not a speechnorms study"),
        (server.url, "restart `serve`"),
    ]:
        with pytest.raises(SpeechnormsError, match=message):
            rehearse(study.folder, url, speakers=1)


@pytest.mark.both_modes
def test_killing_the_server_in_mid_visit_loses_and_doubles_nothing(study, whisper):
    with ThreadPoolExecutor(1) as pool, node(study.folder) as server:
        crowd = pool.submit(rehearse, study.folder, server.url, speakers=4, fast=True, at_once=2)
        eventually(lambda: stored_files(study))
        server.stop()
        assert not crowd.done()
        server.start()
        done = crowd.result()
    assert done.completed == 4
    rows = exported(study, all_takes=True, include_rehearsal=True)
    assert len(rows) == len({row["sha256"] for row in rows}) == done.takes_acknowledged == 16


def test_mistakes_end_in_a_message_and_no_traceback(server, study, tmp_path):
    port = urllib3.util.parse_url(server.url).port
    for arguments, message in [
        (["serve", study.folder, "--port", port], "Choose another with --port"),
        (["serve", tmp_path], "has no study.toml"),
        (["init", study.folder], "exists already"),
    ]:
        done = run(*arguments)
        assert done.returncode == 1
        assert message in done.stderr
        assert "Traceback" not in done.stderr


def test_paying_and_withdrawing_do_not_load_the_checks():
    script = "import sys, speechnorms.collector.withdrawal; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "speechnorms.collector.paying" in loaded
    assert "scipy.signal" not in loaded


def test_help_loads_no_heavy_library():
    script = "import sys, speechnorms.collector.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"flask", "sqlalchemy", "numpy", "pandas"} & set(loaded)
