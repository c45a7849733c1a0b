"""What a command sees of the user's machine: its toolchains, and none of its secrets."""

import os
import shutil
import socket
import sys
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path
from uuid import uuid4

import pytest

from swarm_tui.workspace import hidden, lending
from swarm_tui.workspace.root import Root
from tests.support import git, make_repository, write_files
from tests.workspace.sandboxes import API_KEY, both_ways, copy_of, needs_sandbox

pytestmark = needs_sandbox
PYTHON = os.path.realpath(sys.executable)
VARIABLES = {
    "DB_PASS": "private",
    "MYSQL_PWD": "private",
    "JWT": "private",
    "STORAGE": "AccountName=a;AccountKey=private",
    "REMOTE": "https://private@example.test",
    "PIP_INDEX_URL": "https://private@example.test",
    "CFLAGS": f"-Dprivate={API_KEY}",
    "MYAPP_KEY": f"private {API_KEY}",
}


def connect(address):
    return f"{PYTHON} -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{address}\")'"


@contextmanager
def listening(address):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(address))
        server.listen()
        yield


def write_programs(folder, programs):
    write_files(folder, programs)
    for name in programs:
        (folder / name).chmod(0o755)


async def test_variables_go_by_an_allowlist(project, commands_in, monkeypatch):
    for name, value in (VARIABLES | {"CC": "cc", "MYAPP_MODE": "test"}).items():
        monkeypatch.setenv(name, value)
    commands = commands_in(Root(project, project), variables=["MYAPP_*"])
    seen = await commands.output("env; cat /proc/*/environ /proc/*/cmdline; true")
    assert "private" not in seen
    assert {"CC=cc", "MYAPP_MODE=test"} <= set(seen.splitlines())


@pytest.mark.parametrize("start", [".", "apps/web"])
async def test_untracked_secrets_are_hidden_at_any_depth(project, home, commands_in, start):
    make_repository(home / "library", {"cert.pem": "committed"})
    git(project, "-c", "protocol.file.allow=always", "submodule", "add", home / "library", "sub")
    make_repository(project, {"tests/certs/[a].key": "committed"})
    secrets = ("apps/web/.env", "testing-app/.env", ".config/k.pem", "sub/.env", "a/b/.aws/config")
    write_files(project, dict.fromkeys((*secrets, "tests/certs/a.key", ".env/prod"), "private"))
    write_files(project, {"node_modules/p/test.pem": "packaged", "apps/.env.example": "template"})
    commands = commands_in(Root(project / start, project / start))
    seen = await commands.output(
        f"grep -rhsxE 'private|committed|packaged|template' {project}; true"
    )
    assert sorted(seen.split()) == ["committed", "committed", "packaged", "template"]


async def test_a_secret_that_appears_or_is_replaced_later_is_hidden(
    project, commands_in, sleepers, monkeypatch
):
    monkeypatch.setattr(hidden, "_SETTLED_SECONDS", 0.01)
    commands = commands_in(Root(project, project))
    for _ in range(2):
        await commands.output(f"{sleepers.one} &")
        (project / "saved").write_text("private")
        (project / "saved").replace(project / ".env")
        ran = await commands.run("cat .env")
        assert "private" not in ran.output
        assert ran.obstacles == ("secret",)
        assert "background processes were ended" in ran.notice


async def test_a_folder_of_thousands_of_keys_is_hidden_whole(project, commands_in):
    write_files(project, {f"keys/{number}.key": "private" for number in range(3100)})
    assert await commands_in(Root(project, project)).output("ls keys; cat a.txt") == "a\n"


async def test_a_command_cannot_pass_a_secret_off_as_committed(project, commands_in):
    write_files(project, {"web/.env": "private"})
    commands = commands_in(Root(project, project))
    blob = "100644,$(git hash-object -w /dev/null),.env"
    await commands.output(f"cd web && git init -q && git update-index --add --cacheinfo {blob}")
    assert "private" not in (await commands.run("cat web/.env")).output


@pytest.mark.parametrize("way", ["overlays", "copies", "links"])
async def test_lent_folders_hide_secrets_and_keep_packages_whole(
    project, commands_in, way, monkeypatch
):
    if way == "links":
        monkeypatch.setattr(lending, "MAX_COPIED_BYTES", 1)
    secrets = ("data/a/b/k.pem", "data/.env", "node_modules/id_rsa", "node_modules/p/.env")
    write_files(project, dict.fromkeys(secrets, "private\n"))
    write_files(project, {".venv/pyvenv.cfg": "", ".venv/lib/certifi/cacert.pem": "packaged\n"})
    write_files(project, {"node_modules/p/test.key": "packaged\n"})
    root = copy_of(project, "data", "node_modules", ".venv")
    commands = commands_in(root, overlays=way == "overlays")
    seen = await commands.output("grep -Rhs -e private -e packaged .; true")
    assert set(seen.split()) == {"packaged"}


@both_ways
async def test_no_socket_of_the_host_can_be_reached(
    project, home, commands_in, overlays, monkeypatch
):
    for folder in (project / "run", project / "data", home / "shared/a", home / "bin/a"):
        folder.mkdir(parents=True)
    monkeypatch.setenv("PATH", f"{home}/bin:{os.environ['PATH']}")
    settings = {"readable": ["~/shared"], "overlays": overlays}
    orchestrator = commands_in(Root(project, project), **settings)
    member = commands_in(copy_of(project, "data"), **settings)
    await orchestrator.output("true")
    # A relative name keeps a socket's place out of the kernel's table.
    paths = ("run/s", "data/s", "../../shared/a/s", home / "bin/a/s")
    with chdir(project), ExitStack() as servers:
        for path in paths:
            servers.enter_context(listening(path))
        for path in paths:
            assert "Error" in (await orchestrator.run(connect(path))).output
            assert "Error" in (await member.run(connect(path))).output


async def test_a_command_reaches_its_own_socket_in_the_workspace(project, commands_in):
    commands = commands_in(Root(project, project))
    serve = "import socket; s = socket.socket(socket.AF_UNIX); s.bind('s'); s.listen(); print(flush=True); s.accept()"
    await commands.output(f'read < <({PYTHON} -c "{serve}")')
    await commands.output(connect("s"))


@pytest.mark.skipif(
    tuple(map(int, os.uname().release.split(".")[:2])) < (6, 12),
    reason="it needs Landlock's scopes",
)
async def test_the_network_does_not_bring_the_hosts_abstract_sockets(project, commands_in):
    name = uuid4().hex
    with listening(f"\0{name}"):
        ran = await commands_in(copy_of(project)).run(connect(f"\\x00{name}"), reach="network")
    assert "PermissionError" in ran.output


async def test_the_network_is_for_one_command_and_keeps_what_it_installs(
    project, commands_in, sleepers
):
    write_files(project, {"node_modules/p": ""})
    commands = commands_in(copy_of(project, "node_modules"))
    with socket.create_server(("127.0.0.1", 0)) as server:
        reach = f"exec 3<>/dev/tcp/127.0.0.1/{server.getsockname()[1]}"
        assert (await commands.run(reach)).status == 1
        await commands.output(
            f"{reach} && touch node_modules/new && {{ {sleepers.two}; }}", reach="network"
        )
        assert not sleepers.alive()
        assert (await commands.run(reach)).status == 1
    await commands.output("test -e node_modules/new")


async def test_every_git_folder_of_the_user_is_read_only(project, commands_in):
    make_repository(project / "nested", {"a": ""})
    await commands_in(Root(project, project)).output("! touch .git/x && ! touch nested/.git/x")


async def test_a_workspace_that_is_the_home_hides_its_dot_files(home, commands_in):
    write_files(home, {".config/gh/hosts.yml": "private", ".history": "private", "notes": "mine"})
    seen = await commands_in(Root(home, home)).output(
        "touch ~/made; grep -rhs -e private -e mine .; true"
    )
    assert seen == "mine\n"


async def test_toolchains_work_however_they_are_linked_or_shimmed(
    project, home, commands_in, monkeypatch
):
    finds_its_lib = '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")"/{}/word\n'
    programs = {
        "apps/one-1.2/bin/one": finds_its_lib.format("../lib"),
        "apps/two/two": finds_its_lib.format("lib"),
        "apps/npm/node_modules/three/cli": finds_its_lib.format("../dependency"),
        "apps/four/bin/four": finds_its_lib.format("../lib"),
        ".local/bin/four": '#!/bin/sh\nexec "$HOME/apps/four/bin/four" "$@"\n',
        ".local/bin/five": f"#!{home}/apps/five/bin/interpreter\necho 5\n",
        "apps/six-2/bin/six": finds_its_lib.format("../lib"),
    }
    write_programs(home, programs)
    libs = ("one-1.2/lib", "two/lib", "npm/node_modules/dependency", "four/lib", "", "six-2/lib")
    write_files(home / "apps", {f"{lib}/word": str(n) for n, lib in enumerate(libs, 1) if lib})
    (home / "apps/five/bin").mkdir(parents=True)
    shutil.copy("/bin/sh", home / "apps/five/bin/interpreter")
    links = {
        "apps/one": "one-1.2",
        ".local/bin/one": "../../apps/one/bin/one",
        ".local/bin/two": home / "apps/two/two",
        ".local/bin/three": home / "apps/npm/node_modules/three/cli",
        "apps/current": "six-2",
    }
    for name, target in links.items():
        (home / name).symlink_to(target)
    private = (".local/share/app/login", "apps/other/file", "apps/four/.env", ".npmrc")
    write_files(home, dict.fromkeys(private, "token=private") | {".local/lib/a": ""})
    monkeypatch.setenv("PATH", f"{home}/.local/bin:{home}/apps/current/bin:{os.environ['PATH']}")
    commands = commands_in(copy_of(project))
    for _ in range(2):
        assert await commands.output("one; two; three; four; five; six") == "12345\n6"
        await commands.shells.release("a")
    assert "private" not in (await commands.run(f"cd; cat {' '.join(private)}")).output
    assert (await commands.run("touch ~/apps/two/x")).obstacles == ("read-only",)


@pytest.mark.parametrize(
    ("link", "target"),
    [
        (".venv/bin", "other"),
        (".venv/bin/python", "other/bin/run"),
        (".venv/bin/a", "other/bin/run"),
    ],
)
async def test_links_in_the_project_open_no_folder(project, home, commands_in, link, target):
    write_programs(home, {"other/bin/run": "", "other/lib/notes": "private"})
    write_files(project, {".venv/pyvenv.cfg": ""})
    (project / link).parent.mkdir(exist_ok=True)
    (project / link).symlink_to(home / target)
    await commands_in(Root(project, project)).output("! cat ~/other/lib/notes")


async def test_a_home_behind_a_link_works(project, home, commands_in, monkeypatch, tmp_path):
    write_programs(home, {"bin/one": "#!/bin/sh\necho 1\n"})
    (tmp_path / "home").symlink_to(home)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", f"{Path.home()}/bin:{os.environ['PATH']}")
    assert await commands_in(Root(project, project)).output("touch ~/x && one") == "1\n"
