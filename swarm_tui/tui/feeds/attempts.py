"""The attempts at one key, side by side, with the same files level with each other."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import zip_longest

from textual.strip import Strip

from swarm_tui.records import Evidence
from swarm_tui.text import clip_middle, counted
from swarm_tui.tui.actions import Action, Do, Run, TurnPage
from swarm_tui.tui.drawing.blocks import BLANK, Block, Custom, Plain
from swarm_tui.tui.drawing.look import Look
from swarm_tui.tui.drawing.numbered import Columns
from swarm_tui.tui.drawing.rows import Span, row
from swarm_tui.tui.feeds.feed import title_bar
from swarm_tui.tui.feeds.files import ChangedFile, size_spans, size_text
from swarm_tui.tui.feeds.review import ReviewFeed, by_commit, caveats, evidence_fold
from swarm_tui.work.selection import Piece

COLUMN_WIDTH = 60
FOLDED_OUTPUT_LINES = 3
OVERVIEW_ROWS = 4
Files = Sequence[ChangedFile]


class AttemptsFeed(ReviewFeed):
    def __init__(self, files: Files) -> None:
        super().__init__(files)
        self._attempts = by_commit(files)
        self.wanted_width = COLUMN_WIDTH * len(self._attempts)
        self._first = 0
        self._per_page = 1
        self._laid_out_for: tuple[int, int, bool] | None = None

    @property
    def has_pages(self) -> bool:
        return self._per_page < len(self._attempts)

    def fit(self, width: int) -> None:
        self._per_page = max(1, min(len(self._attempts), width // COLUMN_WIDTH))
        self._show_from(self._first)

    def turn(self, step: int) -> int:
        last = len(self._attempts) - self._per_page
        if self._first == (last if step > 0 else 0):
            self._show_from(0 if step > 0 else last)
        else:
            self._show_from(self._first + step * self._per_page)
        return 0

    def bring_into_view(self, attempt: str) -> None:
        for number, files in enumerate(self._attempts):
            if files[0].piece.attempt.id == attempt:
                self._show_from(number)

    def start_of(self, file: ChangedFile) -> int:
        if file not in self.starts:
            self.bring_into_view(file.piece.attempt.id)
        return self.starts[file]

    def _show_from(self, first: int) -> None:
        # The last page is kept full, so that no attempt is left with none to compare it to.
        self._first = max(0, min(first, len(self._attempts) - self._per_page))
        wanted = (self._first, self._per_page, self.are_folds_open)
        if wanted != self._laid_out_for:
            self._laid_out_for = wanted
            self._lay_out(self._attempts[self._first : self._first + self._per_page])

    def _lay_out(self, shown: Sequence[Files]) -> None:
        self.blocks, self.starts = [], {}
        self._add(self._about(files) for files in shown)
        by_path = [{file.diff.path: file for file in files} for files in shown]
        times_changed = Counter(path for files in by_path for path in files)
        # What most of them changed is what there is to compare, so it comes first.
        for path, _ in times_changed.most_common():
            self._add_file([files.get(path) for files in by_path])

    def _add_file(self, versions: Sequence[ChangedFile | None]) -> None:
        self._add([BLANK] for _ in versions)
        changed = [file for file in versions if file]
        self.starts |= dict.fromkeys(changed, len(self.blocks))
        untouched = Plain(f"{changed[0].name}  not touched", "muted")
        self._add(
            [Custom(file.name, partial(file.heading, [])) if file else untouched]
            for file in versions
        )
        for hunks in zip_longest(*(file.hunks if file else () for file in versions), fillvalue=()):
            self._add(hunks)

    def _add(self, columns: Iterable[Sequence[Block]]) -> None:
        self.blocks += map(Columns, zip_longest(*columns))

    def _about(self, files: Files) -> list[Block]:
        piece = files[0].piece
        attempt = piece.attempt
        size = f"{counted(len(files), 'file')} {size_text(files)}".strip()
        findings = list(caveats(piece))
        if piece.is_on_trunk:
            findings.insert(0, Plain(f"Landed. {attempt.summary}".strip()[:600], "good", "✓ "))
        for evidence in attempt.evidence:
            findings += self._evidence(evidence)
        facts = f"{attempt.model} · {size} · {attempt.usage.brief_text}"
        return [
            Plain(facts, "muted"),
            Custom("\n".join(block.text for block in findings), partial(_stacked, findings)),
        ]

    def _evidence(self, evidence: Evidence) -> list[Block]:
        fold = evidence_fold(evidence)
        title = Plain(fold.title, *(("good", "✓ ") if evidence.passed else ("bad", "✗ ")))
        if self.are_folds_open:
            output = clip_middle(fold.body, 4000)
        else:
            tail = [] if evidence.passed else fold.body.split("\n")[-FOLDED_OUTPUT_LINES:]
            output = "\n".join(line[:300] for line in tail)
        return [title, Plain(output, "muted", "  ")] if output else [title]

    def header(self, width: int, look: Look, *, is_focused: bool) -> list[Strip]:
        attempt = self.files[0].piece.attempt
        title = f"{len(self._attempts)} attempts at {attempt.key or attempt.item.about.title}"
        links: list[tuple[str, Action]] = [("close", Do.BACK)]
        if self.has_pages:
            links = [("‹ previous", TurnPage(-1)), ("next ›", TurnPage(1)), *links]
        rows = [title_bar(title, links, width, look, look.raised)]
        if self.has_pages:
            rows += self._overview(width, look)
        return rows + self._names(width, look)

    def _overview(self, width: int, look: Look) -> list[Strip]:
        """Where not all have a column, those nearest to the ones in view still have a row."""
        start = max(0, min(self._first - 1, len(self._attempts) - OVERVIEW_ROWS))
        return [
            _overview_row(files, width, look, is_shown=0 <= n - self._first < self._per_page)
            for n, files in enumerate(self._attempts[start : start + OVERVIEW_ROWS], start)
        ]

    def _names(self, width: int, look: Look) -> list[Strip]:
        """This row stays in view, to say whose each column is."""
        shown = self._attempts[self._first : self._first + self._per_page]
        return Columns([Custom("", partial(_banner, f[0].piece)) for f in shown]).rows(width, look)


def _stacked(blocks: Sequence[Block], width: int, look: Look) -> list[Strip]:
    return [strip for block in blocks for strip in block.rows(width, look)]


def _banner(piece: Piece, width: int, look: Look) -> list[Strip]:
    attempt, on = piece.attempt, look.surface
    spans: list[Span] = [
        (f" {attempt.id}", look.style(on=on, emphasis="bold")),
        (f"  {attempt.member}", look.style(on=on)),
    ]
    pick = (" pick ", look.style(look.accent, on, click=Run(f"/pick {attempt.id}")))
    mark = (" ● on the trunk ", look.style(look.good, on, emphasis="bold"))
    return [row(spans, width, look.style(on=on), [mark if piece.is_on_trunk else pick])]


def _overview_row(files: Files, width: int, look: Look, *, is_shown: bool) -> Strip:
    piece = files[0].piece
    attempt = piece.attempt
    state = "on the trunk" if piece.is_on_trunk else attempt.verdict or "not finished"
    show = Run(f"/attempts {attempt.id}")
    spans: list[Span] = [
        (f" {'▸' if is_shown else ' '} {attempt.id:<11}", look.style(look.accent, click=show)),
        (f"{attempt.member:<11} ", look.style()),
        (f"{state:<13}", look.style(look.good if piece.is_on_trunk else look.warning)),
        *size_spans(files, look, look.background),
        (f"  {attempt.usage.brief_text}  {attempt.model}", look.style(look.muted)),
    ]
    return row(spans, width, look.style())
