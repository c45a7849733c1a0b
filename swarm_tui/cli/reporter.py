"""Progress on stderr, a line for each thing that happens."""

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from rich.text import Text

from swarm_tui import events as ev
from swarm_tui.agents.state import call_title
from swarm_tui.text import counted, one_line, some_of

_LEVELS = {"info": "dim", "warning": "yellow", "error": "red"}


class Reporter:
    def __init__(self, *, notices_only: bool) -> None:
        self._console = Console(stderr=True, soft_wrap=True, highlight=False)
        self._notices_only = notices_only
        self._bar: Progress | None = None
        self._preparing = ""
        self._last_check = ""
        self._early: list[Text] | None = []
        """Held back until a model has answered, so that a run that cannot start is one line."""

    def on_event(self, event: ev.Event) -> None:
        if isinstance(event, ev.Progressed):
            self._show_progress(event)
        elif isinstance(event, ev.Noticed):
            self._console.print(Text(one_line(event.text, 1000), _LEVELS[event.level]))
        elif not self._notices_only:
            self._report(event)

    def _report(self, event: ev.Event) -> None:
        # A suite is run several times in a row to find flaky tests, and one line will do for those.
        if isinstance(event, ev.CheckStarted):
            if event.title == self._last_check:
                return
            self._last_check = event.title
        elif isinstance(event, ev.Posted | ev.AttemptEnded | ev.TestsRead):
            self._last_check = ""
        lines = (
            [Text(" " * 2 * line[0].startswith(" ") + one_line(line[0]), line[1])]
            if (line := _describe(event))
            else []
        )
        if self._early is not None:
            self._early += lines
            is_long_wait = isinstance(event, ev.Waited) and event.seconds > 1
            is_slow = isinstance(event, ev.CheckStarted) and (event.kind == "gate" or event.place)
            if not (is_long_wait or isinstance(event, ev.Streamed | ev.Replied) or is_slow):
                return
            lines, self._early = self._early, None
        for text in lines:
            if self._console.is_terminal:
                self._console.print(text)
            else:
                print(text.plain, file=self._console.file)

    def _show_progress(self, event: ev.Progressed) -> None:
        label = one_line(event.label)
        if not self._console.is_terminal:
            if label and label != self._preparing:
                self._console.print(Text(f"{label}…"))
        elif label != self._preparing:
            if self._bar:
                self._bar.stop()
            columns = (
                TextColumn("{task.description}", markup=False),
                BarColumn(),
                TaskProgressColumn(),
            )
            self._bar = Progress(
                *columns, console=self._console, transient=True, redirect_stdout=False
            )
            if label:
                self._bar.add_task(label, total=None if event.fraction is None else 1)
                self._bar.start()
        elif self._bar and label:
            self._bar.update(self._bar.task_ids[0], completed=event.fraction)
        self._preparing = label


def _describe(event: ev.Event) -> tuple[str, str] | None:
    """A line and its style."""
    match event:
        case ev.RoundStarted():
            return f"round {event.round}", "bold"
        case ev.KeyTaken():
            return f"⚑ {event.member} took {event.key}", ""
        case ev.KeyRefused():
            return f"⚑ {event.member} was refused: {event.reason}", "yellow"
        case ev.KeyReleased():
            return f"⚑ {event.member} released {event.key}", ""
        case ev.Posted(post=post):
            about = " ".join(filter(None, [post.kind, post.key, post.to and f"to {post.to}"]))
            return f"✉ {post.id} {post.sender} {about}: {post.text}", "cyan"
        case ev.CheckStarted():
            return f"  ◌ {event.title}", "dim"
        case ev.AttemptEnded() if event.commit:
            landed = f"landed as {event.commit[:8]}" if event.paths else "passes with no change"
            mended = sum(len(evidence.mended) for evidence in event.evidence)
            more = f", and mends {counted(mended, 'test')}" if mended > 1 else ""
            return f"✓ {event.member} {event.key or event.attempt} {landed}{more}", "green"
        case ev.AttemptEnded(verdict="outdone"):
            return f"· {event.member} {event.key or event.attempt} outdone: {event.reason}", "dim"
        case ev.AttemptEnded() if event.verdict not in ("landed", "stopped"):
            return (
                f"✗ {event.member} {event.key or event.attempt} {event.verdict}: {event.reason}",
                "yellow",
            )
        case ev.TestsRead() if event.keys:
            return f"{len(event.keys):,} of {counted(event.total, 'test')} to mend", ""
        case ev.TestsFlaked():
            return f"flaky: {some_of(event.tests)}", "yellow"
        case ev.KeysRechecked() if event.broken:
            return f"✗ later work has broken the check of {some_of(event.broken)} again", "yellow"
        case ev.MemberLeft():
            return f"■ {event.member} {event.why}", "yellow"
        case ev.TaskCreated():
            return f"+ {event.task} {event.member} in {event.team}: {event.description}", "bold"
        case ev.TaskMoved():
            return f"  {event.task} {event.status}", ""
        case ev.MailSent(mail=mail):
            return f"✉ {mail.sender} to {mail.to}: {mail.subject}", "cyan"
        case ev.ToolStarted(call=call) if not call.name.startswith("board_"):
            return f"  {event.agent} {call_title(call)}", "dim"
        case ev.ToolFinished(result=result) if result.is_error and event.name != "board_take":
            return f"✗ {event.agent} {event.name}: {result.text}", "yellow"
        case ev.Waited():
            return f"↻ {event.agent} retries in {event.seconds:.1f}s: {event.reason}", "yellow"
        case ev.TurnEnded() if event.problem:
            return f"✗ {event.agent}: {event.problem}", "red"
    return None
