"""The manual's reference tables, from the code. `python -m tests.reference` writes them."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import typer
from pydantic import BaseModel
from pydantic.alias_generators import to_camel

from swarm_tui import events, files
from swarm_tui.agents.roster import Roster
from swarm_tui.cli.main import app
from swarm_tui.commands.swarm_flags import FLAGS
from swarm_tui.commands.table import COMMANDS
from swarm_tui.conventions import instructions
from swarm_tui.models.dialect import MAX_REPLY_CHARS
from swarm_tui.models.names import PROVIDERS
from swarm_tui.session.swarms import MAX_PROMPT_CHARS
from swarm_tui.settings import Settings
from swarm_tui.settings.programs import is_program
from swarm_tui.swarm import board, keys, options
from swarm_tui.teams import mail, results, schedules
from swarm_tui.tools import document, protocol, read, search, shell
from swarm_tui.tui.keys import Keymap
from swarm_tui.workspace import shells

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
_MARKED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def commands():
    yield "command", "does"
    for command in COMMANDS.values():
        yield f"`/{command.name} {command.usage}".strip() + "`", command.summary


def flags():
    yield "flag", "means"
    for name, flag in FLAGS.items():
        yield f"`--{name} {flag.value}".strip() + "`", flag.help


def keymap():
    yield "key", "does", "name in `keymap`"
    for pressed, summary, name in Keymap({}).rows():
        yield ", ".join(f"`{key}`" for key in pressed.split(", ")), summary, name and f"`{name}`"


def subcommands():
    yield "command", "does"
    for name, command in typer.main.get_command(app).commands.items():
        yield f"`swarm-tui {name}`", command.help


def settings(shape=Settings, prefix=""):
    if not prefix:
        yield "setting", "default", "means"
    for name, field in shape.model_fields.items():
        default = field.get_default(call_default_factory=True)
        if isinstance(default, BaseModel):
            default.model_rebuild()
            yield from settings(type(default), f"{name}.")
        else:
            shown = (
                "" if default in (None, [], {}) else f"`{msgspec.json.encode(default).decode()}`"
            )
            yield f"`{prefix}{to_camel(name)}`", shown, field.description


def providers():
    yield "model", "protocol", "key", "other address"
    protocols = {"chat": "Chat Completions", "responses": "Responses", "anthropic": "Messages"}
    for name, provider in PROVIDERS.items():
        variable = provider.url_variable or "OLLAMA_HOST" * (name == "ollama")
        key = " or ".join(f"`{variable}`" for variable in provider.key_variables)
        yield f"`{name}:NAME`", protocols[provider.api], key, variable and f"`{variable}`"


def agent_types():
    yield "type", "tools", "for"
    with TemporaryDirectory() as empty:
        for name, entry in Roster(Path(empty), Settings()).entries.items():
            if entry.source == "built in" and not is_program(entry.definition.model):
                yield f"`{name}`", ", ".join(entry.definition.tools), entry.definition.description


def event_types():
    yield "type", "fields", "means"
    for kind in events.all_event_types():
        names = ", ".join(
            field.encode_name for field in msgspec.structs.fields(kind) if field.name != "at"
        )
        yield f"`{kind.__struct_config__.tag}`{' †' * (not kind.stored)}", names, kind.__doc__


def limits():
    yield "what", "limit"
    for what, limit in {
        "members of a swarm": options.MAX_MEMBERS,
        "rounds": options.MAX_ROUNDS,
        "keys": keys.MAX_KEYS,
        "characters in a key": keys.MAX_KEY_CHARS,
        "characters in a prompt or goal": MAX_PROMPT_CHARS,
        "characters in one reply": MAX_REPLY_CHARS,
        "posts on a board": board.MAX_POSTS,
        "posts by one member": board.MAX_POSTS_PER_MEMBER,
        "characters in a post": board.MAX_POST_CHARS,
        "characters in a mail": mail.MAX_MAIL_CHARS,
        "characters of results in one collect": results.MAX_RESULT_CHARS,
        "schedules": schedules.MAX_JOBS,
        "bytes in a config, agent or key file": files.MAX_USER_FILE_BYTES,
        "characters in `AGENTS.md` and the other instruction files together": instructions.MAX_CHARS,
        "bytes in a file to `read`": read.MAX_FILE_BYTES,
        "bytes in a file to `edit`": document.MAX_EDIT_BYTES,
        "characters from one `read`, `grep` or MCP call": protocol.MAX_OUTPUT_CHARS,
        "lines from one `read`": read.MAX_LINES,
        "matches from one `grep`": search.MAX_MATCHES,
        "names from one `find` or `ls`": read.MAX_ENTRIES,
        "characters from one command": 2 * shells.KEPT_CHARS,
        f"seconds for a command ({shell.DEFAULT_SECONDS} unless it asks for more)": shell.MAX_SECONDS,
    }.items():
        yield what, f"{limit:,}"


def up_to_date(text):
    def table(match):
        header, *rows = (
            [cell.replace("|", "\\|") for cell in row] for row in globals()[match[2]]()
        )
        lines = [f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows)]
        return match[1] + "".join(lines) + match[3]

    return _MARKED.sub(table, text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(up_to_date(page.read_text()))
