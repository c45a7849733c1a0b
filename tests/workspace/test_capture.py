import pytest

from swarm_tui.workspace import capture


class Printing:
    def __init__(self, megabytes):
        self._blocks = iter([b"y\n" * 50_000] * 10 * megabytes)

    async def read(self):
        return next(self._blocks, b"")


@pytest.mark.parametrize(("megabytes", "seconds"), [(10, 0), (30, 2)])
async def test_only_a_flood_is_read_slowly(monkeypatch, megabytes, seconds):
    pauses = []

    async def sleep(pause):
        pauses.append(pause)

    kept = capture.Capture()
    with monkeypatch.context() as patched:
        patched.setattr(capture, "monotonic", lambda: sum(pauses))
        patched.setattr(capture.asyncio, "sleep", sleep)
        await kept.read(Printing(megabytes), lambda text: None)
    assert kept.length == megabytes * 1_000_000
    assert sum(pauses) == pytest.approx(seconds, abs=0.11 if seconds else 0)
