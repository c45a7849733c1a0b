"""The commands of `swarm-tui`. Each imports what it needs late, so that the app starts quickly."""

import gc
import io
import os
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from swarm_tui import __version__
from swarm_tui.cli.options import (
    Allow,
    Apply,
    Attempts,
    BaseUrl,
    Branch,
    BudgetTokens,
    BudgetUsd,
    Cluster,
    Guided,
    Json,
    Keys,
    Members,
    Mode,
    Model,
    Paths,
    SessionId,
    Setup,
    joined,
    settings_in,
    swarm_flag,
)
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

    raise typer.Exit(launch(Path.cwd(), settings_in(context), "" if continue_last else resume))


@app.command("fix", help="Mend the failing tests with no UI. The goal is an optional note.")
@app.command()
def swarm(
    context: typer.Context,
    goal: Annotated[
        list[str] | None,
        Argument(metavar="GOAL", help="What the swarm is to do.", show_default=False),
    ] = None,
    members: Annotated[int | None, swarm_flag("members")] = None,
    agent: Annotated[list[str] | None, swarm_flag("agent")] = None,
    models: Annotated[list[str] | None, swarm_flag("model")] = None,
    claim: Annotated[list[str] | None, swarm_flag("claim")] = None,
    hold: Annotated[int | None, swarm_flag("hold")] = None,
    deal: Annotated[bool, swarm_flag("deal")] = False,
    until: Annotated[str | None, swarm_flag("until")] = None,
    choices: Annotated[list[str] | None, swarm_flag("choices")] = None,
    rounds: Annotated[int, swarm_flag("rounds")] = SwarmOptions.rounds,
    concurrency: Annotated[int, swarm_flag("concurrency")] = SwarmOptions.concurrency,
    control: Annotated[bool, swarm_flag("control")] = False,
    check: Annotated[str | None, swarm_flag("check")] = None,
    gate: Annotated[str | None, swarm_flag("gate")] = None,
    tries: Annotated[int, swarm_flag("tries")] = SwarmOptions.tries,
    escalate: Annotated[str | None, swarm_flag("escalate")] = None,
    tests: Annotated[str | None, swarm_flag("tests")] = None,
    protect: Annotated[list[str] | None, swarm_flag("protect")] = None,
    best_of: Annotated[int, swarm_flag("best-of")] = SwarmOptions.best_of,
    pick: Annotated[str | None, swarm_flag("pick")] = None,
    findings: Annotated[bool, swarm_flag("findings")] = False,
    verify: Annotated[bool, swarm_flag("verify")] = False,
    source: Annotated[str | None, swarm_flag("from")] = None,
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
        text, members, joined(agent), joined(models), keys, hold, deal, until,
        joined(choices), rounds, concurrency, control, check, gate, tries, escalate,
        tests=tests, protect=joined(protect), best_of=best_of, pick=pick, findings=findings,
        verify=verify, source=source, is_fix=context.info_name == "fix",
    )  # fmt: skip
    run_headless(
        lambda run: run.swarm(options),
        settings_in(context),
        apply=apply,
        branch=branch,
        as_json=json,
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
        lambda run: run.prompt(text), settings_in(context), apply=apply, branch=branch, as_json=json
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
        settings_in(context),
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

    run_server(settings_in(context), joined(models))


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

    stored.list_agents(settings_in(context), as_json=json)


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

    raise typer.Exit(examine(Path.cwd(), settings_in(context), is_live=live, as_json=json))


def _fail(message: str, status: int) -> int:
    print(f"swarm-tui: {one_line(message, 1000)}", file=sys.stderr)
    return status


def main() -> int:
    # Most of what is allocated is code and the session, and stays.
    gc.set_threshold(50_000)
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
    finally:
        # Python would otherwise search all that was loaded for garbage, for a third of a second.
        gc.freeze()
    return int(status or 0)
