"""`swarm_send` and `swarm_inbox`, which members have as well as the orchestrator."""

from swarm_tui import wire_json
from swarm_tui.agents.state import Agents
from swarm_tui.errors import Refusal
from swarm_tui.records import ORCHESTRATOR
from swarm_tui.teams.mail import Mailroom
from swarm_tui.teams.state import FINAL
from swarm_tui.tools.protocol import (
    MAX_OUTPUT_CHARS,
    Arguments,
    Tool,
    ToolContext,
    ToolOutput,
    tool,
)


class Send(Arguments):
    to: str
    subject: str
    body: str
    team: str | None = None
    type: str = "message"


class ReadInbox(Arguments):
    member: str | None = None
    team: str | None = None


def mail_tools(mailroom: Mailroom, agents: Agents) -> list[Tool]:
    # A member's id is unique in its session, so `team` is never needed to find it.
    async def send(arguments: Send, context: ToolContext) -> ToolOutput:
        """Mail a member, by id, or the orchestrator. Set type to question if you need its answer."""
        to = mailroom.addressee(arguments.to)
        team = agents[to].team or agents[context.agent].team or "default"
        mailroom.send(context.agent, to, team, arguments.subject, arguments.body, arguments.type)
        if (task := mailroom.state.latest.get(to)) and task.status in FINAL:
            return ToolOutput(
                f"Stored, but {to} is {task.status} and will not read it unless continued."
            )
        return ToolOutput(f"Sent. {to} gets it before its next step.")

    async def inbox(arguments: ReadInbox, context: ToolContext) -> ToolOutput:
        """Read an inbox, by default your own, and mark it read."""
        member = mailroom.addressee(arguments.member or context.agent)
        if context.agent not in (member, ORCHESTRATOR):
            raise Refusal(f"You can read only your own inbox, which is {context.agent}.")
        mails = mailroom.read(member, context.agent)
        total = len(mails)
        while mails and mails[0].read and sum(len(m.body) + 200 for m in mails) > MAX_OUTPUT_CHARS:
            del mails[0]
        note = (
            f"\n[{total - len(mails)} older, read messages are left out.]"
            if len(mails) < total
            else ""
        )
        return ToolOutput(wire_json.encode(mails).decode() + note)

    return [
        tool("swarm_send", send, uses_files=False),
        tool("swarm_inbox", inbox, uses_files=False),
    ]
