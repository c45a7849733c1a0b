"""Commands for the model, the mode, the budget and the session."""

import asyncio
import re
from collections.abc import Sequence

from swarm_tui.commands.context import Context
from swarm_tui.commands.listings import Listing, sessions_listing
from swarm_tui.errors import UsageError, did_you_mean
from swarm_tui.models.discovery import find_models
from swarm_tui.session.archive import find_session
from swarm_tui.settings import MODES
from swarm_tui.settings.load import save_user_setting
from swarm_tui.settings.program_trust import (
    program_config_lines,
    trust_program_config,
    untrusted_program_config,
)
from swarm_tui.settings.programs import about_programs
from swarm_tui.settings.trust import trust as trust_workspace

MODE_MEANINGS = {
    "spec-draft": "read-only, and no swarms",
    "ask": "every write and command asks",
    "auto": "the orchestrator's edits and sandboxed commands go ahead; members ask",
    "unsafe": "nothing asks",
}
THEMES = ("dark", "light")
_AMOUNT = re.compile(r"(\$)?\s*(\d{1,12}(?:\.\d+)?)\s*([km])?\s*(usd|dollars?|\$|tokens?)?\s*")


async def ensure_model(context: Context, agent_types: Sequence[str] = ()) -> None:
    if context.session.has_model or not context.session.needs_model(agent_types):
        return
    await model(context, "")
    if not context.session.has_model:
        raise UsageError("Choose a model first, with /model.")


async def model(context: Context, argument: str) -> None:
    session, name = context.session, argument
    if not name:
        offers = await asyncio.to_thread(find_models, session.settings)
        now = f"Now: {session.state.orchestrator.model}. " if session.has_model else ""
        programs = about_programs(session.settings)
        detail = f"{now}For any other, type /model PROVIDER:NAME.\n{programs}".strip()
        name = (
            await context.view.choose("Choose a model", [(o.model, o.why) for o in offers], detail)
            or ""
        )
    if name:
        session.set_model(name)
        # A name that means something only at this session's server would break the next start.
        if not session.has_own_server:
            save_user_setting("model", name)
        context.view.say(f"The model is {name}.")


async def mode(context: Context, argument: str) -> None:
    name = argument.lower()
    if not name:
        now = context.session.mode
        name = (
            await context.view.choose(
                "Choose a mode", list(MODE_MEANINGS.items()), f"Now: {now}.", now
            )
            or ""
        )
    for known in MODES:
        if known == name:
            context.session.set_mode(known)
            return context.view.say(f"The mode is {known}: {MODE_MEANINGS[known]}.")
    if name:
        raise UsageError(
            f"There is no mode {name!r}.{did_you_mean(name, MODES)} Modes: {', '.join(MODES)}."
        )
    return None


async def budget(context: Context, argument: str) -> None:
    text = re.sub(r"(?<=\d)[,_](?=\d{3})", "", argument.lower())
    if _AMOUNT.sub("", text):
        raise UsageError("Write dollars, tokens or both: /budget $10, /budget 2M tokens")
    usd = tokens = None
    for sign, digits, scale, unit in _AMOUNT.findall(text):
        amount = float(digits) * {"": 1, "k": 1e3, "m": 1e6}[scale]
        if amount <= 0 or not (sign or scale or unit):
            raise UsageError(
                f"Write an amount above 0 with its unit: ${digits} or {digits} tokens."
            )
        if sign or (unit and not unit.startswith("token")):
            usd = amount
        else:
            tokens = max(1, round(amount))
    context.session.set_budget(usd, tokens)
    spending = context.session.state.spending
    lines = [
        f"This run: {spending}. Cache reads are not counted.",
        f"This session: {spending.session.tokens_text} tokens, {spending.session.cost_text}.",
        "Change it with /budget $10 or /budget 2M tokens.",
    ]
    context.view.show(Listing("Budget", (), [], lines))


async def theme(context: Context, argument: str) -> None:
    name = argument.lower() or THEMES[1 - THEMES.index(context.session.settings.theme)]
    if name not in THEMES:
        raise UsageError(f"The themes are dark and light, not {argument!r}.")
    context.session.settings.theme = "light" if name == "light" else "dark"
    context.view.set_theme(name)
    save_user_setting("theme", name)


async def trust(context: Context, argument: str) -> None:
    session = context.session
    for_programs = await asyncio.to_thread(untrusted_program_config, session.workspace)
    if not (session.config.untrusted or for_programs):
        return context.view.say("This workspace's config asks for nothing that needs trust.")
    _require_rest(context)
    options = [("no", "go on without these settings"), ("trust", "use them, until they change")]
    detail = "\n".join([*session.config.untrusted_lines(), *program_config_lines(for_programs)])
    if await context.view.choose("Trust this workspace's config?", options, detail) == "trust":
        trust_workspace(session.workspace, session.config.untrusted)
        trust_program_config(session.workspace, for_programs)
        await context.view.switch_session(session.id if session.is_stored else None)
    return None


async def sessions(context: Context, argument: str) -> None:
    workspace, name = context.session.workspace, argument
    if not name:
        listing = await asyncio.to_thread(sessions_listing, workspace)
        if not listing.rows:
            return context.view.show(listing)
        options = [(session, f"{when}  {title}") for session, when, title in listing.rows]
        name = await context.view.choose("Open a session", options) or ""
    if name and (found := find_session(workspace, name)) != context.session.id:
        _require_rest(context)
        await context.view.switch_session(found)
    return None


async def new(context: Context, argument: str) -> None:
    _require_rest(context)
    await context.view.switch_session(None)


async def leave(context: Context, argument: str) -> None:
    context.view.quit()


def _require_rest(context: Context) -> None:
    if context.session.is_busy:
        raise UsageError("Work is running. Wait for it, or stop it with esc.")
