"""`swarm_send` and `swarm_inbox`, which members have as well as the orchestrator."""

from swarm_tui import wire_json
from swarm_tui.agents.state import Agents
from swarm_tui.errors import Refusal
from swarm_tui.records import ORCHESTRATOR
from swarm_tui.teams.mail import MAX_MAIL_CHARS, Mailroom
from swarm_tui.teams.state import FINAL
from swarm_tui.tools.describing import described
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
        """Mail a member or the orchestrator. It returns at once, and the mail arrives before their
        next step. A member that has ended reads nothing more, and you are told so.
        """
        to = mailroom.addressee(arguments.to)
        team = agents[to].team or agents[context.agent].team or "default"
        mailroom.send(context.agent, to, team, arguments.subject, arguments.body, arguments.type)
        if (task := mailroom.state.latest.get(to)) and task.status in FINAL:
            return ToolOutput(
                f"Stored, but {to} is {task.status} and will not read it unless continued."
            )
        return ToolOutput(f"Sent. {to} gets it before its next step.")

    async def inbox(arguments: ReadInbox, context: ToolContext) -> ToolOutput:
        """Return the mail in an inbox as a JSON list, and mark it read. It does not wait. Your new
        mail reaches you without it, so use it only to read mail again.
        """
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

    of_send = {
        "to": "orchestrator, or a member's id such as worker-2.",
        "subject": "One line.",
        "body": f"At most {MAX_MAIL_CHARS:,} characters.",
        "type": "message, the default, or question, which interrupts an orchestrator that is "
        "waiting for results.",
    }
    of_inbox = {"member": "Whose inbox. Only the orchestrator may read another's."}
    return [
        described(tool("swarm_send", send, uses_files=False), "", of_send, unlisted=["team"]),
        described(tool("swarm_inbox", inbox, uses_files=False), "", of_inbox, unlisted=["team"]),
    ]
