"""The profile for macOS, as text: nothing here can run it."""

import re
import socket
import subprocess
from pathlib import Path
from threading import Event

import pytest

from swarm_tui.settings import schema
from swarm_tui.workspace import sandbox
from swarm_tui.workspace.root import Root
from swarm_tui.workspace.scratch import Scratch
from tests.support import write_files
from tests.workspace.sandboxes import copy_of


@pytest.fixture
def launch(home, monkeypatch):
    monkeypatch.setattr(sandbox, "_mechanism", lambda: "seatbelt")

    def on_a_mac(root, has_network=False):
        box = sandbox.Sandbox(schema.Sandbox(), [])
        scratch = Scratch(home / ".local/state/swarm-tui/scratch/0")
        return box.launch(box.view(root, has_network=has_network), scratch, Event(), overlays=True)

    return on_a_mac


def allows(launched, operation, path):
    """Apply the profile's rules on folders, of which the last that matches wins."""
    verdict = "deny"
    for said, operations, filters in re.findall(r"^\((\w+) ([^(]+)(.*)", launched.argv[2], re.M):
        is_about = any(operation.startswith(name.rstrip("*")) for name in operations.split())
        folders = re.findall(r'\(subpath "(.*?)"\)', filters)
        if is_about and any(Path(path).is_relative_to(folder) for folder in folders):
            verdict = said
    return verdict == "allow"


def test_it_denies_by_default_and_quotes_paths(launch, home):
    folder = home / 'a "b"'
    folder.mkdir()
    profile = launch(Root(folder, folder)).argv[2]
    assert profile.startswith("(version 1)\n(deny default)\n")
    assert f'(subpath "{home}/a \\"b\\"")' in profile
    assert profile.count("(") == profile.count(")")
    assert not re.search(
        r"\((allow|deny) (file-write\*|file-read\*|mach-lookup|network\S*) ?\)", profile
    )


def test_the_orchestrator_writes_to_its_workspace_and_temporary_folders(launch, project, home):
    write_files(project, {"a/b/.env": ""})
    launched = launch(Root(project, project))
    for folder in (
        project,
        "/private/tmp",
        "/private/var/tmp",
        launched.env["TMPDIR"],
        launched.env["HOME"],
    ):
        assert allows(launched, "file-write-data", Path(folder, "x"))
    for path in (project / ".git/config", home / "x", "/usr/x"):
        assert not allows(launched, "file-write-data", path)
    for path in (project / "a/b/.env", home / ".ssh/id_rsa", "/Volumes/disk/x"):
        assert not allows(launched, "file-read-data", path)
    assert not allows(launched, "network-outbound", project / "socket")


def test_a_member_reads_its_dependencies_and_not_the_users_files(launch, project):
    write_files(project, {"data/set.csv": "", "data/.env": ""})
    root, other = copy_of(project, "data"), copy_of(project)
    launched = launch(root)
    assert allows(launched, "file-write-data", root.path / ".git/index")
    assert allows(launched, "file-read-data", (root.path / "data/set.csv").resolve())
    assert not allows(launched, "file-write-data", project / "data/set.csv")
    for path in (project / "a.txt", project / "data/.env", other.path / "a.txt"):
        assert not allows(launched, "file-read-data", path)


def test_git_starts_without_reading_the_users_config(launch, project, home):
    write_files(home, {".gitconfig": "[not a config", ".rustup/settings.toml": ""})
    launched = launch(Root(project, project))
    subprocess.run(["git", "status"], cwd=project, env=launched.env, check=True)
    assert Path(launched.env["HOME"], ".rustup/settings.toml").exists()


def test_only_loopback_is_open_and_not_to_the_users_servers(launch, project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        profile = launch(Root(project, project)).argv[2]
        assert (
            f'(deny network-outbound (remote ip "localhost:{server.getsockname()[1]}"))' in profile
        )
    assert '"*:*"' not in profile
    assert "SecurityServer" not in profile
    assert '(remote ip "*:*")' in launch(copy_of(project), has_network=True).argv[2]
