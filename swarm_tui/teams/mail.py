"""Mail between members and the orchestrator."""

from dataclasses import dataclass
from datetime import UTC, datetime

from swarm_tui import events as ev
from swarm_tui.errors import Refusal, did_you_mean
from swarm_tui.records import ORCHESTRATOR, Mail
from swarm_tui.teams.state import TeamsState
from swarm_tui.text import one_line, some_of

MAX_MAIL_CHARS = 50_000


def mail_text(mail: Mail) -> str:
    return f"Mail from {mail.sender} ({mail.type}): {mail.subject}\n{mail.body}"


@dataclass(frozen=True)
class Mailroom:
    state: TeamsState
    log: ev.Log

    def addressee(self, name: str) -> str:
        roster = [ORCHESTRATOR, *self.state.latest]
        if (member := name.strip().removeprefix("@").lower()) in roster:
            return member
        hint = did_you_mean(name, roster)
        raise Refusal(f"There is no member {name!r}.{hint} The roster: {some_of(roster, 100)}.")

    def send(self, sender: str, to: str, team: str, subject: str, body: str, kind: str) -> None:
        if len(body) > MAX_MAIL_CHARS:
            raise Refusal(
                f"The body has {len(body):,} characters; the limit is {MAX_MAIL_CHARS:,}."
            )
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        mail = Mail(sender, to, one_line(subject), body, one_line(kind, 40), False, now)
        self.log.emit(ev.MailSent(team, mail))

    def read(self, member: str, reader: str) -> list[Mail]:
        """All of an inbox, with the read flags as they were."""
        if (inbox := self.state.inboxes.get(member)) is None:
            return []
        mails = list(inbox.mails)
        self.log.emit(ev.MailRead(member, by_owner=member == reader))
        return mails

    def deliver(self, member: str) -> None:
        if mails := self.state.undelivered(member):
            self.log.emit(ev.Told(member, "\n\n".join(map(mail_text, mails)), "mail"))
            self.log.emit(ev.MailRead(member, by_owner=True))
