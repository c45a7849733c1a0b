import json

from tests.support import write_files


def last_option(seen):
    if schema := seen.body.get("response_format"):
        fields = schema["json_schema"]["schema"]["properties"]
        return json.dumps({name: field.get("enum", ["a.py"])[-1] for name, field in fields.items()})
    return f"Prose about: {seen.last[:30]}"


async def test_the_model_picks_the_key_and_writes_the_result_apart(server, swarm, workspace):
    write_files(workspace, {"a.py": "alpha", "b.py": "beta"})
    server.script = last_option
    outcome = await swarm("describe", claim="*.py", members=1, settings={"guided": True})
    assert [post.key for post in outcome.posts] == ["b.py", "a.py"]
    assert outcome.posts[0].text.startswith("Prose about: File b.py:\n```\nbeta")
    assert not any(seen.tools for seen in server.requests)


async def test_a_vote_has_a_field_of_its_own(server, swarm):
    server.script = last_option
    outcome = await swarm("which?", until="agree", choices="Go,Rust", settings={"guided": True})
    assert (outcome.answer, len(server.requests)) == ("Rust", 6)


async def test_the_orchestrator_picks_among_its_tools(server, run, workspace):
    write_files(workspace, {"a.py": "alpha"})
    server.plays(
        orchestrator=[
            '{"tool": "read"}',
            '{"path": "a.py"}',
            '{"tool": "answer"}',
            "It says alpha.",
        ]
    )
    assert (await run("what is in it?", settings={"guided": True})).output == "It says alpha."
    assert "alpha" in server.requests[-1].last


async def test_a_fan_out_member_is_asked_about_the_goal(server, swarm):
    server.plays(others=['{"tool": "answer"}', "an answer"])
    await swarm("the real goal", control=True, members=1, settings={"guided": True})
    assert "the real goal" in server.requests[-1].last
