import pytest

from swarm_tui.messages import AssistantMessage, Image, ToolCall, ToolResult, UserMessage
from swarm_tui.models.images import LEFT_OUT
from swarm_tui.models.protocol import Guide, ModelError, Move
from tests.models.test_protocols import MODELS, drained, sdk_type
from tests.scripted import Fail, Say

ATTACHED, READ = Image("image/png", "QVRU"), Image("image/jpeg", "UkVB")
ASKED = UserMessage("look", (ATTACHED,))
CONVERSATION = [
    ASKED,
    AssistantMessage(tool_calls=(ToolCall("a", "read", "{}"), ToolCall("b", "ls", "{}"))),
    ToolResult("a", "an image", images=(READ,)),
    ToolResult("b", "a list"),
]


def images_sent(seen):
    return [image for image in (ATTACHED, READ) if image.data in str(seen.body)]


@pytest.mark.parametrize("model", MODELS)
async def test_images_are_sent_as_each_sdk_describes_them(ask, model):
    seen = await ask(model, *CONVERSATION)
    assert images_sent(seen) == [ATTACHED, READ]
    assert drained(sdk_type(seen.path).validate_python(seen.body)) == seen.body


async def test_in_chat_completions_a_tools_image_follows_all_the_results(ask):
    seen = await ask("m", *CONVERSATION)
    assert [message["role"] for message in seen.messages[3:]] == ["tool", "tool", "user"]
    assert seen.messages[-1]["content"][1]["image_url"]["url"] == "data:image/jpeg;base64,UkVB"


@pytest.mark.parametrize(
    "failure",
    [
        Fail(400, "content must be a string"),
        Fail(404, "No endpoints found that support image input"),
        Fail(500, "image input is not supported"),
    ],
)
async def test_a_model_that_takes_no_images_gets_a_sentence_from_then_on(server, ask, failure):
    server.script = lambda seen: failure if images_sent(seen) else "fine"
    await ask("m", *CONVERSATION)
    seen = await ask("m", *CONVERSATION)
    assert (seen.text.count(LEFT_OUT), len(server.requests)) == (2, 3)


@pytest.mark.parametrize(
    ("complaint", "kept"), [("Could not process image", ATTACHED), ("too many images", READ)]
)
async def test_only_the_images_at_fault_are_left_out(server, ask, complaint, kept):
    server.script = lambda seen: Fail(400, complaint) if len(images_sent(seen)) == 2 else "fine"
    await ask("m", ASKED)
    assert images_sent(await ask("m", *CONVERSATION)) == [kept]


async def test_a_failure_with_another_cause_loses_no_image(server, ask):
    server.plays(others=[Fail(400), Fail(400), Fail(503, "llama-vision is busy")])
    with pytest.raises(ModelError):
        await ask("m", ASKED)
    assert images_sent(await ask("m", ASKED)) == [ATTACHED]


async def test_an_image_that_is_refused_does_not_have_the_next_turn_refused(server, ask):
    server.plays(others=[Fail(400, "No.", fields={"code": "image_content_policy_violation"})])
    with pytest.raises(ModelError, match="refused"):
        await ask("m", ASKED)
    assert LEFT_OUT in (await ask("m", ASKED)).last


async def test_a_guided_model_is_shown_the_images_of_what_it_is_asked_about(ask):
    assert images_sent(await ask("m", *CONVERSATION, guided=True)) == [ATTACHED, READ]
    guide = Guide("", [Move("board_post", write={"text": "Describe it."})])
    assert images_sent(await ask("m", *CONVERSATION, guided=True, guide=lambda: guide)) == [READ]


async def test_base64_is_not_counted_as_text(server, ask, watcher):
    server.plays(others=[Say("fine", usage=None)])
    await ask("m", UserMessage("look", (Image("image/png", "A" * 2_000_000),)))
    (forecast,), (usage,) = watcher.admit.call_args.args, watcher.spent.call_args.args
    assert 1600 <= forecast().likely.tokens < 2000
    assert 1600 <= usage.input_tokens < 2000
