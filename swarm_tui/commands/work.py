"""Commands that start, stop and steer work."""

import re
from dataclasses import replace

from swarm_tui.commands.context import Context, first_word
from swarm_tui.commands.listings import Listing
from swarm_tui.commands.setup import ensure_model
from swarm_tui.commands.swarm_flags import parse_swarm_line
from swarm_tui.errors import UsageError
from swarm_tui.records import Step
from swarm_tui.swarm.options import SwarmOptions, items_of
from swarm_tui.workspace.approvals import Answer

_ANSWERS: dict[str, Answer] = {"": "once", "once": "once", "member": "member", "run": "run"}


async def swarm(context: Context, line: str) -> None:
    await _start_swarm(context, parse_swarm_line(line))


async def fix(context: Context, line: str) -> None:
    await _start_swarm(context, replace(parse_swarm_line(line), is_fix=True))


async def _start_swarm(context: Context, options: SwarmOptions) -> None:
    if (options.goal or options.is_fix) and not options.model:
        await ensure_model(context, items_of(options.agent))
    await context.session.start_swarm(options)
    context.view.close_page()


async def stop(context: Context, argument: str) -> None:
    if member := context.member_or_all(argument):
        context.session.stop(member)
    elif not context.session.stop_all():
        context.view.say("Nothing is running.")


async def go_on(context: Context, argument: str) -> None:
    session, member = context.session, context.member_or_all(argument)
    if member and (status := session.state.agents[member].status) not in ("stopped", "failed"):
        raise UsageError(f"{member} is {status}. To give it more to do, /open it and type.")
    session.go_on([member] if member else None)
    if not session.is_busy and not session.state.teams.jobs:
        context.view.say("Nothing was stopped, so there is nothing to continue.")


async def post(context: Context, line: str) -> None:
    match = re.match(r"(?:@(\S+)\s+)?(?:re\s+(p\d+):?\s+)?(.*)", line, re.DOTALL)
    assert match
    context.session.post(match[3], match[1], match[2])


async def step(context: Context, line: str) -> None:
    source, line = _source(context, line)
    agents, task = first_word(line)
    if not (task and items_of(agents)):
        raise UsageError("Name an agent type and a task: /step [--from STEP] AGENT TASK")
    await ensure_model(context, items_of(agents))
    context.session.start_steps(items_of(agents), task, source)
    context.view.close_page()


async def chain(context: Context, line: str) -> None:
    if line:
        return await step(context, line)
    steps = context.session.state.steps
    rows = [(str(s.number), "done" if s.ok else "not done", s.title) for s in steps]
    note = "/quote shows one to the orchestrator. /step --from hands it to another agent."
    notes = [note if rows else "There is no step yet. A finished /swarm or /step makes one."]
    return context.view.show(Listing("Steps", ("step", "ended", "what"), rows, notes))


def _source(context: Context, line: str) -> tuple[Step | None, str]:
    if match := re.match(r"--from[=\s]+(\S+)\s*", line):
        return context.session.step(match[1]), line[match.end() :]
    if line.startswith("--"):
        raise UsageError(f"The only flag here is --from STEP, not {first_word(line)[0]}.")
    return None, line


async def quote(context: Context, argument: str) -> None:
    context.session.quote(context.session.step(argument or None))


async def compact(context: Context, argument: str) -> None:
    context.session.compact()


async def approve(context: Context, argument: str) -> None:
    if argument.lower() not in _ANSWERS:
        raise UsageError(f"Write once, member or run, not {argument!r}.")
    _answer(context, _ANSWERS[argument.lower()])


async def deny(context: Context, argument: str) -> None:
    _answer(context, "no", argument)


def _answer(context: Context, answer: Answer, reason: str = "") -> None:
    if not context.session.questions:
        raise UsageError("No request is waiting.")
    if (question := context.view.question_in_view()) is not None:
        context.session.answer(question, answer, reason)
