import pytest

from tests.scripted import Fail, Say, call
from tests.support import idle, write_files

SMALL_WINDOW = {"requests": {"context_window": 2500, "backoff_seconds": 0.001}}
USELESS_SUMMARIES = [
    "",
    " \n",
    Say(reasoning="Only thoughts."),
    Say(finish="content_filter"),
    "I'm sorry, but I can't help with that.",
    Fail(400, "not this one"),
]


@pytest.fixture(autouse=True)
def files(workspace):
    write_files(workspace, {f"{n}.txt": f"file {n} " * 250 + "\n" for n in range(12)})


def is_for_a_summary(seen):
    return "Summarize" in seen.last


def reading(count, summary):
    """Reads that many files, one a reply, and answers each request for a summary alike."""
    numbers = iter(range(count))

    def script(seen):
        if is_for_a_summary(seen):
            return summary
        number = next(numbers, None)
        calls = [] if number is None else [call("read", path=f"{number}.txt")]
        return Say("" if calls else "finished", calls, usage=(len(seen.text) // 4, 10))

    return script


async def test_the_current_request_stays_through_every_compaction_and_a_finished_one_goes(
    server, open_session
):
    session = await open_session(**SMALL_WINDOW)
    session.say("the first request")
    await idle(session)
    reader = reading(12, "my notes")
    server.script = server.after("steered", call("ls"))
    session.say("the second request")
    await server.until(lambda: len(server.requests) == 2)
    session.say("and one more wish")
    server.script = reader
    server.release("steered")
    await idle(session)

    summaries = [seen for seen in server.requests if is_for_a_summary(seen)]
    assert len(summaries) >= 2
    assert "the first request" in summaries[0].last
    for seen in server.requests[2:]:
        if not is_for_a_summary(seen):
            texts = [message["content"] for message in seen.messages]
            assert any("the second request" in (text or "") for text in texts)
            assert "and one more wish" in seen.text
    assert "the first request" not in server.requests[-1].text
    assert "my notes" in server.requests[-1].text


async def test_a_request_that_was_stopped_is_still_current_when_the_user_says_to_go_on(
    server, open_session
):
    session = await open_session(**SMALL_WINDOW)
    server.script = server.after("never", "")
    session.say("the real request")
    await server.until(lambda: server.requests)
    session.stop_all()
    await idle(session)
    server.script = reading(12, "my notes")
    session.say("go on")
    await idle(session)
    assert all(part in server.requests[-1].text for part in ("the real request", "my notes"))


async def test_an_overflow_with_no_summary_fails_and_loses_nothing(server, run, resume):
    reader = reading(8, "")
    server.script = lambda seen: (
        Fail(400, "prompt is too long") if len(seen.text) > 12_000 else reader(seen)
    )
    outcome = await run("go")
    assert (outcome.exit_status, "no summary" in outcome.error) == (1, True)
    server.script = lambda seen: "finished"
    await resume()
    assert "file 0 " * 250 in server.requests[-1].text
