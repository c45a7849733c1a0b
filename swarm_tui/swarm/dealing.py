"""Which failing test is dealt next, so that one fault is not paid for twice."""

from collections.abc import Iterable

from swarm_tui import events as ev
from swarm_tui.swarm.claims import Claims


def next_test(claims: Claims, tests: ev.TestsRead, offers: Iterable[str]) -> str | None:
    """One change is likely to mend failures that look alike, and may well mend those of one file.

    A cause that has beaten a member goes last, because other work may be what it is waiting for.
    """
    causes, files = tests.causes, tests.files
    busy_causes = {causes.get(key) for key in claims.entrants} - {None}
    busy_files = {files.get(key) for key in claims.entrants} - {None}
    hard_causes = {causes.get(key) for key in claims.tried_by if key not in claims.done} - {None}
    best: tuple[tuple[bool, bool], str] | None = None
    for key in offers:
        if key in claims.entrants:
            return key
        if causes.get(key) in busy_causes:
            continue
        drawbacks = (causes.get(key) in hard_causes, files.get(key) in busy_files)
        if not any(drawbacks):
            return key
        if best is None or drawbacks < best[0]:
            best = (drawbacks, key)
    return best[1] if best else None
