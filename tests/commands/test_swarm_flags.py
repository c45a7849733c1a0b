import pytest
from hypothesis import given
from hypothesis import strategies as st

from swarm_tui import UsageError
from swarm_tui.commands.completion import FileIndex
from swarm_tui.commands.swarm_flags import parse_swarm_line
from swarm_tui.swarm.options import items_of


@given(st.text("ab '\"\\\n-,", min_size=1).map(lambda text: f"g{text}".strip()))
def test_the_goal_is_the_rest_of_the_line_exactly_as_typed(goal):
    options = parse_swarm_line(f"--members=2 --deal {goal}")
    assert (options.goal, options.members, options.deal) == (goal, 2, True)


@pytest.mark.parametrize(
    ("line", "keys"),
    [
        ("--claim a,b don't stop", ["a", "b"]),
        ("--claim a --claim b don't stop", ["a", "b"]),
        ("--claim a,b, don't stop", ["a", "b"]),
        ("--claim a, b, --hold 1 don't stop", ["a", "b"]),
        ("--claim a.py, b.py, don't stop", ["a.py", "b.py"]),
        ("--claim a.py, b.py don't stop", ["a.py", "b.py"]),
        ('--claim "a, b," don\'t stop', ["a", "b"]),
        ("—claim a,'my file.py' don't stop", ["a", "my file.py"]),
        ("--claim it's.py don't stop", ["it's.py"]),
    ],
)
def test_lists_as_people_type_them(line, keys):
    options = parse_swarm_line(line)
    assert (items_of(options.claim), options.goal) == (keys, "don't stop")


def test_choices_with_spaces():
    options = parse_swarm_line("--until agree --choices Python, Go, Rust which one?")
    assert (items_of(options.choices), options.goal) == (["Python", "Go", "Rust"], "which one?")


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("--memers 2 go", "Did you mean --members"),
        ("--members two go", "whole number"),
        ("--claim --deal go", "needs a value"),
        ("--claim a, b, describe them", "a key or the start of the goal"),
    ],
)
def test_mistakes(line, advice):
    with pytest.raises(UsageError, match=advice):
        parse_swarm_line(line)


def test_file_completion_puts_the_start_of_a_path_or_name_first():
    files = FileIndex(["data.py", "src/App.py", "app/x.py", "z"])
    assert list(files.search("a")) == ["app/x.py", "src/App.py", "data.py"]
    assert list(files.search("")) == files.paths
