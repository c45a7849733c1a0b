"""The moves that are legal for a member now, for a model that has to be guided."""

import os
from itertools import islice
from pathlib import Path

from swarm_tui.agents.state import AgentState
from swarm_tui.messages import AssistantMessage, ToolResult
from swarm_tui.models.protocol import Guide, Move, arguments_or_nothing
from swarm_tui.swarm.state import SwarmState
from swarm_tui.text import one_line
from swarm_tui.tools.numbering import without_numbers

KEYS_OFFERED = 8
POSTS_SHOWN = 6
FILE_CHARS = 2400
"""The start of a file is all that a small model on a CPU has time to read."""


def guide(state: SwarmState, agent: AgentState, workspace: Path) -> Guide:
    if state.plan.has_claims:
        return _guide_claims(state, agent, workspace)
    plan, goal = state.plan, state.plan.goal
    heard = [] if state.is_sealed else [p for p in state.board.posts if p.sender != agent.id]
    lines = [
        f"{post.sender} said: {one_line(post.text, 240)}"
        for post in heard[-POSTS_SHOWN:]
        if post.to in (None, agent.id)
    ]
    if state.is_sealed and (camp := plan.camps.get(agent.id)):
        lines.append(f"You argue for {camp}.")
    if plan.choices:
        lines.append(f"The choices are {', '.join(plan.choices)}.")
    situation = "\n".join([*lines, f"Question: {goal}"])
    if state.turn_posts.get(agent.id):
        return Guide(situation, ())
    if plan.has_vote:
        reason = {"reason": "Your answer is <answer>. Say why, in one sentence."}
        return Guide(situation, [Move("board_vote", choose={"answer": plan.choices}, write=reason)])
    text = {"text": "Answer in two or three sentences."}
    return Guide(situation, [Move("board_post", {"kind": "result"}, write=text)])


def _guide_claims(state: SwarmState, agent: AgentState, workspace: Path) -> Guide:
    goal, held = state.plan.goal, state.claims.held_by(agent.id)
    if not held:
        free = list(islice(state.claims.free, KEYS_OFFERED)) if state.offer_to(agent.id) else []
        moves = [Move("board_take", choose={"key": free})] if free and not state.plan.deal else []
        return Guide(f"Goal: {goal}\nPick the key that you will work on.", moves)
    key = held[0]
    content = _what_was_read(agent, key)
    if content is None and "read" in agent.definition.tools and os.path.isfile(workspace / key):  # noqa: PTH113
        return Guide(f"Goal: {goal}", [Move("read", {"path": key})])
    ask, material = f"Your part is {key}. Do it in two sentences.", ""
    if content:
        # Given no opening words, a small model repeats the goal.
        ask = f'Your file is {key}. Write your findings on it in two sentences, beginning "This file".'
        material = f"File {key}:\n```\n{without_numbers(content)[:FILE_CHARS]}\n```"
    move = Move(
        "board_post", {"kind": "result", "key": key}, write={"text": f"Goal: {goal}\n{ask}"}
    )
    return Guide(f"Topic: {key}", [move], material)


def _what_was_read(agent: AgentState, key: str) -> str | None:
    reads = {
        call.id
        for message in agent.messages
        if isinstance(message, AssistantMessage)
        for call in message.tool_calls
        if call.name == "read" and arguments_or_nothing(call).get("path") == key
    }
    results = (m.text for m in agent.messages if isinstance(m, ToolResult) and m.call_id in reads)
    return next(results, None)
