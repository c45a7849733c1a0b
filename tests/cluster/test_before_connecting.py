"""What is settled on this machine alone: addresses, trust, and which files count as secrets."""

import json
import subprocess
import sys

import pytest

from swarm_tui import UsageError
from swarm_tui.cluster.address import usable_address
from swarm_tui.cluster.outbound import Outbound
from swarm_tui.settings.load import load_settings
from swarm_tui.workspace.project import find_project
from swarm_tui.workspace.repository import Repository
from swarm_tui.workspace.snapshot import take_snapshot
from tests.support import make_repository, write_files
from tests.work.workers import CHECK, WRITERS, broken_project, mend

TOKEN = "a1B2c3D4" * 5


@pytest.mark.parametrize(
    ("given", "address"),
    [
        ("localhost", "tcp://localhost:8786"),
        ("127.0.0.1:9", "tcp://127.0.0.1:9"),
        ("TCP://[::1]:9/", "tcp://[::1]:9"),
        ("tls://build.invalid:9", "tls://build.invalid:9"),
    ],
)
def test_addresses_as_people_type_them(given, address):
    assert usable_address(given) == address


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ("build.invalid:8786", "needs TLS"),
        ("tcp://127.0.0.1.invalid:8786", "needs TLS"),
        ("tcp://0.0.0.0:8786", "needs TLS"),
        ("tcp://127.0.0.1:1@build.invalid:2", "should look like"),
        ("http://127.0.0.1:8787", "should look like"),
        ("127.0.0.1:port", "should look like"),
        ("", "should look like"),
    ],
)
def test_addresses_that_are_refused(given, advice):
    with pytest.raises(UsageError, match=advice):
        usable_address(given)


async def test_mistakes_cost_nothing(server, swarm, workspace, closed_port, monkeypatch):
    monkeypatch.setattr("swarm_tui.cluster.link.SECONDS_TO_CONNECT", 0.1)
    flags = {"claim": broken_project(workspace, "key"), "check": CHECK, **WRITERS}
    for scheme, advice in (("tcp", "No Dask scheduler answers"), ("tls", "needs certificates")):
        outcome = await swarm("go", cluster=f"{scheme}://127.0.0.1:{closed_port}", **flags)
        assert advice in outcome.error and "Cancelled" not in outcome.error
    with pytest.raises(UsageError, match="Add --cluster"):
        await swarm("go", setup="npm ci", **flags)
    monkeypatch.setattr("swarm_tui.cluster.address.find_spec", lambda name: None)
    with pytest.raises(UsageError, match=r"pip install .\.\[cluster\]"):
        await swarm("go", cluster=f"127.0.0.1:{closed_port}", **flags)
    assert not server.requests

    server.script = mend
    assert (await swarm("go", cluster="off", **flags)).ok


def test_the_engine_does_not_import_dask_until_it_is_wanted():
    program = "import sys, swarm_tui.api; print('distributed' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program]) == b"False\n"


def test_a_workspace_needs_trust_to_name_a_cluster_or_a_setup(workspace):
    asked = {"cluster": "tls://build.invalid:8786", "setup": "npm ci"}
    write_files(workspace, {".swarm-tui/config.json": json.dumps(asked)})
    loaded = load_settings(workspace)
    assert (loaded.settings.cluster, loaded.settings.setup, loaded.untrusted) == (None, None, asked)


def test_untracked_files_are_searched_for_secrets(workspace, tmp_path):
    secret = {
        "deploy": "-----BEGIN OPENSSH PRIVATE KEY-----\n",
        "notes.md": f"use ghp_{TOKEN} for now",
        "windows.txt": f"API_KEY={TOKEN}\r\n".encode("utf-16"),
        "local.py": f'DB = "postgres://me:{TOKEN}@db.invalid/shop"',
        "ours": "the-engines-own-key",
    }
    harmless = {
        "new.py": "token = read_token_from_environment2()\npassword = settings2.database_password",
        "url.md": "postgres://user:password@localhost/db and task-runner-for-the-whole-project-2",
        "empty": "",
    }
    make_repository(workspace, {"tracked": f"ghp_{TOKEN}"})
    write_files(workspace, secret | harmless)
    repository = Repository(tmp_path / "store", find_project(workspace))
    repository.create()
    snapshot = take_snapshot(repository)
    outbound = Outbound(repository, snapshot, ["the-engines-own-key"])
    assert outbound.private_files([snapshot.commit]) == sorted(secret)
