"""What a swarm came to: the answer first, then how it got there."""

from collections.abc import Iterator

from swarm_tui.markdown import literal, quoted
from swarm_tui.records import USER, Post, Result
from swarm_tui.swarm.finding_report import findings_report, quiet_keys, quiet_line
from swarm_tui.swarm.findings import ranked
from swarm_tui.swarm.key_report import failure_reasons, keys_report, open_keys
from swarm_tui.swarm.state import SwarmState
from swarm_tui.swarm.vote_report import vote_report
from swarm_tui.text import counted, short_duration, some_of
from swarm_tui.work.state import WorkState

_WHY = {
    "coverage": "every key is done",
    "tries": "a key is out of tries",
    "members": "too many dropped out",
}


def exit_status(state: SwarmState) -> int:
    stopped_by = state.ended.stopped_by if state.ended else "user"
    endings = {turn.ending for turn in state.last_turn.values()}
    if stopped_by in ("coverage", "agreement", "majority"):
        return 0
    if stopped_by in ("user", "error", "budget", "tries"):
        return {"user": 130, "error": 1, "budget": 3, "tries": 3}[stopped_by]
    if stopped_by == "finished" and state.plan.until:
        return 0
    if "capped" in endings:
        return 3
    if (
        stopped_by == "members"
        or endings == {"failed"}
        or (stopped_by == "finished" and "failed" in endings)
    ):
        return 1
    return 3 if state.plan.has_claims or state.plan.until else 0


def swarm_result(state: SwarmState, work: WorkState, session: str, now: float) -> Result:
    status, ended = exit_status(state), state.ended
    stopped_by = ended.stopped_by if ended else "user"
    problems = [turn.text for turn in state.last_turn.values() if turn.ending != "done"]
    error = ended.error if ended else None
    return Result(
        session=session,
        stopped_by=stopped_by,
        ok=status == 0,
        output=report(state, work, now),
        rounds=state.round,
        turns=state.turns,
        answer=state.answer if stopped_by in ("agreement", "majority") else None,
        votes=dict(state.votes.latest),
        done=dict(state.claims.done),
        failed=failure_reasons(state, work),
        flaky=list(work.flaky),
        open=open_keys(state),
        findings=ranked(state.findings.values()),
        posts=list(state.board.posts),
        usage=state.usage,
        exit_status=status,
        error=error or (problems[0] if status == 1 and problems else None),
    )


def report(state: SwarmState, work: WorkState, now: float) -> str:
    if state.plan.has_claims:
        body = _keys(state, work)
    else:
        body = vote_report(state) if state.plan.has_vote else _answers(state)
    lead = findings_report(state) if state.plan.findings else ()
    ending = [*_absences(state), *_set_aside(state, work), _account(state, now)]
    return "\n\n".join([*lead, *body, *ending])


def result_section(post: Post) -> str:
    heading = " · ".join(filter(None, [", ".join(map(literal, post.finishes)), post.sender]))
    return f"{heading}\n{quoted(post.text)}"


def _keys(state: SwarmState, work: WorkState) -> Iterator[str]:
    quiet = quiet_keys(state, work) if state.plan.findings else []
    yield from keys_report(state, work, quiet=set(quiet))
    if quiet:
        yield quiet_line(quiet)


def _set_aside(state: SwarmState, work: WorkState) -> Iterator[str]:
    own = (attempt for attempt in work.outstanding() if attempt.item.about.swarm == state.name)
    aside = [
        f"{literal(attempt.id)} ({attempt.member}, {counted(len(attempt.paths), 'file')})"
        for attempt in own
        if attempt.id not in work.trunk
    ]
    if aside:
        yield f"**Set aside,** and applied only by name: {some_of(aside, 12)}"


def _answers(state: SwarmState) -> Iterator[str]:
    results = [post for post in state.board.posts if post.kind == "result" and post.sender != USER]
    for post in results:
        yield result_section(post)
    posters = {post.sender for post in results}
    for member in state.plan.members:
        if member not in posters and (said := state.answers.get(member)):
            yield f"{member}\n" + quoted("\n\n".join(said))


def _absences(state: SwarmState) -> Iterator[str]:
    """Also the answers of members without a board, which no post holds."""
    by_cause: dict[str, list[str]] = {}
    for member in state.plan.members:
        turn = state.last_turn.get(member)
        if turn and turn.ending != "done":
            cause = f"{state.out.get(member, 'failed')}:\n{quoted(turn.text)}"
            by_cause.setdefault(cause, []).append(member)
        elif member in state.out:
            by_cause.setdefault(f"{state.out[member]}.", []).append(member)
        elif (
            turn
            and member not in state.plan.on_board
            and (state.claims.keys or state.plan.has_vote)
        ):
            yield f"{member}\n{quoted(turn.text)}"
    for cause, members in by_cause.items():
        yield f"{some_of(members)} {cause}"


def _account(state: SwarmState, now: float) -> str:
    stopped_by = state.ended.stopped_by if state.ended else "user"
    why = _WHY.get(stopped_by)
    if stopped_by == "coverage" and not state.claims.keys:
        why = None
    if exit_status(state) == 3 and stopped_by in ("rounds", "finished"):
        why = "a cap, with the job not done"
    if exit_status(state) == 1 and stopped_by in ("rounds", "finished"):
        why = "members failed"
    figures = [
        counted(state.round, "round"),
        counted(state.turns, "turn"),
        short_duration(state.seconds(now)),
        f"{state.usage.tokens_text} tokens",
        *([state.usage.cost_text] if state.usage.cost_usd is not None else []),
    ]
    ending = "finished" if stopped_by == "finished" else f"stopped by {stopped_by}"
    return " · ".join([*figures, f"{ending}: {why}" if why else ending])
