import pytest

from swarm_tui import events as ev
from tests.scripted import Fail, Say, call
from tests.support import idle, write_files
from tests.tools.test_images import picture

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


@pytest.mark.parametrize("summary", USELESS_SUMMARIES)
async def test_with_no_summary_the_conversation_goes_on_whole_and_says_so_once(
    server, run, summary
):
    server.script = reading(8, summary)
    events = []
    outcome = await run("go", settings=SMALL_WINDOW, on_event=events.append)
    assert (outcome.exit_status, outcome.output) == (0, "finished")
    assert all(f"file {n} " * 200 in server.requests[-1].text for n in range(8))
    (notice,) = [event for event in events if isinstance(event, ev.Noticed)]
    assert (notice.level, "no summary" in notice.text) == ("warning", True)
    assert sum(map(is_for_a_summary, server.requests)) == 3


async def test_the_next_turn_asks_for_a_summary_again(server, open_session):
    session = await open_session(**SMALL_WINDOW)
    for summary in ("", "my notes"):
        server.script = reading(8, summary)
        session.say("go")
        await idle(session)
    assert "my notes" in server.requests[-1].text


async def test_the_to_do_list_is_restated_after_compaction(server, run):
    reader = reading(12, "my notes")
    todos = [{"text": "Read them all", "status": "in_progress"}, {"text": "Then report"}]
    server.script = lambda seen: reader(seen) if seen.number else call("todo", todos=todos)
    await run("go", settings=SMALL_WINDOW)
    notes = server.requests[-1].text.partition("my notes")[2]
    assert "- [ ] (in progress) Read them all\n- [ ] Then report" in notes


def images_sent(seen):
    return str(seen.messages).count("data:image/")


@pytest.mark.parametrize(("window", "is_compacted"), [(100_000, False), (8000, True)])
async def test_an_image_counts_as_its_tokens_and_not_as_its_bytes(
    server, run, workspace, window, is_compacted
):
    # Each is over 500,000 characters in base64.
    write_files(
        workspace, {f"{n}.png": picture(size=(400, 400), compress_level=0) for n in "abcde"}
    )
    replies = iter([Say(calls=[call("read", path=f"{n}.png")], usage=None) for n in "abcde"])
    server.script = lambda seen: "my notes" if is_for_a_summary(seen) else next(replies, "done")
    await run("go", settings={"requests": {"context_window": window}})
    assert any(map(is_for_a_summary, server.requests)) == is_compacted
    assert (images_sent(server.requests[-1]) < 5) == is_compacted


@pytest.mark.parametrize(("window", "kept"), [(2500, 0), (10_000, 1)])
async def test_only_a_message_that_is_clipped_loses_its_image(server, run, workspace, window, kept):
    write_files(workspace, {"a.png": picture(), "long.txt": "a long line of text\n" * 1900})
    both = Say(calls=[call("read", path="a.png"), call("read", path="long.txt")], usage=None)
    server.plays(orchestrator=[both])
    await run("go", settings={"requests": {"context_window": window}})
    last = server.requests[-1]
    assert len(last.results[1]) < 15_000
    assert (images_sent(last), "images were left out" in last.text) == (kept, not kept)
