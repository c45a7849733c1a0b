import json
from graphlib import TopologicalSorter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swarm_tui import PlannedKey, UsageError
from swarm_tui.swarm.claims import Claims
from tests.scripted import call
from tests.work.workers import CHECK, WRITERS, bash, broken_project, give_up, mend, result, write

PLAN = [
    {"key": "e", "after": ["c", "d"], "check": "grep -qx fixed e && grep -qx fixed a"},
    {"key": "d", "after": " b "},
    {"key": "c", "after": ["a", "b"], "brief": "Mind the gap."},
    {"key": "b", "after": ["a"], "check": None},
    "a",
]


async def test_a_plan_runs_in_order_and_each_key_sees_the_work_before_it(server, swarm, workspace):
    broken_project(workspace, *"abcde")
    (workspace / "plan.json").write_text(json.dumps({"keys": PLAN}), "utf-8-sig")
    server.script = lambda seen: [bash("grep -lx fixed ? | xargs echo saw"), *mend(seen)]
    outcome = await swarm("go", claim="@plan.json", check=CHECK, **WRITERS)
    order = [seen.key for seen in server.requests]
    assert (order[:2], set(order[2:4]), order[4:]) == (["a", "b"], {"c", "d"}, ["e"])
    assert ["Mind the gap." in seen.last for seen in server.requests] == [k == "c" for k in order]
    assert "grep -qx fixed e && grep" in server.requests[-1].last
    assert (outcome.ok, outcome.rounds) == (True, 1)


async def test_a_key_fails_with_the_one_that_it_waits_for(server, swarm, workspace):
    broken_project(workspace, *"abcde")
    server.script = lambda seen: give_up() if seen.key == "b" else mend(seen)
    outcome = await swarm("go", keys=PLAN, check=CHECK, tries=1, **WRITERS)
    assert (list(outcome.done), outcome.failed.keys()) == (["a"], set("bcde"))
    assert "comes after b, which failed" in outcome.failed["d"]
    assert (outcome.stopped_by, len(server.requests)) == ("tries", 2)


async def test_a_key_that_waits_cannot_be_taken_and_its_own_check_decides(server, swarm, workspace):
    broken_project(workspace, "a", "b")
    plan = [PlannedKey("a"), PlannedKey("b", "Brief of b.", CHECK, ("a",))]
    take = call("board_take", key="b")
    server.plays(others=[[take, result("a")], [take], [result()], [write("b"), result()]])
    outcome = await swarm("go", keys=plan, members=1, **WRITERS | {"deal": False})
    assert "b waits for a" in server.requests[1].text
    assert "Brief of b." in server.requests[2].text
    assert [attempt.verdict for attempt in outcome.attempts] == ["landed", "check-failed", "landed"]
    assert "but for `a`: reported done" in outcome.output or "but for a: reported" in outcome.output


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            '[{"key": "a", "after": ["b"]}, {"key": "b", "after": ["a"]}]',
            "cycle.*a after b after a",
        ),
        ('[{"key": "a", "after": ["a"]}]', "cycle"),
        ('["alpha", {"key": "b", "after": ["alpah"]}]', "alpah, which is no key.*alpha"),
        ('[{"key": "a", "afer": ["b"]}]', "unknown field `afer`"),
        ('[{"key": "a", "brief": "x"}, {"key": "a", "brief": "y"}]', "twice"),
        ('[{"brief": "x"}]', "missing required field `key`"),
        ('[" "]', "no name"),
        ("[]", "no key"),
        ('["a"\n"b"]', "Cannot read the plan.*line [12]"),
        ('["a\\u0000"]', "NUL"),
    ],
)
async def test_a_bad_plan_gets_one_line_and_costs_nothing(server, swarm, workspace, text, words):
    (workspace / "plan.json").write_text(text)
    with pytest.raises(UsageError, match=words) as error:
        await swarm("go", claim="@plan.json")
    assert ("\n" in str(error.value), server.requests) == (False, [])


@given(st.data())
def test_a_key_is_free_only_after_all_before_it_and_every_plan_settles(data):
    keys = tuple("abcdefg")
    after = {
        key: tuple(data.draw(st.sets(st.sampled_from(keys[:n])))) if n else ()
        for n, key in enumerate(keys)
    }
    bad = data.draw(st.sets(st.sampled_from(keys)))
    claims = Claims(keys, 1, after)
    while claims.free:
        key = data.draw(st.sampled_from(list(claims.free)))
        assert set(after[key]) <= claims.done.keys()
        claims.take("m", key)
        claims.miss(["m"], key, tries_left=0) if key in bad else claims.finish("m", key)
    for key in TopologicalSorter(after).static_order():
        assert (key in claims.failed) == (key in bad or bool(claims.failed.keys() & after[key]))
    assert claims.is_settled
