"""How a run with nobody there came out, and what is left for the user to do."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from time import time

from msgspec.structs import replace

from swarm_tui.records import Result, StoppedBy
from swarm_tui.session.session import Session
from swarm_tui.session.swarms import swarm_of_run
from swarm_tui.swarm.report import swarm_result
from swarm_tui.text import counted, some_of

_CHAT_ENDINGS: dict[str | None, tuple[StoppedBy, int]] = {
    "done": ("finished", 0),
    "failed": ("error", 1),
    "capped": ("rounds", 3),
    "budget": ("budget", 3),
    "stopped": ("user", 130),
    None: ("user", 130),
}


def result_of(session: Session, *, is_cut_off: bool) -> Result:
    state = session.state
    if state.swarm and state.run and state.run.kind == "swarm":
        return swarm_result(state.swarm, state.work, session.id, time())
    agent = state.orchestrator
    ending, problem = agent.ending, agent.problem
    output = "\n\n".join(dict.fromkeys(session.answers)) or agent.last_text
    if state.run and state.run.kind == "step":
        ending, output = "done", state.steps[-1].text if state.steps else ""
    if state.halted and state.halted.by == "budget":
        ending, problem = "budget", state.spending.why_stopped
    elif state.halted and state.halted.error:
        ending, problem = "failed", state.halted.error
    elif is_cut_off or state.halted:
        ending = "stopped"
    stopped_by, status = _CHAT_ENDINGS[ending]
    if ending != "done":
        output = "" if ending == "failed" else f"{agent.last_text}\n\n{problem}".strip()
    result = Result(
        session=session.id,
        stopped_by=stopped_by,
        ok=status == 0,
        output=output,
        turns=state.run_turns,
        usage=state.spending.run,
        exit_status=status,
        error=problem if ending == "failed" else None,
    )
    swarm = swarm_of_run(state)
    if swarm is None:
        return result
    return _with_swarm(result, swarm_result(swarm, state.work, session.id, time()))


def _with_swarm(chat: Result, swarm: Result) -> Result:
    """The orchestrator's answer with its swarm's outcome. If the chat ended badly, that counts."""
    merged = replace(swarm, output=chat.output, turns=chat.turns, usage=chat.usage)
    if chat.ok:
        return merged
    return replace(
        merged, ok=False, stopped_by=chat.stopped_by, exit_status=chat.exit_status, error=chat.error
    )


def with_work(result: Result, session: Session, unapplied: Mapping[str, Path]) -> Result:
    """An attempt of a swarm's that had no key and left no change is only bookkeeping."""
    work, swarm = session.state.work, session.state.swarm
    attempts = [
        attempt.report(work.public_id)
        for attempt in work.attempts.values()
        if attempt.item.about.swarm in (None, swarm.name if swarm else None)
        and (
            attempt.key
            or not attempt.item.about.swarm
            or attempt.evidence
            or attempt.unapplied
            or attempt.applied
        )
    ]
    folders = {member: str(folder) for member, folder in unapplied.items()}
    result = replace(result, attempts=attempts, unapplied=folders)
    written = work.branches.get(work.wanted_branch or "")
    if written and written.error:
        return replace(result, ok=False, exit_status=1, error=result.error or written.error)
    return replace(result, branch=written.name) if written else result


def closing_notes(session: Session, result: Result) -> Iterator[str]:
    state, name = session.state, session.id
    by_member: dict[str, dict[str, None]] = {}
    for attempt in state.work.unapplied_on_trunk():
        by_member.setdefault(attempt.member, {}).update(dict.fromkeys(attempt.unapplied))
    for member, paths in by_member.items():
        yield f"{member} changed {some_of(paths)}"
    if aside := session.changes.note_on_set_aside():
        yield f"{aside} For example: swarm-tui diff {name} --attempt NAME"
    if result.branch:
        yield f"The trunk is on the branch {result.branch}. Your files are as you left them."
    elif state.work.wanted_branch and not result.error:
        yield f"No member wrote anything, so there is no branch {state.work.wanted_branch}."
    elif by_member:
        yield f"These changes are not applied. To apply them: swarm-tui apply {name}"
    if jobs := state.teams.jobs:
        yield f"{counted(len(jobs), 'schedule')} will run while this is open: swarm-tui --resume {name}"
    if result.stopped_by == "user":
        yield f"To go on: swarm-tui resume {name}"
    elif result.stopped_by == "budget":
        yield f"To go on, raise --budget-usd or --budget-tokens on: swarm-tui resume {name}"
