"""The slash commands, and what a typed line does."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from swarm_tui.commands import looking, reviewing, setup, signing_in, work
from swarm_tui.commands.context import Context, first_word
from swarm_tui.commands.listings import Listing
from swarm_tui.commands.swarm_flags import FLAGS
from swarm_tui.conventions.saved_prompts import SavedPrompt
from swarm_tui.errors import UsageError, did_you_mean
from swarm_tui.session.session import Session
from swarm_tui.settings import MODES
from swarm_tui.text import one_line

MEMBER, AGENT, CHANGE = "<member>", "<agent type>", "<what has changes>"
_SWITCH = ("on", "off")
_WHOM = ("all", MEMBER)
_WHAT = ("all", CHANGE)


@dataclass(frozen=True)
class Command:
    name: str
    usage: str
    summary: str
    run: Callable[[Context, str], Awaitable[None]]
    words: Sequence[str] = ()
    """What its first argument completes to."""

    @property
    def needs_argument(self) -> bool:
        return bool(self.usage) and not self.usage.endswith("]")


async def _help(context: Context, argument: str) -> None:
    commands = [(f"/{c.name} {c.usage}".strip(), c.summary) for c in COMMANDS.values()]
    flags = [(f"--{name} {flag.value}".strip(), flag.help) for name, flag in FLAGS.items()]
    saved = [
        (f"/{name} {prompt.argument_hint}".strip(), one_line(prompt.description, 120))
        for name, prompt in saved_commands(context.session).items()
    ]
    context.view.show_page(
        "Help",
        Listing("Commands", ("command", "does"), commands),
        *([Listing("Your commands and skills", ("command", "does"), saved)] if saved else []),
        Listing("Flags of /swarm", ("flag", "means"), flags),
        context.view.key_listing(),
    )


_TABLE = (
    Command("swarm", "[flags] GOAL", "Run a board swarm", work.swarm),
    Command("fix", "[flags] [NOTE]", "Mend the failing tests", work.fix),
    Command("stop", "[member|all]", "Stop a member, or everything", work.stop, _WHOM),
    Command("continue", "[member|all]", "Take up what was stopped", work.go_on, _WHOM),
    Command(
        "open", "MEMBER", "Open a member's session, to read or steer", looking.open_member, [MEMBER]
    ),
    Command("ps", "", "List running and queued members", looking.ps),
    Command("specialists", "", "List all members, with tokens and cost", looking.specialists),
    Command("agents", "", "List the agent types", looking.agents),
    Command(
        "board",
        "[keys|member|kind|all]",
        "Toggle or filter the board",
        looking.board,
        (*looking.BOARD_WORDS, MEMBER),
    ),
    Command("post", "[@member] [re p1] TEXT", "Post to the board", work.post),
    Command("split", "[on|off]", "Show members side by side", looking.panel("split"), _SWITCH),
    Command("herdr", "[on|off]", "The same as /split", looking.panel("split"), _SWITCH),
    Command("zoom", "[member|off]", "Give one pane all the room", looking.zoom, ("off", MEMBER)),
    Command("cards", "[on|off]", "Toggle the cards", looking.panel("cards"), _SWITCH),
    Command(
        "timeline",
        "[on|off]",
        "Show who worked, waited and retried",
        looking.panel("timeline"),
        _SWITCH,
    ),
    Command("quote", "[step]", "Show a step to the orchestrator", work.quote),
    Command(
        "step", "[--from STEP] AGENT TASK", "Run one agent as a step", work.step, ("--from", AGENT)
    ),
    Command(
        "chain",
        "[A,B TASK]",
        "List the steps, or run agents one after another",
        work.chain,
        [AGENT],
    ),
    Command(
        "diff",
        "[what]",
        "Show the trunk, or a member, key, attempt or paths",
        reviewing.diff,
        _WHAT,
    ),
    Command("files", "[path]", "Go to a file of the diff", reviewing.files, [CHANGE]),
    Command(
        "comment", "PATH:LINE TEXT", "Send a line of the diff back to its author", reviewing.comment
    ),
    Command("attempts", "[key]", "Compare a key's attempts side by side", reviewing.attempts),
    Command("pick", "[attempt]", "Check another attempt, and put it on the trunk", reviewing.pick),
    Command("apply", "[what]", "Apply those changes to your files", reviewing.apply, _WHAT),
    Command("undo", "", "Take the last apply back", reviewing.undo),
    Command("branch", "NAME", "Write the trunk to a new branch", reviewing.branch),
    Command("discard", "[what]", "Throw changes away", reviewing.discard, _WHAT),
    Command(
        "approve",
        "[once|member|run]",
        "Allow the request in view",
        work.approve,
        ("once", "member", "run"),
    ),
    Command("deny", "[reason]", "Refuse the request in view, and tell the model why", work.deny),
    Command(
        "schedules", "[cancel JOB]", "List or cancel recurring jobs", looking.schedules, ["cancel"]
    ),
    Command("model", "[name]", "Choose the model", setup.model),
    Command("mode", "[name]", "Choose what needs approval", setup.mode, MODES),
    Command("budget", "[$N] [N tokens]", "Show or set the budget", setup.budget),
    Command("compact", "", "Summarise the orchestrator's context", work.compact),
    Command("find", "[text]", "Search the transcript, newest first", looking.find),
    Command("copy", "", "Copy the last answer", looking.copy),
    Command("theme", "[dark|light]", "Change the colours", setup.theme, setup.THEMES),
    Command("trust", "", "Review and trust this workspace's config", setup.trust),
    Command("login", "[server]", "Sign in to an MCP server", signing_in.login),
    Command("logout", "[server]", "Sign out of an MCP server", signing_in.logout),
    Command("sessions", "[id]", "Open another session", setup.sessions),
    Command("new", "", "Start a new session", setup.new),
    Command("export", "[file]", "Write the session as Markdown, JSON or SARIF", looking.export),
    Command("help", "", "List commands, flags and keys", _help),
    Command("quit", "", "Leave. Unfinished work is kept for --continue", setup.leave),
)
COMMANDS = {command.name: command for command in _TABLE}


def saved_commands(session: Session) -> dict[str, SavedPrompt]:
    """Return the user's and the project's commands, each under a name that is not one of ours."""
    return session.commands.by_name(taken=COMMANDS)


async def run_line(context: Context, line: str) -> None:
    if line.lstrip().startswith("!"):
        context.view.close_page()
        return context.session.run_command(line.lstrip()[1:])
    word, argument = first_word(line.strip())
    # `/src/a.py is slow` is about a file.
    if not word.startswith("/") or "/" in word[1:]:
        return await _speak(context, line.strip())
    if (command := COMMANDS.get(word[1:].lower())) is None:
        return await _run_saved(context, word, line.strip())
    if argument and not command.usage:
        raise UsageError(f"/{command.name} takes no argument.")
    return await command.run(context, argument)


async def _run_saved(context: Context, word: str, line: str) -> None:
    session, member = context.session, context.view.opened_member
    if session.commands.find_or_explain(word[1:]) is None:
        hint = did_you_mean(word, (f"/{name}" for name in (*COMMANDS, *saved_commands(session))))
        raise UsageError(f"There is no command {word}.{hint or ' /help lists them.'}")
    if member is None:
        await setup.ensure_model(context)
    await session.request(line, member)


async def _speak(context: Context, text: str) -> None:
    if member := context.view.opened_member:
        context.session.steer(member, text)
    else:
        await setup.ensure_model(context)
        context.session.say(text)
