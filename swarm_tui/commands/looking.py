"""Commands that show things."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import get_args

from swarm_tui.agents.state import BUSY
from swarm_tui.commands.context import Context, Panel, first_word, on_or_off
from swarm_tui.commands.listings import Listing, keys_listing, members_listing, roster_listing
from swarm_tui.errors import UsageError
from swarm_tui.files import PROJECT_FOLDER
from swarm_tui.records import USER, PostKind

BOARD_WORDS = ("on", "off", "keys", "all", *get_args(PostKind), USER)


async def open_member(context: Context, argument: str) -> None:
    if not argument:
        raise UsageError("Name the member: /open MEMBER")
    context.view.open_member(context.session.member(argument))


async def ps(context: Context, argument: str) -> None:
    state = context.session.state
    at_work = [a for a in state.agents.members if a.status in (*BUSY, "pending", "waiting")]
    context.view.show(members_listing("Running and queued", at_work, state))


async def specialists(context: Context, argument: str) -> None:
    state = context.session.state
    context.view.show(members_listing("Specialists", state.agents.members, state))


async def agents(context: Context, argument: str) -> None:
    context.view.show(roster_listing(context.session.roster))


async def schedules(context: Context, argument: str) -> None:
    session, (word, job) = context.session, first_word(argument)
    if word.lower() == "cancel":
        session.cancel_schedule(job)
    elif word:
        raise UsageError("Write /schedules, or /schedules cancel JOB.")
    lines = session.describe_schedules()
    if lines and session.state.halted:
        lines.append("They are paused until you /continue or start something new.")
    context.view.show(
        Listing("Schedules", (), [], lines or ["None. Ask the orchestrator for one."])
    )


async def board(context: Context, argument: str) -> None:
    word, view, swarm = argument.lower(), context.view, context.session.state.swarm
    if swarm is None or not swarm.plan.on_board:
        raise UsageError("There is no board yet. Start one with /swarm.")
    if word in ("", "on", "off"):
        view.set_panel("board", on_or_off(word))
    elif word == "keys":
        view.show(keys_listing(swarm, context.session.state.work))
    elif word in BOARD_WORDS:
        view.filter_board(None if word == "all" else word)
    elif " " in word:
        raise UsageError("/board takes a member or a kind of post. To write to it, use /post TEXT.")
    else:
        view.filter_board(context.session.member(word))


def panel(name: Panel) -> Callable[[Context, str], Awaitable[None]]:
    async def set_panel(context: Context, argument: str) -> None:
        context.view.set_panel(name, on_or_off(argument))

    return set_panel


async def zoom(context: Context, argument: str) -> None:
    if argument.lower() in ("", "on", "off"):
        context.view.set_panel("zoom", on_or_off(argument))
    else:
        context.view.select(context.session.member(argument))
        context.view.set_panel("zoom", True)


async def find(context: Context, argument: str) -> None:
    context.view.find(argument)


async def copy(context: Context, argument: str) -> None:
    context.view.copy_last()


async def export(context: Context, argument: str) -> None:
    session = context.session
    default = Path(PROJECT_FOLDER, f"report-{session.id}.md")
    await session.export(session.workspace / (_typed_path(argument) if argument else default))
    context.view.say(f"Wrote {argument or default}")


def _typed_path(argument: str) -> Path:
    return Path(argument.strip("\"'")).expanduser()
