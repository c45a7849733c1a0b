"""Commands for members' changes."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace

from swarm_tui.commands.context import Context, ShownFile
from swarm_tui.errors import UsageError, did_you_mean
from swarm_tui.text import one_line, revealed
from swarm_tui.work.review import EditsConflict, OtherBranch
from swarm_tui.work.selection import Selection

MAX_QUOTED_CODE = 500
_LINE_AND_TEXT = r":(-?\d{1,9})(?:\s+(.*))?"


async def diff(context: Context, argument: str) -> None:
    changes = context.session.changes
    selection = await changes.select(_names(context, argument))
    commits = await changes.show(selection)
    await context.view.show_changes(commits, changes.note_on_set_aside())


async def apply(context: Context, argument: str) -> None:
    changes, view = context.session.changes, context.view
    selection = await _selection(context, argument)
    try:
        try:
            report = await changes.apply(selection)
        except OtherBranch as problem:
            options = [("wait", "leave my files alone"), ("apply", "apply them on this branch")]
            if await view.choose("Apply on another branch?", options, str(problem)) != "apply":
                return
            report = await changes.apply(selection, on_any_branch=True)
    except EditsConflict as conflict:
        try:
            is_sent_back = await changes.send_back_conflicts()
        except UsageError as obstacle:
            raise UsageError(f"{conflict} {obstacle}") from None
        if not is_sent_back:
            raise
        view.say(f"{conflict} Once that has landed again, see /diff and /apply.")
    else:
        view.drop_applied(selection)
        view.note_in_review(report)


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


async def files(context: Context, argument: str) -> None:
    view = context.view
    if not view.shown_files:
        await diff(context, "")
    shown = view.shown_files
    if not argument:
        options = [(file.reference, file.summary) for file in shown]
        argument = await view.choose("Go to a file", options) or ""
        if not argument:
            return
    named = _files_named(shown, argument)
    if not named:
        hint = did_you_mean(argument, [file.name for file in shown])
        raise UsageError(f"{argument} is not in this diff.{hint or ' /files lists what is.'}")
    view.go_to_file(named[0])


async def comment(context: Context, argument: str) -> None:
    view = context.view
    if not view.shown_files:
        raise UsageError("No diff is open. Open one with /diff, and comment on a line of it.")
    named, number, text = _read_comment(view.shown_files, argument)
    showing = {file.reference: file for file in named if file.code_at(number) is not None}
    if not showing:
        raise UsageError(
            f"The diff shows no line {number} of {named[0].name}. Use the number on the right, "
            "or for a removed line the one on the left after a minus."
        )
    chosen: str | None = next(iter(showing))
    if len(showing) > 1:
        options = [
            (name, f"{file.piece.attempt.member}: {file.code_at(number)}")
            for name, file in showing.items()
        ]
        chosen = await view.choose(f"Several commits show line {number}. Which one?", options)
    if chosen is None:
        raise UsageError("The comment was not sent.")
    file = showing[chosen]
    attempt = file.piece.attempt
    context.session.comment(attempt.id, _letter(file, number, text))
    view.note_in_review(f"Sent to {attempt.member}: {file.name}:{number} {one_line(text)}")


async def attempts(context: Context, argument: str) -> None:
    changes = context.session.changes
    commits = await changes.show(changes.rivals(argument))
    await context.view.show_attempts(commits, argument.lower())


async def pick(context: Context, name: str) -> None:
    changes, view = context.session.changes, context.view
    if not name:
        in_view = view.shown_files[0].piece.attempt.id if view.shown_files else ""
        others = [p.attempt for p in changes.rivals(in_view).pieces if not p.is_on_trunk]
        options = [(a.id, f"{a.member} · {a.model} · {a.verdict or 'at work'}") for a in others]
        name = await view.choose("Put which attempt on the trunk?", options) or ""
        if not name:
            return
    changes.pick(name)
    view.say(f"Checking {name}. It goes on the trunk if it passes.")


def _spellings(file: ShownFile) -> list[str]:
    names = [file.name, f'"{file.name}"', shlex.quote(file.name)]
    return [*names, *(f"{file.piece.attempt.id}:{name}" for name in names)]


def _files_named(shown: Sequence[ShownFile], name: str) -> list[ShownFile]:
    exact = [file for file in shown if file.reference == name]
    return exact or [file for file in shown if name in _spellings(file)]


def _read_comment(shown: Sequence[ShownFile], argument: str) -> tuple[list[ShownFile], int, str]:
    """A name may hold spaces and colons, so the longest one that is in the diff is taken."""
    starts = (name for file in shown for name in _spellings(file) if argument.startswith(name))
    for name in sorted(starts, key=len, reverse=True):
        if match := re.fullmatch(_LINE_AND_TEXT, argument[len(name) :], re.DOTALL):
            if not match[2]:
                raise UsageError("Write the comment after the line's number.")
            return _files_named(shown, name), int(match[1]), match[2]
    raise UsageError("Write /comment PATH:LINE TEXT, with a path as this diff shows it.")


def _letter(file: ShownFile, number: int, text: str) -> str:
    code = revealed((file.code_at(number) or "").removesuffix("\r"))
    if len(code) > MAX_QUOTED_CODE:
        code = code[:MAX_QUOTED_CODE] + "…"
    line = f"line {number}" if number > 0 else f"line {-number} of the old file, which you removed"
    return f"A comment on your change to {file.name}, {line}:\n\n    {code}\n\n{text}"


async def _selection(context: Context, argument: str) -> Selection:
    """With a diff open, what is meant is what it shows, whatever has landed since."""
    view, changes = context.view, context.session.changes
    shown = view.shown_changes
    if shown is None or argument.lower() in ("all", "trunk"):
        return await changes.select(_names(context, argument))
    if not argument:
        return shown
    if pieces := tuple(piece for piece in shown.pieces if piece.attempt.id == argument):
        return Selection(pieces)
    if named := _files_named(view.shown_files, argument):
        return Selection(tuple(file.piece for file in named))
    newest = await changes.select(_names(context, argument))
    wanted = {piece.attempt.id: set(piece.paths) for piece in newest.pieces}
    # A rename is shown as one change, so either of its names takes both.
    for file in view.shown_files:
        paths = wanted.get(file.piece.attempt.id, set())
        if paths.intersection(file.piece.paths):
            paths.update(file.piece.paths)
    seen = []
    for piece in shown.pieces:
        own = tuple(path for path in piece.paths if path in wanted.get(piece.attempt.id, ()))
        if own:
            seen.append(replace(piece, paths=own))
    return Selection(tuple(seen)) if seen else newest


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
