"""Small real projects, each committed and with its dependencies installed as a user would have them.

A builder takes an empty folder, and returns the workspace and the command that runs its tests. It
fills the caches under the current HOME. The tests pass until `break_answer` changes the source.
"""

import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support import git, make_repository, write_files

_PYTHON_FILES = {
    ".gitignore": ".venv\n__pycache__\n",
    "src/demo/__init__.py": "",
    "src/demo/answer.py": "ANSWER = 42\n",
    "tests/test_demo.py": "from demo.answer import ANSWER\n\ndef test_it():\n    assert ANSWER == 42\n",
}


def pytest_project(folder):
    make_repository(folder, _PYTHON_FILES)
    _run(folder, sys.executable, "-m", "venv", "--without-pip", ".venv")
    pip = (sys.executable, "-m", "pip", "--python", ".venv/bin/python")
    _run(folder, *pip, "install", "--no-compile", "pytest")
    # This is all that an editable install comes to.
    (packages,) = folder.glob(".venv/lib/*/site-packages")
    (packages / "demo.pth").write_text(f"{folder}/src\n")
    return folder, "pytest -q"


def uv_project(folder):
    """In a copy, uv builds the project again, and must find hatchling in its cache."""
    manifest = """
        [project]
        name = "demo"
        version = "1"
        requires-python = ">=3.11"
        [dependency-groups]
        dev = ["pytest"]
        [build-system]
        requires = ["hatchling"]
        build-backend = "hatchling.build"
    """
    write_files(folder, _PYTHON_FILES | {"pyproject.toml": manifest})
    _run(folder, "uv", "sync", "--python", os.path.realpath(sys.executable))
    make_repository(folder, {})
    return folder, "uv run pytest -q"


def vitest_project(folder):
    manifest = {"type": "module", "scripts": {"test": "vitest run"}}
    files = {
        ".gitignore": "node_modules\n",
        "package.json": json.dumps(manifest | {"devDependencies": {"vitest": "^3"}}),
        "vitest.config.js": "import { defineConfig } from 'vitest/config'\n"
        "export default defineConfig({ test: { globals: true } })\n",
        "answer.js": "export const answer = 42\n",
        "demo.test.js": "import { answer } from './answer.js'\n"
        "test('it', () => expect(answer).toBe(42))\n",
    }
    write_files(folder, files)
    npm_install(folder)
    make_repository(folder, {})
    return folder, "npm test"


def jest_monorepo(folder):
    """The workspace is one package. It needs hoisted jest, the root's config and its neighbour."""
    top = {"private": True, "workspaces": ["packages/*"], "devDependencies": {"jest": "^30"}}
    p = {"name": "p", "scripts": {"test": "jest"}, "dependencies": {"@demo/q": "*"}}
    q = {"name": "@demo/q", "version": "1.0.0", "main": "answer.js"}
    files = {
        ".gitignore": "node_modules\n",
        "package.json": json.dumps(top),
        "jest.base.js": "module.exports = { testEnvironment: 'node' }\n",
        "packages/p/package.json": json.dumps(p),
        "packages/p/jest.config.js": "module.exports = require('../../jest.base.js')\n",
        "packages/p/demo.test.js": "test('it', () => expect(require('@demo/q')).toBe(42))\n",
        "packages/q/package.json": json.dumps(q),
        "packages/q/answer.js": "module.exports = 42\n",
    }
    write_files(folder, files)
    npm_install(folder)
    make_repository(folder, {})
    return folder / "packages/p", "npm test"


def go_project(folder):
    """Its one dependency is in the module cache, and nowhere else."""
    files = {
        "go.mod": "module example.test/demo\n\ngo 1.19\n\nrequire example.test/zero v1.0.0\n",
        "answer.go": 'package demo\n\nimport "example.test/zero"\n\nconst Answer = 42 + zero.Zero\n',
        "demo_test.go": 'package demo\n\nimport "testing"\n\n'
        "func TestIt(t *testing.T) {\n\tif Answer != 42 {\n\t\tt.Fail()\n\t}\n}\n",
    }
    write_files(folder, files)
    manifest = "module example.test/zero\n"
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("example.test/zero@v1.0.0/go.mod", manifest)
        archive.writestr("example.test/zero@v1.0.0/zero.go", "package zero\n\nconst Zero = 0\n")
    served = {
        "example.test/zero/@v/v1.0.0.info": '{"Version": "v1.0.0"}',
        "example.test/zero/@v/v1.0.0.mod": manifest,
        "example.test/zero/@v/v1.0.0.zip": packed.getvalue(),
    }
    with _registry() as (store, url):
        write_files(store, served)
        _run(folder, "go", "mod", "tidy", GOPROXY=url, GOSUMDB="off")
    _run(folder, "go", "test", "./...")
    make_repository(folder, {})
    return folder, "go test ./..."


def cargo_workspace(folder):
    """The workspace is one member. Its neighbour needs a crate that only the cache still has."""
    package = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n[dependencies]\n'
    files = {
        ".gitignore": "target\n",
        "Cargo.toml": '[workspace]\nmembers = ["p", "q"]\nresolver = "2"\n',
        "p/Cargo.toml": package.format("p") + 'q = { path = "../q" }\n',
        "p/src/lib.rs": "#[test]\nfn it() { assert_eq!(q::ANSWER, 42); }\n",
        "q/Cargo.toml": package.format("q")
        + 'zero = { version = "1", registry = "demo" }\n[lib]\npath = "answer.rs"\n',
        "q/answer.rs": "pub const ANSWER: u8 = 42 + zero::ZERO;\n",
    }
    with _registry() as (store, url):
        crate = {"Cargo.toml": package.format("zero"), "src/lib.rs": "pub const ZERO: u8 = 0;\n"}
        write_files(store / "source", crate)
        with tarfile.open(store / "zero.crate", "w:gz") as archive:
            archive.add(store / "source", "zero-1.0.0")
        checksum = hashlib.sha256((store / "zero.crate").read_bytes()).hexdigest()
        entry = {"name": "zero", "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum}
        index = {"config.json": {"dl": url + "/{crate}.crate"}, "ze/ro/zero": entry}
        write_files(store, {name: json.dumps(value) for name, value in index.items()})
        files[".cargo/config.toml"] = f'[registries.demo]\nindex = "sparse+{url}/"\n'
        write_files(folder, files)
        _run(folder, "cargo", "fetch")
    make_repository(folder, {})
    return folder / "p", "cargo test --lib"


PROGRAMS = {
    pytest_project: "git",
    uv_project: "uv",
    vitest_project: "npm",
    jest_monorepo: "npm",
    go_project: "go",
    cargo_workspace: "cargo",
}
"""Each builder, with the program that it needs."""


def npm_install(folder):
    _run(folder, "npm", "install", "--no-audit", "--no-fund")


def is_installed(build):
    return shutil.which(PROGRAMS[build]) is not None


def break_answer(tree):
    (name,) = git(tree, "ls-files", "*answer.*").split()
    (tree / name).write_text((tree / name).read_text().replace("42", "7"))


def _run(folder, *argv, **env):
    done = subprocess.run(argv, cwd=folder, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@contextmanager
def _registry():
    with TemporaryDirectory() as store:
        handler = partial(SimpleHTTPRequestHandler, directory=store)
        with HTTPServer(("127.0.0.1", 0), handler) as server:
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            try:
                yield Path(store), f"http://127.0.0.1:{server.server_port}"
            finally:
                server.shutdown()
