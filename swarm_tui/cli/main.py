"""The commands of `swarm-tui`. Each imports what it needs late, so that the app starts quickly."""

import io
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from swarm_tui import __version__
from swarm_tui.commands.swarm_flags import FLAGS
from swarm_tui.errors import SwarmError, UsageError
from swarm_tui.files import APPLYING_FOLDER
from swarm_tui.swarm.options import SwarmOptions
from swarm_tui.text import one_line

app = typer.Typer(
    name="swarm-tui",
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)

Model = Annotated[str | None, Option(metavar="NAME", help="PROVIDER:NAME, or local.")]
BaseUrl = Annotated[str | None, Option(metavar="URL", help="A Chat Completions server.")]
Mode = Annotated[
    str | None, Option("--mode", metavar="MODE", help="spec-draft, ask, auto or unsafe.")
]
Allow = Annotated[list[str] | None, Option(metavar="TOOLS", help="Tools that need no approval.")]
Guided = Annotated[bool, Option("--guided", help="Guide a model that cannot call tools.")]
BudgetTokens = Annotated[int | None, Option(metavar="N", help="Tokens that the run may use.")]
BudgetUsd = Annotated[float | None, Option(metavar="N", help="Dollars that the run may spend.")]
Apply = Annotated[bool, Option("--apply", help="Apply members' changes if the run succeeds.")]
Branch = Annotated[str | None, Option(metavar="NAME", help=FLAGS["branch"].help)]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help=FLAGS["cluster"].help)]
Setup = Annotated[str | None, Option(metavar="CMD", help=FLAGS["setup"].help)]
Members = Annotated[list[str] | None, Option("--member", metavar="ID", help="Only this member's.")]
Keys = Annotated[list[str] | None, Option("--key", metavar="KEY", help="Only this key's.")]
Attempts = Annotated[
    list[str] | None,
    Option("--attempt", metavar="ID", help="Only this attempt's, even if set aside."),
]
Paths = Annotated[
    list[str] | None, Option("--path", metavar="PATH", help="Only this file, folder or glob.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON event a line.")]
SessionId = Annotated[
    str, Argument(metavar="[ID]", help="The default is the last one here.", show_default=False)
]


def _flag(name: str) -> Any:
    flag = FLAGS[name]
    return Option(f"--{name}", metavar=flag.value or None, help=flag.help, show_default=False)


def _settings(context: typer.Context) -> dict[str, Any]:
    """The settings among a command's options, and among any given before the command's name."""
    layers = (context.find_root().params, context.params)
    given = {
        k: v
        for layer in layers
        for k, v in layer.items()
        if v is not False and v not in (None, (), [])
    }
    flags: dict[str, Any] = {
        name: given[name]
        for name in ("model", "base_url", "mode", "guided", "cluster", "setup")
        if name in given
    }
    if "allow" in given:
        flags["allow"] = ",".join(given["allow"])
    if budget := {
        unit: given[f"budget_{unit}"] for unit in ("usd", "tokens") if f"budget_{unit}" in given
    }:
        flags["budget"] = budget
    return flags


def _joined(values: list[str] | None) -> str:
    return ",".join([*values, ""]) if values else ""


def _finish_interrupted_apply() -> None:
    if Path(APPLYING_FOLDER).is_dir():
        from swarm_tui.workspace.applying import finish_interrupted

        if note := finish_interrupted(Path.cwd()):
            print(one_line(note, 1000), file=sys.stderr)


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        print(f"swarm-tui {__version__}")
        raise typer.Exit


@app.callback(invoke_without_command=True)
def open_app(
    context: typer.Context,
    continue_last: Annotated[
        bool, Option("--continue", help="Reopen the last session here.")
    ] = False,
    resume: Annotated[str | None, Option(metavar="ID", help="Reopen this session.")] = None,
    model: Model = None,
    base_url: BaseUrl = None,
    mode: Mode = None,
    allow: Allow = None,
    guided: Guided = False,
    budget_tokens: BudgetTokens = None,
    budget_usd: BudgetUsd = None,
    cluster: Cluster = None,
    setup: Setup = None,
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Run teams of LLM agents on this repository. With no command, open the app."""
    if context.invoked_subcommand:
        if continue_last or resume:
            raise UsageError(
                "--continue and --resume open the app. With no UI, use `swarm-tui resume`."
            )
        _finish_interrupted_apply()
        return
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise UsageError(
            "The app needs a terminal. In a script, use `swarm-tui run` or `swarm-tui swarm`."
        )
    from swarm_tui.tui.launch import launch

    raise typer.Exit(launch(Path.cwd(), _settings(context), "" if continue_last else resume))


@app.command("fix", help="Mend the failing tests with no UI. The goal is an optional note.")
@app.command()
def swarm(
    context: typer.Context,
    goal: Annotated[
        list[str] | None,
        Argument(metavar="GOAL", help="What the swarm is to do.", show_default=False),
    ] = None,
    members: Annotated[int, _flag("members")] = SwarmOptions.members,
    agent: Annotated[list[str] | None, _flag("agent")] = None,
    models: Annotated[list[str] | None, _flag("model")] = None,
    claim: Annotated[list[str] | None, _flag("claim")] = None,
    hold: Annotated[int | None, _flag("hold")] = None,
    deal: Annotated[bool, _flag("deal")] = False,
    until: Annotated[str | None, _flag("until")] = None,
    choices: Annotated[list[str] | None, _flag("choices")] = None,
    rounds: Annotated[int, _flag("rounds")] = SwarmOptions.rounds,
    concurrency: Annotated[int, _flag("concurrency")] = SwarmOptions.concurrency,
    control: Annotated[bool, _flag("control")] = False,
    check: Annotated[str | None, _flag("check")] = None,
    gate: Annotated[str | None, _flag("gate")] = None,
    tries: Annotated[int, _flag("tries")] = SwarmOptions.tries,
    escalate: Annotated[str | None, _flag("escalate")] = None,
    tests: Annotated[str | None, _flag("tests")] = None,
    protect: Annotated[list[str] | None, _flag("protect")] = None,
    best_of: Annotated[int, _flag("best-of")] = SwarmOptions.best_of,
    pick: Annotated[str | None, _flag("pick")] = None,
    findings: Annotated[bool, _flag("findings")] = False,
    verify: Annotated[bool, _flag("verify")] = False,
    source: Annotated[str | None, _flag("from")] = None,
    base_url: BaseUrl = None,
    mode: Mode = None,
    allow: Allow = None,
    apply: Apply = False,
    branch: Branch = None,
    guided: Guided = False,
    budget_tokens: BudgetTokens = None,
    budget_usd: BudgetUsd = None,
    cluster: Cluster = None,
    setup: Setup = None,
    json: Json = False,
) -> None:
    """Run a board swarm with no UI."""
    from swarm_tui.cli.headless import run_headless
    from swarm_tui.cli.piped import claim_from, prompt_from

    if claim and goal and len(goal) > 1 and os.path.isfile(goal[0]):  # noqa: PTH113
        raise UsageError(
            f"{goal[0]} would become part of the goal. Put quotes round the --claim value."
        )
    text, keys = prompt_from(goal or (), claim or ()), claim_from(claim or ())
    options = SwarmOptions(
        text, members, _joined(agent), _joined(models), keys, hold, deal, until,
        _joined(choices), rounds, concurrency, control, check, gate, tries, escalate,
        tests=tests, protect=_joined(protect), best_of=best_of, pick=pick, findings=findings,
        verify=verify, source=source, is_fix=context.info_name == "fix",
    )  # fmt: skip
    run_headless(
        lambda run: run.swarm(options), _settings(context), apply=apply, branch=branch, as_json=json
    )


@app.command()
def run(
    context: typer.Context,
    prompt: Annotated[
        list[str],
        Argument(metavar="PROMPT", help="What to ask. Piped input is added. - waits for that."),
    ],
    model: Model = None,
    base_url: BaseUrl = None,
    mode: Mode = None,
    allow: Allow = None,
    apply: Apply = False,
    branch: Branch = None,
    guided: Guided = False,
    budget_tokens: BudgetTokens = None,
    budget_usd: BudgetUsd = None,
    cluster: Cluster = None,
    setup: Setup = None,
    json: Json = False,
) -> None:
    """Run one orchestrator turn, and its members, with no UI."""
    from swarm_tui.cli.headless import run_headless
    from swarm_tui.cli.piped import prompt_from

    text = prompt_from(prompt)
    run_headless(
        lambda run: run.prompt(text), _settings(context), apply=apply, branch=branch, as_json=json
    )


@app.command()
def resume(
    context: typer.Context,
    session: SessionId = "",
    model: Model = None,
    base_url: BaseUrl = None,
    mode: Mode = None,
    allow: Allow = None,
    apply: Apply = False,
    branch: Branch = None,
    guided: Guided = False,
    budget_tokens: BudgetTokens = None,
    budget_usd: BudgetUsd = None,
    cluster: Cluster = None,
    setup: Setup = None,
    json: Json = False,
) -> None:
    """Finish an interrupted run with no UI."""
    from swarm_tui.cli.headless import run_headless

    run_headless(
        lambda run: run.resume(session),
        _settings(context),
        apply=apply,
        branch=branch,
        as_json=json,
    )


@app.command()
def mcp(
    context: typer.Context,
    models: Annotated[
        list[str] | None,
        Option("--model", metavar="M,M2", help="The models on offer. The first is the default."),
    ] = None,
    base_url: BaseUrl = None,
    mode: Mode = None,
    allow: Allow = None,
    guided: Guided = False,
    budget_tokens: Annotated[int | None, Option(metavar="N", help="Tokens for all swarms.")] = None,
    budget_usd: Annotated[float | None, Option(metavar="N", help="Dollars for all swarms.")] = None,
) -> None:
    """Let another agent start and follow swarms, as an MCP server on stdio."""
    from swarm_tui.cli.headless import run_server

    run_server(_settings(context), _joined(models))


def _names(*named: list[str] | None, paths: list[str] | None = None) -> list[str]:
    """A path begins with ./ so that it is not taken for the key of the same name."""
    marked = [f"./{os.path.relpath(path)}" for path in paths or ()]
    return [*(name for names in named for name in names or ()), *marked]


@app.command()
def diff(
    session: SessionId = "",
    member: Members = None,
    key: Keys = None,
    attempt: Attempts = None,
    path: Paths = None,
) -> None:
    """Show the commits on a session's trunk that are not applied, with their checks."""
    from swarm_tui.cli import changes

    changes.diff(session, _names(member, key, attempt, paths=path))


@app.command()
def apply(
    session: SessionId = "",
    member: Members = None,
    key: Keys = None,
    attempt: Attempts = None,
    path: Paths = None,
    any_branch: Annotated[
        bool, Option("--any-branch", help="Also if you have switched branch since.")
    ] = False,
) -> None:
    """Apply a session's trunk to your files."""
    from swarm_tui.cli import changes

    changes.apply(session, _names(member, key, attempt, paths=path), on_any_branch=any_branch)


@app.command()
def undo(session: SessionId = "") -> None:
    """Take the last apply back, and keep your later edits."""
    from swarm_tui.cli import changes

    changes.undo(session)


@app.command()
def branch(name: Annotated[str, Argument(metavar="NAME")], session: SessionId = "") -> None:
    """Write a session's trunk to a new branch."""
    from swarm_tui.cli import changes

    changes.branch(session, name)


@app.command()
def discard(
    session: Annotated[str, Argument(metavar="ID")],
    member: Members = None,
    key: Keys = None,
    attempt: Attempts = None,
) -> None:
    """Throw away a session's unapplied changes, with the work that is set aside."""
    from swarm_tui.cli import changes

    changes.discard(session, _names(member, key, attempt))


@app.command()
def sessions(json: Json = False) -> None:
    """List the sessions of this workspace."""
    from swarm_tui.cli import stored

    stored.list_sessions(as_json=json)


@app.command()
def agents(
    context: typer.Context, model: Model = None, base_url: BaseUrl = None, json: Json = False
) -> None:
    """List the agent types, with their source and tools."""
    from swarm_tui.cli import stored

    stored.list_agents(_settings(context), as_json=json)


@app.command()
def export(
    session: SessionId = "",
    output: Annotated[
        Path | None, Option("--output", "-o", help="A file, in place of stdout.")
    ] = None,
    format_name: Annotated[
        str | None,
        Option(
            "--format",
            metavar="FORMAT",
            help="md, json or sarif. By default, the file's ending decides, or else it is md.",
        ),
    ] = None,
) -> None:
    """Write a session as Markdown or JSON, or its findings as SARIF."""
    from swarm_tui.cli import stored

    stored.export(session, output, format_name)


@app.command()
def trust(yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False) -> None:
    """Review and trust what this workspace's config asks for."""
    from swarm_tui.cli import stored

    stored.trust_workspace(without_asking=yes)


@app.command()
def login(server: Annotated[str, Argument(help="The MCP server's name.")]) -> None:
    """Sign in to an MCP server that uses OAuth."""
    from swarm_tui.cli.signing_in import log_in

    log_in(server)


@app.command()
def logout(server: Annotated[str, Argument(help="The MCP server's name.")]) -> None:
    """Sign out of an MCP server, and delete its tokens."""
    from swarm_tui.cli.signing_in import log_out

    log_out(server)


@app.command()
def doctor(
    context: typer.Context,
    live: Annotated[
        bool, Option("--live", help="Also try the model with three requests, for a few cents.")
    ] = False,
    model: Model = None,
    base_url: BaseUrl = None,
    guided: Guided = False,
    json: Json = False,
) -> None:
    """Check the model, the sandbox, git and the terminal."""
    from swarm_tui.cli.doctor import examine

    raise typer.Exit(examine(Path.cwd(), _settings(context), is_live=live, as_json=json))


def _fail(message: str, status: int) -> int:
    print(f"swarm-tui: {one_line(message, 1000)}", file=sys.stderr)
    return status


def main() -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = app(prog_name="swarm-tui", standalone_mode=False)
        sys.stdout.flush()
    except SwarmError as error:
        return _fail(str(error), error.exit_status)
    except typer.TyperException as error:
        return _fail(error.format_message(), error.exit_code)
    except (typer.Abort, KeyboardInterrupt):
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        return _fail(str(error), 1)
    return int(status or 0)
