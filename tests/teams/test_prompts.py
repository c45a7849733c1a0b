"""What the orchestrator and the members of its teams are told."""

import json

import pytest

from swarm_tui import AgentType
from swarm_tui.text import CHARS_PER_TOKEN
from tests.scripted import call
from tests.support import COLLECT, spawn
from tests.teams.patterns import SEARCH


def many_types(count, description="Looks after service number {}, its alerts and its schema. " * 4):
    return [
        AgentType(f"keeper-of-service-{number}", "Keep it.", description.format(*[number] * 4))
        for number in range(count)
    ]


async def test_every_argument_of_the_orchestrators_own_tools_is_described(server, run):
    server.plays(orchestrator=[SEARCH])
    await run("go", agent_types=many_types(50))
    tools = [tool["function"] for tool in server.requests[-1].body["tools"]]
    own = [tool for tool in tools if tool["name"].startswith(("swarm_", "tool_"))]
    assert len(own) == 13
    for tool in own:
        fields = tool["parameters"]["properties"]
        assert [name for name, field in fields.items() if not field.get("description")] == []


@pytest.mark.parametrize(
    "types",
    [many_types(300), many_types(300, ""), many_types(35, ""), many_types(300, "服务" * 100)],
    ids=["wordy", "bare", "few and bare", "Chinese"],
)
async def test_hundreds_of_agent_types_add_little_to_a_request(server, run, types):
    server.script = lambda seen: "done" if seen.results else SEARCH
    sizes = []
    for added in ([], types):
        await run("go", agent_types=added)
        sizes.append(len(json.dumps(server.requests[-1].body, ensure_ascii=False).encode()))
    assert 0 < sizes[1] - sizes[0] <= 2000 * CHARS_PER_TOKEN
    assert "worker (writes, board)" in json.dumps(server.requests[-1].body)


async def test_any_of_hundreds_of_agent_types_can_be_found_and_spawned(server, run):
    types = [*many_types(299), AgentType("zed", "Mind the zone.", "Edits DNS records.")]
    searches = [
        call("swarm_agent_types", query="keeper-of-service-21"),
        call("swarm_agent_types", query="who knows dns?"),
        *(call("swarm_agent_types", offset=start) for start in range(0, 306, 15)),
    ]
    server.plays(orchestrator=[searches, [spawn("zed"), COLLECT]])
    await run("go", agent_types=types)
    assert "swarm_agent_types" in server.requests[0].tools
    by_name, by_job, *pages = server.requests[1].results
    assert by_name.startswith("keeper-of-service-21 (")
    assert by_job == "zed (reads): Edits DNS records."
    assert all(f"{definition.name} (" in "".join(pages) for definition in types)
    assert "offset=15" in pages[0]
    assert "Mind the zone." in server.of("zed-1")[0].text


async def test_a_member_is_told_of_its_own_team_only(server, run):
    spawns = [
        spawn(task="Map auth", team="maps"),
        spawn(task="Map storage", team="maps"),
        spawn(task="Count the tests"),
    ]
    server.plays(orchestrator=[[*spawns, COLLECT]], others=[server.together(3, "done")])
    await run("go")
    assert server.of("explorer-1")[0].last.endswith("own:\nexplorer-2: Map storage")
    assert server.of("explorer-2")[0].last.endswith("own:\nexplorer-1: Map auth")
    assert "Map" not in server.of("explorer-3")[0].text


async def test_a_search_that_names_tools_loads_only_those(server, run):
    server.plays(orchestrator=[call("tool_search", query="swarm_spawn, collect")])
    await run("go")
    before, after = (set(seen.tools) for seen in server.requests)
    assert after - before == {"swarm_spawn", "swarm_collect"}
