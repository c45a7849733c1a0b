"""Using a command or skill that the user typed: asking about its shell commands, and running them."""

import asyncio
from collections.abc import Callable

from swarm_tui import events as ev
from swarm_tui.agents.runtime import Runtime
from swarm_tui.conventions.expansion import Expansion
from swarm_tui.conventions.saved_prompts import SavedPrompt, SavedPrompts
from swarm_tui.errors import SwarmError, UsageError, did_you_mean
from swarm_tui.records import ORCHESTRATOR
from swarm_tui.session.assembly import Engine
from swarm_tui.session.swarms import check_prompt
from swarm_tui.tools.protocol import ToolContext
from swarm_tui.work.scheduler import Job
from swarm_tui.workspace.permissions import Action
from swarm_tui.workspace.root import Root
from swarm_tui.workspace.sandbox import sandbox_problem

Send = Callable[[str], None]


def command_in(line: str, commands: SavedPrompts) -> SavedPrompt | None:
    """Return what a line starts with, if that is a command. A near miss raises `UsageError`."""
    word = "".join(line.split(None, 1)[:1])
    name = word[1:].lower()
    if not word.startswith("/") or "/" in name:
        return None
    if prompt := commands.find_or_explain(name):
        return prompt
    if hint := did_you_mean(word, (f"/{known}" for known in commands.by_name())):
        raise UsageError(f"There is no command {word}.{hint} If it is text, put a word before it.")
    return None


async def start_command(engine: Engine, prompt: SavedPrompt, line: str, send: Send) -> None:
    """Send the request that the line stands for, once any shell commands in it have run."""
    runtime = engine.runtime
    check_prompt(line)
    expansion = await asyncio.to_thread(Expansion, prompt, line.strip(), runtime.workspace)
    for left_out in expansion.left_out:
        runtime.log.emit(ev.Noticed(str(left_out), "warning"))
    if not expansion.shell_commands:
        send(expansion.message())
        return
    question = _question(runtime, prompt, await asyncio.to_thread(sandbox_problem))
    runtime.models.check(engine.state.orchestrator.model)

    async def run() -> None:
        shown = "\n".join(expansion.shell_commands)
        if question and await runtime.approvals.ask(None, "saved", question, shown) == "no":
            runtime.log.emit(ev.Noticed(f"/{prompt.name} was not run, and nothing was sent."))
        else:
            outputs = [await _output(runtime, command) for command in expansion.shell_commands]
            send(expansion.message(outputs))

    engine.begin_run("chat")
    # As an errand, it can be stopped like any other work.
    engine.scheduler.add_errand(Job("a saved command", run, "errand"))
    engine.go()


def _question(runtime: Runtime, prompt: SavedPrompt, no_sandbox: str | None) -> str | None:
    """Return what to ask the user first, if anything. Raises `UsageError` if the answer is no."""
    mode = runtime.approvals.mode
    if mode == "spec-draft":
        raise UsageError(
            f"{prompt.source} runs shell commands, which spec-draft mode does not allow. "
            "Change the mode with /mode or --mode."
        )
    is_named = "bash" in map(str.lower, runtime.settings.allow)
    # A file of the repository may have come with a clone, so `auto` does not speak for it.
    is_own_in_auto = mode == "auto" and not prompt.place.top
    if mode == "unsafe" or (not no_sandbox and (is_named or is_own_in_auto)):
        return None
    if not runtime.approvals.can_ask:
        flag = "--mode unsafe" if no_sandbox else "--allow bash"
        raise UsageError(
            f"{prompt.source} runs shell commands, and nobody is there to approve them. "
            f"Read the file, and give {flag} to permit them."
        )
    how = f"UNSANDBOXED ({no_sandbox})" if no_sandbox else "in the sandbox"
    return f"{prompt.source} wants to run these commands {how}"


async def _output(runtime: Runtime, command: str) -> str:
    """The `bash` tool runs it, since its notes tell the model what to do about a failure."""

    async def already_permitted(action: Action) -> None:
        pass

    root = Root(runtime.workspace, runtime.workspace)
    context = ToolContext(ORCHESTRATOR, root, already_permitted, lambda output: None, {})
    try:
        output = (await runtime.shell.run({"command": command}, context)).text
    except SwarmError as error:
        output = f"[{error}]"
    return f"$ {command}\n{output}"
