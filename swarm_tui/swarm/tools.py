"""The board tools. They are flat, because small models fail at one tool with an action field.

What the model reads of them depends on the swarm, and is in `manual.py`.
"""

from functools import partial

from swarm_tui import events as ev
from swarm_tui.errors import Refusal
from swarm_tui.records import Finding, PostKind, Severity, SwarmPlan
from swarm_tui.swarm import manual
from swarm_tui.swarm.acts import Acts
from swarm_tui.swarm.findings import check_finding, merged
from swarm_tui.swarm.handout import about_key, news, posts_of_round, standing
from swarm_tui.swarm.key_work import KeyWork
from swarm_tui.swarm.state import SwarmState
from swarm_tui.text import some_of, storable_name
from swarm_tui.tools.describing import described
from swarm_tui.tools.protocol import Arguments, Tool, ToolContext, ToolOutput, tool


class BoardPost(Arguments):
    kind: PostKind
    text: str
    to: str | None = None
    re: str | None = None
    key: str | None = None


class BoardRead(Arguments):
    round: int | None = None


class BoardTake(Arguments):
    key: str | None = None


class BoardRelease(Arguments):
    key: str


class BoardVote(Arguments):
    answer: str
    reason: str = ""


class BoardFinding(Arguments):
    severity: Severity
    path: str
    text: str
    line: int | None = None
    key: str | None = None


class Check(Arguments):
    key: str | None = None


def board_tools(acts: Acts, keys: KeyWork) -> list[Tool]:
    state, plan = acts.state, acts.state.plan

    member_of = partial(_member_of, state)

    async def post(arguments: BoardPost, context: ToolContext) -> ToolOutput:
        draft = acts.draft(
            member_of(context),
            arguments.kind,
            arguments.text,
            to=arguments.to,
            re=arguments.re,
            key=arguments.key,
        )
        if plan.has_claims and draft.kind in ("result", "failed"):
            return await keys.report(draft)
        made, remark = acts.add(draft), ""
        if made.vote is not None:
            remark = _counted(made.vote)
        elif plan.has_vote and (made.kind == "result" or "vote:" in made.text.lower()):
            remark = "It does not count as a vote. Use board_vote."
        elif plan.has_claims and made.kind == "claim" and not plan.deal:
            remark = "That only announces it. board_take is what holds a key."
        return ToolOutput(f"Posted {made.id}. {remark}".strip())

    async def read(arguments: BoardRead, context: ToolContext) -> ToolOutput:
        """Return the posts that are new to you, and how any keys or votes stand. It does not wait.
        Tells and asks reach you without it.
        """
        member = member_of(context)
        if arguments.round:
            return ToolOutput(posts_of_round(state, member, arguments.round))
        nothing = (
            "The first round is sealed. Vote by yourself." if state.is_sealed else "Nothing new."
        )
        text = f"{news(state, member) or nothing}\n{standing(state, member)}".strip()
        acts.mark_seen(member)
        return ToolOutput(text)

    async def take(arguments: BoardTake, context: ToolContext) -> ToolOutput:
        key = acts.take(member_of(context), arguments.key)
        return ToolOutput(f"Granted: you hold {key}{about_key(state.plan, key)}")

    async def release(arguments: BoardRelease, context: ToolContext) -> ToolOutput:
        """Give back a key that you hold, for another member to take. That is not a failure. Any
        changes that you made for it are set aside.
        """
        return ToolOutput(await keys.release(member_of(context), arguments.key))

    async def vote(arguments: BoardVote, context: ToolContext) -> ToolOutput:
        """Cast your one vote of this round. It is posted on the board, and ends your turn."""
        made = acts.vote(member_of(context), arguments.answer, arguments.reason)
        return ToolOutput(f"Posted {made.id}. {_counted(made.vote)}")

    on_board = partial(tool, uses_files=False)
    tools = [
        manual.described_post(on_board("board_post", post), plan),
        manual.described_read(on_board("board_read", read), plan),
    ]
    if plan.has_claims and not plan.deal:
        tools += [
            manual.described_take(on_board("board_take", take), plan),
            described(on_board("board_release", release), arguments={"key": "The key."}),
        ]
    if plan.has_vote:
        tools.append(manual.described_vote(on_board("board_vote", vote), plan))
    if plan.findings:
        tools.append(finding_tool(acts))
    return tools


def finding_tool(acts: Acts) -> Tool:
    state = acts.state

    async def finding(arguments: BoardFinding, context: ToolContext) -> ToolOutput:
        """Record one problem for the user's report. Returns its id. One that repeats another
        member's is merged with it.
        """
        member = _member_of(state, context)
        place = context.root.resolve(arguments.path)
        if not place.exists():
            raise Refusal(
                f"There is no {arguments.path}. Give the path of a file or folder in the workspace, "
                "and the line number apart, in `line`."
            )
        path = storable_name(context.root.relative(place))
        new = Finding(
            id=f"f{len(state.findings) + 1}",
            severity=arguments.severity,
            path=path,
            line=arguments.line or None,
            text=arguments.text.strip(),
            key=_key_of_finding(state, member, arguments.key, path),
            members=(member,),
        )
        check_finding(new, len(state.findings))
        stored = merged(new, state.findings.values())
        if stored != state.findings.get(stored.id):
            acts.log.emit(ev.FindingPosted(stored))
        if stored.id != new.id:
            return ToolOutput(f"That repeats {stored.id}, and is merged with it: {stored.text}")
        return ToolOutput(f"Recorded as {new.id}.", made_progress=True)

    return manual.described_finding(tool("board_finding", finding), state.plan)


def check_tool(keys: KeyWork, plan: SwarmPlan) -> Tool:
    async def check(arguments: Check, context: ToolContext) -> ToolOutput:
        return await keys.try_out(context.agent, arguments.key)

    return manual.described_check(tool("check", check, uses_files=False), plan)


def _member_of(state: SwarmState, context: ToolContext) -> str:
    if state.ended or context.agent in state.out:
        raise Refusal("The swarm is over for you. Answer in words.")
    return context.agent


def _key_of_finding(state: SwarmState, member: str, given: str | None, path: str) -> str | None:
    held = state.claims.held_by(member)
    if len(held) <= 1:
        return held[0] if held else None
    if given:
        return state.claims.listed(given)
    if path in held:
        return path
    raise Refusal(f"Say which key this finding is for, in `key`. You hold {some_of(held)}.")


def _counted(vote: str | None) -> str:
    return f'Your vote was read as "{vote}". That is all for this round.'
