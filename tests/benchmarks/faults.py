"""Whether any acknowledged take is lost, doubled or damaged, and every visit finishes, when
servers are killed, the disk fills, or the database or S3 is away.

    python -m tests.benchmarks.faults [SCENARIO ...] [--kills 50] [--outage-s 60] [--jobs 3]

Each scenario has its own study (the template `quick`, all checks on) and its own servers on
loopback. One speaker after another sends as fast as possible, beside `--speakers` at speaking pace.
It needs Linux, PostgreSQL, `weed` (SeaweedFS) and `caddy` on the PATH, and for `disk` the right to
mount a tmpfs.
"""

import argparse
import errno
import json
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager, redirect_stderr, suppress
from pathlib import Path
from unittest import mock

import boto3
import urllib3
from botocore.exceptions import BotoCoreError, ClientError

from speechnorms.collector.runtime import open_study
from speechnorms.collector.study import create_study, load_study
from tests import servers
from tests.collector.faults import Crowd, Program, kill_repeatedly, node, without
from tests.collector.helpers import eventually

CADDYFILE = Path(__file__).parents[2] / "deploy" / "several-machines" / "Caddyfile"


class Seaweed(Program):
    """Unlike moto's server, it keeps objects on disk, so that it can be killed."""

    def __init__(self, home):
        (data := home / "seaweed").mkdir()
        keys = {"accessKey": "testing", "secretKey": "testing"}
        user = {"name": "tests", "credentials": [keys], "actions": ["Admin", "Read", "Write"]}
        (home / "s3.json").write_text(json.dumps({"identities": [user]}))
        parts = ("master", "volume", "filer", "s3")
        ports = {
            f"{part}.port{kind}": servers.free_port() for part in parts for kind in ("", ".grpc")
        }
        settings = ports | {
            **dict.fromkeys(["ip", "ip.bind", "s3.ip.bind"], "127.0.0.1"),
            "dir": data,
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 32,
            "s3": "true",
            "s3.config": home / "s3.json",
            "s3.port.iceberg": 0,
            "s3.localSocket": home / "s3.sock",
            "filer.localSocket": home / "filer.sock",
        }
        command = ["weed", "server", *(f"-{name}={value}" for name, value in settings.items())]
        super().__init__(command, ports["s3.port"], home / "seaweed.log", cwd=data)
        self.environ = servers.S3().environ | {"AWS_ENDPOINT_URL": self.url}
        self.client = boto3.Session("testing", "testing", region_name="us-east-1").client(
            "s3", endpoint_url=self.url
        )

    def new_bucket(self):
        def is_made():
            with suppress(BotoCoreError, ClientError):
                return self.client.create_bucket(Bucket="study")

        eventually(is_made)
        # A new SeaweedFS holds its second write for longer than our client waits.
        for _ in range(2):
            self.client.put_object(Bucket="study", Key="probe", Body=b"probe")
        self.client.delete_object(Bucket="study", Key="probe")
        return "study"


@contextmanager
def shared(folder):
    with (
        servers.postgres(folder.parent / "postgres", durable=True) as database,
        Seaweed(folder.parent) as s3,
        mock.patch.dict(os.environ, servers.shared_environ(folder, database.new_database(), s3)),
    ):
        yield database, s3


def caddy(home, nodes):
    """With the configuration that is shipped, but on loopback and without HTTPS."""
    port, path, shipped = servers.free_port(), home / "Caddyfile", CADDYFILE.read_text()
    assert "admin off" in shipped
    path.write_text(shipped.replace("admin off", "admin off\ndefault_bind 127.0.0.1"))
    variables = dict.fromkeys(["XDG_DATA_HOME", "XDG_CONFIG_HOME"], str(home)) | {
        "SPEECHNORMS_DOMAIN": f"http://127.0.0.1:{port}",
        "SPEECHNORMS_NODES": " ".join(each.url for each in nodes),
    }
    command = ["caddy", "run", "--config", path]
    return Program(command, port, home / "caddy.log", env=os.environ | variables)


@contextmanager
def small_disk(folder):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=512m", "tmpfs", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def fill(folder, seconds):
    """Take all room, and whatever comes free for `seconds`."""
    assert folder.is_mount()
    ballast, deadline_s = folder / "ballast", time.monotonic() + seconds
    with ballast.open("wb", buffering=0) as file:
        while time.monotonic() < deadline_s:
            try:
                file.write(bytes(1 << 20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
                time.sleep(0.05)
    ballast.unlink()


def crowd_at(folder, options, *urls):
    return Crowd(folder, *urls, paced_lanes=options.speakers)


def kills(folder, options):
    with node(folder, forked=False) as server:
        with crowd_at(folder, options, server.url) as crowd:
            kill_repeatedly(server, crowd, options.kills, seed=options.seed)
        return crowd.outcome(), f"{options.kills} kills"


def disk(folder, options):
    data = load_study(folder).data_folder
    with small_disk(data), node(folder, forked=False) as server:
        with crowd_at(folder, options, server.url) as crowd:
            fill(data, options.outage_s)
        return crowd.outcome(), f"full for {options.outage_s} s"


def database(folder, options):
    with shared(folder) as (postgres, _), node(folder, forked=False) as server:
        with crowd_at(folder, options, server.url) as crowd, without(postgres, crowd):
            time.sleep(options.outage_s)
        return crowd.outcome(), f"PostgreSQL away for {options.outage_s} s"


def s3(folder, options):
    with shared(folder) as (_, seaweed), node(folder, forked=False) as server:
        check_nothing_is_overwritten(folder, seaweed)
        with crowd_at(folder, options, server.url) as crowd:
            eventually(lambda: crowd.backlog()[1] < len(crowd.acknowledged) - 3)  # some are filed
            with without(seaweed, crowd):
                time.sleep(options.outage_s)
                n_waiting = crowd.backlog()[1]
        note = f"SeaweedFS killed for {options.outage_s} s, after which {n_waiting} takes waited"
        return crowd.outcome(), f"{note}; it refuses a second create-only write"


def check_nothing_is_overwritten(folder, seaweed):
    write = {"Bucket": "study", "Key": "twice", "IfNoneMatch": "*"}
    seaweed.client.put_object(Body=b"first", **write)
    try:
        seaweed.client.put_object(Body=b"second", **write)
    except ClientError as error:
        if error.response["Error"]["Code"] != "PreconditionFailed":
            raise
    else:
        raise AssertionError("SeaweedFS took a second create-only write")
    with open_study(folder) as (_, runtime):
        for content in (b"first", b"second"):
            runtime.storage.put("visit/twice.flac", content)
        assert runtime.storage.get("visit/twice.flac") == b"first"
        runtime.storage.erase("visit")


def failover(folder, options):
    with ExitStack() as stack:
        stack.enter_context(shared(folder))
        stack.enter_context(mock.patch.dict(os.environ, SPEECHNORMS_METRICS_TOKEN="faults"))
        nodes = [stack.enter_context(node(folder, forked=False)) for _ in range(2)]
        proxy = stack.enter_context(caddy(folder.parent, nodes))
        with crowd_at(folder, options, proxy.url) as crowd:
            time.sleep(options.outage_s / 4)
            # Caddy keeps a speaker on one node, so ask this one whether chunks are coming in.
            n_before = n_chunks_stored(nodes[0])
            eventually(lambda: n_chunks_stored(nodes[0]) > n_before, 120)
            nodes[0].stop()
            time.sleep(options.outage_s / 4)
        return crowd.outcome(), "one of two nodes behind Caddy killed in mid-take, for good"


def n_chunks_stored(server):
    headers = {"Authorization": "Bearer faults"}
    text = urllib3.request("GET", f"{server.url}/metrics", headers=headers).data.decode()
    counts = re.findall(r'_count\{endpoint="api.add_chunk",status="200"\} (\S+)', text)
    return sum(map(float, counts))


def alternating(folder, options):
    with shared(folder), node(folder, forked=False) as one, node(folder, forked=False) as other:
        with crowd_at(folder, options, one.url, other.url) as crowd:
            time.sleep(options.outage_s / 2)
        return crowd.outcome(), "each call to the other of two nodes"


SCENARIOS = {each.__name__: each for each in (kills, disk, database, s3, failover, alternating)}


def run(name, options):
    """Whether all is well, and the scenario's line. Its files are kept only if not."""
    home, started_s = Path(tempfile.mkdtemp(prefix=f"faults-{name}-")), time.monotonic()
    folder = create_study(home / "study", template="quick").folder
    try:
        with (home / "speakers.log").open("w") as log, redirect_stderr(log):
            outcome, note = SCENARIOS[name](folder, options)
    except Exception as error:
        return False, f"{name}: BROKE OFF with {error!r}; see {home}"
    line = (
        f"{name}: {outcome.finished}/{outcome.visits} visits finished, "
        f"{outcome.acknowledged} takes acknowledged, {outcome.lost} lost, "
        f"{outcome.doubled} doubled, {outcome.damaged} damaged, {outcome.unchecked} unchecked, "
        f"{outcome.unfiled} unfiled, {outcome.calls_retried} calls retried, "
        f"{time.monotonic() - started_s:.0f} s ({note})"
    )
    if not outcome.is_sound:
        return False, f"{line} FAILED {outcome.errors}; see {home}"
    shutil.rmtree(home)
    return True, line


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenarios", nargs="*", help=f"any of {', '.join(SCENARIOS)}; default: all")
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--outage-s", type=int, default=60, help="speakers give up after 120")
    parser.add_argument("--speakers", type=int, default=8, help="at once, at speaking pace")
    parser.add_argument("--seed", type=int, default=0, help="for the moments of the kills")
    parser.add_argument("--jobs", type=int, default=3, help="scenarios side by side")
    options = parser.parse_args()
    if unknown := set(options.scenarios) - set(SCENARIOS):
        parser.error(f"no such scenario: {', '.join(unknown)}")
    # Processes, because a study's database and secret are named in the environment.
    with ProcessPoolExecutor(options.jobs, multiprocessing.get_context("spawn")) as pool:
        runs = [pool.submit(run, name, options) for name in options.scenarios or SCENARIOS]
        for done in as_completed(runs):
            print(done.result()[1], flush=True)
    sys.exit(not all(each.result()[0] for each in runs))


if __name__ == "__main__":
    main()
