"""Commands for members' changes."""

import re
import shlex

from swarm_tui.commands.context import Context
from swarm_tui.errors import UsageError
from swarm_tui.work.review import EditsConflict, OtherBranch
from swarm_tui.work.selection import Selection


async def diff(context: Context, argument: str) -> None:
    changes = context.session.changes
    selection = await changes.select(_names(context, argument))
    commits = await changes.show(selection)
    context.view.show_changes(selection, commits, changes.note_on_set_aside())


async def apply(context: Context, argument: str) -> None:
    changes, view = context.session.changes, context.view
    selection = await _selection(context, argument)
    try:
        try:
            await changes.apply(selection)
        except OtherBranch as problem:
            options = [("wait", "leave my files alone"), ("apply", "apply them on this branch")]
            if await view.choose("Apply on another branch?", options, str(problem)) != "apply":
                return
            await changes.apply(selection, on_any_branch=True)
    except EditsConflict as conflict:
        try:
            is_sent_back = await changes.send_back_conflicts()
        except UsageError as obstacle:
            raise UsageError(f"{conflict} {obstacle}") from None
        if not is_sent_back:
            raise
        view.say(f"{conflict} Once that has landed again, see /diff and /apply.")
    view.close_changes()


async def undo(context: Context, argument: str) -> None:
    await context.session.changes.undo()
    context.view.close_changes()


async def discard(context: Context, argument: str) -> None:
    changes = context.session.changes
    is_all = argument.lower() == "all" or not (
        argument or context.view.shown_changes or context.view.opened_member
    )
    selection = await changes.select_everything() if is_all else await _selection(context, argument)
    if not argument:
        options = [("keep", "leave them where they are"), ("discard", "this cannot be undone")]
        if (
            await context.view.choose(f"Discard the changes of {selection.authors}?", options)
            != "discard"
        ):
            return
    await changes.discard(selection)
    context.view.close_changes()


async def branch(context: Context, name: str) -> None:
    if not name:
        raise UsageError("Name the new branch: /branch NAME")
    await context.session.changes.branch(name)
    context.view.close_changes()


async def _selection(context: Context, argument: str) -> Selection:
    """With a diff open, what is meant is what it shows, whatever has landed since."""
    shown = context.view.shown_changes
    if shown and not argument:
        return shown
    pieces = tuple(piece for piece in shown.pieces if piece.attempt.id == argument) if shown else ()
    return (
        Selection(pieces)
        if pieces
        else await context.session.changes.select(_names(context, argument))
    )


def _names(context: Context, argument: str) -> list[str]:
    """With no argument, the member whose session is open. No names means the trunk."""
    if not argument:
        return list(filter(None, [context.view.opened_member]))
    if argument.lower() in ("all", "trunk"):
        return []
    work = context.session.state.work
    is_one_name = any(
        argument == attempt.key or argument in attempt.paths for attempt in work.attempts.values()
    )
    if is_one_name:
        return [argument]
    try:
        words = shlex.split(re.sub(r",\s+", " ", argument))
    except ValueError as error:
        raise UsageError(f"Cannot read {argument}: {error}.") from None
    return words
