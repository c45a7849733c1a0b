"""The arguments of `swarm_run`, and the plan that the user is shown for them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import fields
from textwrap import indent
from typing import Literal

import msgspec

from swarm_tui.errors import Refusal
from swarm_tui.records import Pick, PlannedKey
from swarm_tui.swarm.options import DEFAULT_MEMBERS, MAX_MEMBERS, SwarmOptions, items_of
from swarm_tui.swarm.planning import Draft
from swarm_tui.text import counted, one_line, some_of
from swarm_tui.tools.protocol import Arguments

MAX_PLAIN_KEYS_SHOWN = 100
MAX_PROSE_SHOWN = 2000
Names = list[str] | str | None
_KEYS_SCHEMA: dict[str, object] = {
    "type": "array",
    "description": "The parts of the work. Each is given to one member.",
    "items": {
        "type": "object",
        "properties": {
            "key": {"type": "string", "description": "A path or a short name."},
            "brief": {"type": "string", "description": "What to do for this key."},
            "check": {"type": "string", "description": "Replaces the swarm's check for this key."},
            "after": {
                "type": "array",
                "items": {"type": "string"},
                "description": "Keys that must be done first. This one then starts from their work.",
            },
        },
        "required": ["key"],
    },
}
MEANINGS: dict[str, str | dict[str, object]] = {
    "goal": "All that members are told of the job, so make it complete. With fix, an optional note.",
    "keys": _KEYS_SCHEMA,
    "claim": "More keys: one for each file that a glob (src/**/*.py) matches, or each line of @FILE.",
    "fix": "Run the project's tests, and have workers mend each that fails, without changing the "
    "tests. It needs no other argument.",
    "tests": "The test command for fix, if the usual one is wrong. Its failing tests are the keys, "
    "so give no others.",
    "model": "The members' models, as provider:name. The default is yours.",
    "members": f"How many. The default is {DEFAULT_MEMBERS}, and the most {MAX_MEMBERS}.",
    "concurrency": f"How many run at once. The default is {SwarmOptions.concurrency}.",
    "deal": "Hand the keys out, which is the default. With false, members pick their own.",
    "check": "A shell command that must exit 0 for a key to be done. {key} stands for the key, and "
    "is quoted for you. With no keys, the goal is the one key.",
    "gate": "A shell command that passes now and must keep passing as work lands. If it fails now, "
    "the swarm does not start. It needs members that write.",
    "protect": "Globs of files that may not change, such as the tests that a check runs.",
    "tries": f"The attempts that a key gets before it fails. The default is {SwarmOptions.tries}.",
    "escalate": "A model for each key's last try.",
    "branch": "A new git branch to put the work on. The user's checkout stays as it is.",
    "best_of": "Rival attempts at each key, of which one is kept. Not with escalate or until.",
    "pick": "Which rival is kept: the smallest diff (the default with a check), the first to pass, "
    "or a judge's choice (the default without).",
    "findings": "For a review: members record each problem with its severity, file and line.",
    "verify": "Like findings, and a fresh member then confirms or refutes each one.",
    "from": "Make the findings of an earlier report the keys. Give its step number, or 2:high for "
    "those of step 2 that are at least that severe.",
    "until": "Makes it a vote on the goal, which ends when all agree or more than half do. Any keys "
    "are then opening positions, dealt round the members.",
    "choices": "With until, the answers that may be voted for. Without, any answer may be.",
    "rounds": "The most turns that a member gets in a vote or a discussion. The default is "
    f"{SwarmOptions.rounds}. One turn covers any number of keys.",
}
"""What the model is told of each argument. That of `agent` depends on the roster."""


class Key(Arguments):
    key: str
    brief: str | None = None
    check: str | None = None
    after: Names = None


class SwarmRequest(Arguments):
    """A field that is left out has the default of `SwarmOptions`."""

    goal: str = ""
    keys: list[str | Key] | str | None = None
    claim: Names = None
    fix: bool = False
    tests: str | None = None
    agent: Names = None
    model: Names = None
    members: int | None = None
    concurrency: int | None = None
    deal: bool | None = None
    check: str | None = None
    gate: str | None = None
    protect: Names = None
    tries: int | None = None
    escalate: str | None = None
    branch: str | None = None
    best_of: int | None = None
    pick: Pick | None = None
    findings: bool = False
    verify: bool = False
    source: str | int | None = msgspec.field(default=None, name="from")
    until: Literal["agree", "majority"] | None = None
    choices: Names = None
    rounds: int | None = None


def options_for(request: SwarmRequest) -> SwarmOptions:
    given = msgspec.structs.asdict(request)
    keys = _planned_keys(request.keys or [])
    given |= {"keys": keys, "is_fix": request.fix, "source": str(request.source or "")}
    if request.deal is None:
        given["deal"] = bool(keys or request.claim or request.source) and not request.until
    # Some models fill in every argument, with an empty value for those that they do not mean.
    names = [field.name for field in fields(SwarmOptions) if field.name != "goal"]
    meant = {name: given[name] for name in names if given.get(name) not in (None, "", [])}
    return SwarmOptions(request.goal, **meant)


def _planned_keys(given: list[str | Key] | str) -> list[PlannedKey]:
    keys = _keys_in(given) if isinstance(given, str) else given
    return [
        PlannedKey(key)
        if isinstance(key, str)
        else PlannedKey(
            key.key, key.brief or "", key.check or None, tuple(items_of(key.after or []))
        )
        for key in keys
    ]


def _keys_in(text: str) -> list[str | Key]:
    """Reads keys that came as one string: JSON, or names with commas between them."""
    if not text.lstrip().startswith("["):
        return [*items_of(text)]
    try:
        return msgspec.json.decode(text, type=list[str | Key])
    except msgspec.DecodeError as error:
        raise Refusal(f"keys must be a list of {{key, brief, check, after}}: {error}.") from None


def plan_title(draft: Draft) -> str:
    """What follows "orchestrator wants to"."""
    keys = f" on {counted(len(draft.keys), 'key')}" if draft.keys else ""
    return f"run a swarm of {counted(len(draft.seats), 'member')}{keys}"


def plan_text(draft: Draft, branch: str | None, sandbox_problem: str | None) -> str:
    """The commands come first and are never cut, since approving the plan lets them run."""
    goal = f"Goal: {one_line(draft.options.goal, MAX_PROSE_SHOWN)}"
    sections = [
        list(_commands(draft, sandbox_problem)),
        [*_members(draft, branch), *_rules(draft)],
        [goal, *_keys(draft)],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _commands(draft: Draft, sandbox_problem: str | None) -> Iterator[str]:
    if not draft.commands:
        return
    where = f"UNSANDBOXED ({sandbox_problem})" if sandbox_problem else "in the sandbox"
    yield f"These commands will run {where}:"
    terms = draft.terms
    uses = [("check", terms.check), ("gate", terms.gate), ("tests", terms.tests)]
    uses += [(f"check of {one_line(key)}", own.check) for key, own in draft.details.items()]
    for use, command in uses:
        if command:
            # The deeper indent keeps a command's later lines from passing for the plan's own.
            yield f"  {use}: {indent(command, '      ').lstrip()}"


def _members(draft: Draft, branch: str | None) -> Iterator[str]:
    seats = Counter((kind.name, model) for kind, model in draft.seats)
    yield "Members: " + ", ".join(
        f"{counted(count, name)} on {model}" for (name, model), count in seats.items()
    )
    if draft.has_writers:
        yield "They may edit and run sandboxed commands in their own copies without asking."
        where = f"the branch {branch}" if branch else "the trunk"
        yield f"Their work goes to {where}, and not to your files until applied."


def _rules(draft: Draft) -> Iterator[str]:
    options, terms = draft.options, draft.terms
    if terms.protect:
        yield f"Protected: {one_line(', '.join(terms.protect), MAX_PROSE_SHOWN)}"
    if options.best_of > 1:
        yield f"Each key gets {options.best_of} attempts at once, and the best is kept."
    if draft.commands:
        last = f", the last on {terms.escalate}" if terms.escalate else ""
        yield f"Tries: {terms.tries}{last}"
    if draft.until:
        yield f"They vote until: {draft.until}, for at most {counted(draft.rounds, 'round')}"
    if options.verify:
        yield "A fresh member verifies each finding."


def _keys(draft: Draft) -> Iterator[str]:
    if draft.terms.tests:
        yield "The failing tests are the keys."
    if not draft.keys:
        return
    yield "Keys:"
    plain = []
    for key in draft.keys:
        own = draft.details.get(key)
        if own and (own.brief or own.after):
            order = f" (after {', '.join(map(one_line, own.after))})" if own.after else ""
            brief = f": {one_line(own.brief, MAX_PROSE_SHOWN)}" if own.brief else ""
            yield f"  {one_line(key)}{order}{brief}"
        else:
            plain.append(one_line(key))
    if plain:
        yield f"  {some_of(plain, MAX_PLAIN_KEYS_SHOWN)}"
