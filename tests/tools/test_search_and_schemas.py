import json

from tests.scripted import call
from tests.support import write_files


async def test_grep_has_context_case_plain_text_counts_and_pages(use_tools, workspace):
    files = {"a.py": "one\nf(x)\nthree\n\n\nsix\nF(y)\n", "b.txt": "f(\n" * 250}
    write_files(workspace, files)
    around, counts, spanning, first, rest, behind = await use_tools(
        call("grep", pattern="f(", literal=True, ignore_case=True, context=1, glob="*.py"),
        call("grep", pattern=r"f\(", files_only=True),
        call("grep", pattern=r"one\nf"),
        call("grep", pattern="f", path="b.txt"),
        call("grep", pattern="f", path="b.txt", offset=200),
        call("grep", pattern="(?<=th)ree"),
    )
    assert around == "a.py-1-one\na.py:2:f(x)\na.py-3-three\n--\na.py-6-six\na.py:7:F(y)"
    assert counts == "a.py:1\nb.txt:250"
    assert spanning == "a.py:1:one\na.py:2:f(x)"
    assert first.endswith(
        "b.txt:200:f(\n[There are more matches. Narrow the search, or use offset=200.]"
    )
    assert rest.split("\n") == [f"b.txt:{n}:f(" for n in range(201, 251)]
    assert "look-around" in behind


async def test_each_description_explains_every_argument_and_schemas_nest(use_tools, server):
    await use_tools(call("ls"))
    specs = {
        tool["function"]["name"]: tool["function"] for tool in server.requests[0].body["tools"]
    }
    for name in (
        "read",
        "grep",
        "find",
        "ls",
        "write",
        "edit",
        "bash",
        "diff",
        "web_fetch",
        "todo",
    ):
        for argument in specs[name]["parameters"]["properties"]:
            assert f"`{argument}`" in specs[name]["description"], (name, argument)
    entry = specs["todo"]["parameters"]["properties"]["todos"]["items"]
    assert (entry["type"], entry["required"]) == ("object", ["text"])
    assert set(entry["properties"]["status"]["enum"]) == {"pending", "in_progress", "completed"}
    assert "$ref" not in json.dumps(specs)
