"""A guided model as a writer."""

import pytest

import swarm_tui
from swarm_tui import PlannedKey
from swarm_tui import events as ev
from swarm_tui.swarm import functions, suspects
from tests.scripted import Say
from tests.support import make_repository
from tests.work.workers import verdicts

PRICES = '''\
class Basket:
    def total(self, prices):
        """Add them up."""
        return sum(prices) + 1


def unrelated():
    return 0
'''
GUIDED = {"agent": "worker", "deal": True, "members": 1, "branch": "out"}
SETTINGS = {"guided": True, "allow": ["edit"]}


def version(body):
    return f"It is off by one.\n```python\ndef total(self, prices):\n    return {body}"


@pytest.mark.parametrize(
    ("key", "reply", "why"),
    [
        ("total", version("sum(prices)+1  # mended"), "no other version of total"),
        ("total", Say(version("sum"), finish="length"), "no other version of total"),
        ("nowhere", None, "names a function"),
    ],
)
async def test_with_no_new_version_even_an_unchecked_key_is_not_done(
    server, swarm, workspace, key, reply, why
):
    make_repository(workspace, {"prices.py": PRICES})
    server.script = lambda seen: reply
    outcome = await swarm("mend", keys=[PlannedKey(key)], tries=1, settings=SETTINGS, **GUIDED)
    assert verdicts(outcome) == ["gave-up"]
    assert why in outcome.failed[key]


async def test_a_refused_edit_is_foretold_and_is_not_called_done(server, swarm, workspace):
    make_repository(workspace, {"prices.py": PRICES})
    server.script, events = lambda seen: version("sum(prices)"), []
    flags = {"keys": [PlannedKey("total")], "tries": 2, "on_event": events.append}
    outcome = await swarm("mend", settings={"guided": True}, **flags, **GUIDED)
    assert "The edit was refused" in outcome.failed["total"]
    warnings = [e for e in events if isinstance(e, ev.Noticed) and "--allow" in e.text]
    assert len(warnings) == 1


async def test_with_no_model_fix_takes_the_embedded_writer(workspace):
    make_repository(workspace, {"prices.py": PRICES})
    events = []
    assert (await swarm_tui.fix(tests="true", workspace=workspace, on_event=events.append)).ok
    assert any(
        "SmolLM3-3B" in e.text and "6.2 GB" in e.text for e in events if isinstance(e, ev.Noticed)
    )


@pytest.mark.parametrize(
    ("function", "after"),
    [
        ("def f(\n    a,\n) -> int:\n\n    return a", "\n\n# next\ndef g(): ..."),
        ("\tasync def f(self):\n\t\treturn 1", "\n\t@property\n\tdef g(self): ..."),
        ("export function f(a) {\n  if (a) {\n    return 1;\n  }\n}", "\nconst b = 1;"),
        ("func (b *Basket) f() int {\n\treturn 1\n}", "\n\nfunc g() {}"),
        ("    pub fn f() -> u8 {\n        1\n    }", "\n}"),
    ],
)
def test_a_function_ends_where_its_indentation_does(function, after):
    assert functions.ANY_DEFINITION.match(function)[1] == "f"
    assert functions.function_at((function + after).split("\n")) == function


def test_a_rewrite_keeps_the_margin_and_the_whole_docstring():
    docstring = '        """Long.\n\n' + "        More words.\n" * 60 + '        """'
    function = f"    def f(a):\n{docstring}\n        return a"
    assert len(functions.for_reading(function)) < 500
    quoted, corrected = "def f(a):\n    return a", 'def f(a):\n    """Mine."""\n    return -a'
    reply = f"```\n{quoted}\n```\nshould be\n```python\nimport os\n{corrected}\n\nprint(f(1))\n```"
    assert functions.rewritten(function, "f", reply) == function.replace("return a", "return -a")


def test_the_innermost_frame_is_suspected_first_and_a_test_never():
    failure = "tests/test_a.py:9: in test_a\n    outer(len(x))\nsrc/a.py:3: in outer\n    inner()\nsrc/b.py:42: in inner\nE   KeyError"
    names = suspects.names_in("", failure, "", "")
    matches = "src/a.py:2:def outer(x):\nsrc/b.py:7:    def inner(self):\nsrc/b.py:40:    def inner(self):\ntests/test_a.py:8:def test_a():"
    ranked = suspects.suspects_among(matches, names, failure)
    assert [(s.name, s.line) for s in ranked] == [("inner", 40), ("inner", 7), ("outer", 2)]
