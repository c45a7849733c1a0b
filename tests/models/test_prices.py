import pytest

from swarm_tui.models.dialect import Counts
from swarm_tui.models.prices import look_up
from tests.scripted import Raw, delta

OWN_SERVER = "http://127.0.0.1:8000/v1"
TOKENS = {"prompt_tokens": 50, "completion_tokens": 7}
UPSTREAM = {"cost_details": {"upstream_inference_cost": 0.25}}


@pytest.mark.parametrize(
    ("stated", "cost"),
    [
        ({"cost": 0, **UPSTREAM}, 0.25),
        ({"cost": 0.125, "is_byok": True, **UPSTREAM}, 0.375),
        ({"cost": 0.25, "is_byok": False, **UPSTREAM}, 0.25),
        ({"cost": 0, "cost_details": {"upstream_inference_cost": None}}, 0),
        ({"cost": 0, "is_byok": True}, None),
        ({"cost": {"total_cost": 0.25}}, 0.25),
        ({"cost_in_usd_ticks": 2_500_000_000}, 0.25),
    ],
)
async def test_all_that_a_server_says_was_charged_is_counted(server, run, stated, cost):
    server.plays(orchestrator=[Raw.of(delta("stop", content="hi"), {"usage": TOKENS | stated})])
    assert (await run("go")).usage.cost_usd == cost


@pytest.mark.parametrize("chunk", [{"x_groq": {"usage": TOKENS}}, {"choices": [{"usage": TOKENS}]}])
async def test_usage_is_found_where_groq_and_moonshot_put_it(server, run, chunk):
    server.plays(orchestrator=[Raw.of(delta("stop", content="hi"), chunk)])
    usage = (await run("go")).usage
    assert (usage.input_tokens, usage.output_tokens, usage.estimated) == (50, 7, False)


@pytest.mark.parametrize(
    ("model", "prefix"), [("deepseek-r1:8b", None), ("gpt-oss-120b", "openai")]
)
def test_an_open_model_on_an_unknown_server_has_no_price_and_no_window(model, prefix):
    listing = look_up(model, prefix, OWN_SERVER)
    assert (listing.cost(Counts(1000)), listing.context_window) == (None, None)


@pytest.mark.parametrize(
    ("model", "prefix", "url"),
    [
        ("deepseek-v4-flash", None, "https://api.deepseek.com"),
        ("deepseek-v4-flash", "anthropic", "https://api.deepseek.com/anthropic"),
        ("llama-3.3-70b-versatile", None, "https://api.groq.com/openai/v1"),
        ("claude-sonnet-4-6", None, OWN_SERVER),
    ],
)
def test_a_known_seller_or_a_closed_model_has_its_price(model, prefix, url):
    assert look_up(model, prefix, url).cost(Counts(1000)) > 0
