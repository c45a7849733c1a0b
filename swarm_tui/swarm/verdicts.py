"""What attempts and their verdicts do to a swarm's keys."""

from swarm_tui import events as ev
from swarm_tui.agents.state import Agents
from swarm_tui.swarm.state import SwarmState
from swarm_tui.work.items import Attempt
from swarm_tui.work.state import WorkState


def apply_to_keys(state: SwarmState, event: ev.Event, work: WorkState, agents: Agents) -> None:
    """The event is folded into `work` already."""
    match event:
        case ev.AttemptSubmitted() | ev.AttemptEntered() | ev.AttemptEnded():
            attempt = work.attempts[event.attempt]
            if attempt.item.about.swarm == state.name:
                _apply_attempt(state, event, attempt, agents)
                for key in _mended_by(event):
                    _finish_by_the_way(state, key, attempt, work, agents, event.at)
        case ev.KeysRechecked():
            for key, failure in event.broken.items():
                item, member = work.items[state.item_id(key)], state.claims.done[key]
                item.reopen(failure)
                state.finished[member] -= 1
                state.claims.miss([member], key, tries_left=item.tries_left)
        case ev.RaceLost(key=key) if event.goes_back:
            attempt = work.attempts[event.goes_back]
            state.claims.keep_for(attempt.member, key, state.plan.on_board)
            state.sent_back[attempt.member, key] = attempt
        case ev.RaceLost(key=key):
            left = work.items[state.item_id(key)].tries_left
            state.claims.miss(list(state.claims.entrants[key]), key, tries_left=left)
        case ev.TestsFlaked() if state.tests and not state.ended:
            for key in event.tests:
                if state.claims.has(key) and key not in state.claims.done:
                    _interrupt_holders(state, key, agents, event.at)
                    state.claims.remove(key)


def _apply_attempt(state: SwarmState, event: ev.Event, attempt: Attempt, agents: Agents) -> None:
    key, member, claims = attempt.key, attempt.member, state.claims
    if isinstance(event, ev.AttemptEnded):
        was_judged = attempt.evidence or (attempt.is_submitted and attempt.paths)
        if was_judged or event.verdict in ("gave-up", "check-failed"):
            state.history.append(event)
    if key is None:
        return
    if isinstance(event, ev.AttemptSubmitted):
        if claims.holds(member, key):
            claims.checking.add(key)
    elif isinstance(event, ev.AttemptEntered):
        state.contenders.setdefault(key, []).append(attempt)
        _leave(state, member, key)
    elif attempt.is_entered:
        state.contenders[key].remove(attempt)
        if not state.contenders[key]:
            del state.contenders[key]
        if attempt.verdict == "landed":
            _interrupt_holders(state, key, agents, event.at)
            _finish(state, key, attempt)
    else:
        _apply_verdict(state, key, attempt)


def _apply_verdict(state: SwarmState, key: str, attempt: Attempt) -> None:
    member, item, is_race = attempt.member, attempt.item, state.plan.best_of > 1
    assert attempt.verdict
    if attempt.is_submitted:
        state.unheard_verdicts.setdefault(member, []).append(attempt)
    if not state.claims.holds(member, key):
        return
    state.claims.checking.discard(key)
    stays = item.stays_with_author(attempt.verdict) and (
        attempt.verdict == "conflict" or not is_race
    )
    if attempt.verdict == "landed":
        state.keys_left_behind[member] += 1
        _finish(state, key, attempt)
    elif attempt.verdict == "stopped" or stays:
        state.carried[member, key] = attempt
    elif is_race or attempt.verdict == "outdone":
        _leave(state, member, key)
    else:
        state.keys_left_behind[member] += 1
        state.claims.miss([member], key, tries_left=item.tries_left)


def _leave(state: SwarmState, member: str, key: str) -> None:
    state.keys_left_behind[member] += 1
    state.carried.pop((member, key), None)
    state.claims.let_go(member, key)


def _finish(state: SwarmState, key: str, attempt: Attempt) -> None:
    result = state.submissions.get(attempt.id) or state.submissions[key]
    state.board.mark_finished(result, key)
    state.finish(attempt.member, key, result)


def _mended_by(event: ev.Event) -> list[str]:
    if isinstance(event, ev.AttemptEnded) and event.verdict in ("landed", "outdone"):
        return [test for evidence in event.evidence for test in evidence.mended]
    return []


def _finish_by_the_way(
    state: SwarmState, key: str, attempt: Attempt, work: WorkState, agents: Agents, at: float
) -> None:
    """Work on another key has made this one's test pass."""
    if not state.claims.has(key) or key in state.claims.done:
        return
    _interrupt_holders(state, key, agents, at)
    state.finish(attempt.member, key, state.submissions[attempt.id])
    if item := work.items.get(state.item_id(key)):
        item.is_done = True


def _interrupt_holders(state: SwarmState, key: str, agents: Agents, at: float) -> None:
    """One that waits for its verdict spends nothing, and will hear of it that way."""
    for member in state.claims.holders_of(key):
        state.keys_left_behind[member] += 1
        if member in state.in_turn and key not in state.claims.checking:
            state.in_turn.discard(member)
            state.played.add(member)
            state.ran_dry.add(member)
            state.interrupted[member] = key
            agents[member].set_status("waiting", at)
