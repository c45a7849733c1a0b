"""Putting the engine's parts together."""

from collections.abc import Callable

from swarm_tui import events as ev
from swarm_tui.agents.budget import Budget
from swarm_tui.agents.runtime import Runtime
from swarm_tui.agents.streaming import DeltaBatcher
from swarm_tui.models.pool import ModelPool
from swarm_tui.session.log import EventLog
from swarm_tui.session.opening import Opened
from swarm_tui.tools.mcp import McpServers
from swarm_tui.tools.shell import shell_tool
from swarm_tui.workspace.approvals import Approvals
from swarm_tui.workspace.sandbox import Sandbox
from swarm_tui.workspace.shells import Shells
from swarm_tui.workspace.worktrees import Worktrees


def build_runtime(
    opened: Opened,
    log: EventLog,
    *,
    can_ask: bool,
    on_budget_spent: Callable[[], None],
    on_rest: Callable[[], None],
) -> Runtime:
    settings, workspace = opened.loaded.settings, opened.workspace
    approvals = Approvals(log, settings.mode, settings.allow, can_ask=can_ask)
    return Runtime(
        workspace=workspace,
        settings=settings,
        log=log,
        agents=opened.state.agents,
        roster=opened.roster,
        instructions=log.mask(opened.instructions),
        models=ModelPool(settings, lambda label, part: log.emit(ev.Progressed(label, part))),
        budget=Budget(
            opened.state.spending,
            log,
            approvals,
            on_budget_spent,
            lambda: bool(opened.state.halted),
        ),
        approvals=approvals,
        worktrees=Worktrees(workspace, opened.journal.session),
        shell=shell_tool(Shells(Sandbox(settings.sandbox, log.secrets))),
        mcp=McpServers(
            settings.mcp_servers, workspace, lambda t: log.emit(ev.Noticed(t, "warning"))
        ),
        deltas=DeltaBatcher(),
        on_rest=on_rest,
    )
