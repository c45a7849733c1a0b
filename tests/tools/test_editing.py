import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from swarm_tui.errors import Refusal
from swarm_tui.tools.replacing import replaced
from tests.scripted import call
from tests.support import write_files

GO = "func f() {\n\tif a {\n\t\tone()\n\t}\n}\n"
PY = "class A:\n    def f(self):\n        return 1\n"


def edited(text, old, new, everywhere=False):
    return replaced(text, old, new, "a", everywhere=everywhere).text


@pytest.mark.parametrize(
    ("text", "old", "new", "expected"),
    [
        (GO, "    if a {\n        one()", "    if a {\n        for {\n            one()", GO.replace("\t\tone", "\t\tfor {\n\t\t\tone")),
        (GO, "  if a {\n    one()\n  }", "  one()", "func f() {\n\tone()\n}\n"),
        (GO, "if a {\n    one()\n}", "if b {\n    two()\n}", GO.replace("a {", "b {").replace("one", "two")),
        (PY, "\t\treturn 1", "\t\tif x:\n\t\t\treturn 1", PY.replace("return", "if x:\n            return")),
        (PY, "def f(self):\n    return 1", "def f(self):\n    x()\n    return 1", PY.replace("return", "x()\n        return")),
        (PY, "    return 1", "    x()\n    return 1", PY.replace("return", "x()\n        return")),
        (PY, " return 1", " x()\n        return 1", PY.replace("return", "x()\n        return")),
        ("a\n  b\n", "    a\n      b\n", "    a\n      b\n    c\n", "a\n  b\nc\n"),
        ("a  \n \nb\n", "a\n\nb", "a\n\nc", "a  \n \nc\n"),
        ("a\nb\n", "a \nb ", "a \nc", "a\nc\n"),
        ("\ufeff\ta\r\n\tb\r\n", "    a\n    b\n", "    a\n    c\n", "\ufeff\ta\r\n\tc\r\n"),
        ("a\nb\n", "a\r\nb", "a\r\nc", "a\nc\n"),
        ("It’s “old” – see\u00a0it\n", 'It\'s "old" - see it', 'It\'s "new" - see it', "It’s “new” – see\u00a0it\n"),
        ('x = "a"\n', "x = “a”", "x = “b”", 'x = "b"\n'),
        ("#define A\t1\n", "#define A 1", "#define A 2", "#define A\t2\n"),
        (PY, "2\t    def f(self):\n3\t        return 1", "2\t    def g(self):\n3\t\n        pass", "class A:\n    def g(self):\n\n        pass\n"),
        (PY, "3\t        return 1", "        return 2", PY.replace("1", "2")),
        (PY, "        return 1", "3\t        return 2", PY.replace("1", "2")),
        ("1\ta\n2\tb\n", "2\tb", "2\tc\n3\td", "1\ta\n2\tc\n3\td\n"),
    ],
    ids=[
        "spaces for tabs", "two spaces for a tab", "no indentation and spaces", "tabs for spaces",
        "no indentation", "too little indentation", "part of the indentation",
        "too much indentation", "trailing space in the file",
        "trailing space in old", "BOM and CRLF", "CRLF in old", "straight for curly",
        "curly for straight", "a tab inside", "numbers in both", "numbers in old", "numbers in new",
        "a table's own numbers",
    ],
)  # fmt: skip
def test_an_unambiguous_slip_gives_the_edit_that_was_meant(text, old, new, expected):
    assert edited(text, old, new) == expected


@pytest.mark.parametrize(
    ("text", "old", "new", "hint"),
    [
        (GO, "    if a {\n        once()", "", "Line 3 is close: it has '\\t\\tone()' where you have '        once()'"),
        (GO, "    if a {\n    one()", "    two()\n    three()", "it has '\\tif a {' where you have '    if a {'"),
        ("\ta()\nb\n\t\ta()\n", "    a()", "    c()", "more than once, at lines 1, 3"),
        (GO, "        one()", "\t\tone()", "it has '\\t\\tone()'"),
        ("say “a”\n", 'say "a"', 'say "a" "b"', "it has 'say “a”'"),
        ("a = 1\u200b\nb\n", "a = 1\nb", "", "it has 'a = 1\\u200b'"),
        ("x" * 300 + "left\n", "x" * 300 + "right", "", "xleft' where you have"),
        ("one\ntwo", "two\nthree", "", "The file ends at line 2"),
        ("1\ta\n2\tb\n", "2\t2\tb", "2\tc", "numbers of its own"),
        ("value = compute(everything)\n", "value = 1", "value = compute(everything)", "there already"),
    ],
)  # fmt: skip
def test_a_doubtful_edit_is_refused_with_the_real_difference(text, old, new, hint):
    with pytest.raises(Refusal) as refusal:
        edited(text, old, new)
    assert hint in str(refusal.value)


@given(st.lists(st.integers(1, 4), min_size=2, max_size=8), st.sampled_from([2, 4, 8]), st.data())
def test_typing_spaces_for_tabs_gives_what_typing_tabs_would(depths, width, data):
    lines = ["\t" * depth + f"line{n}()" for n, depth in enumerate(depths)]
    changed = list(lines)
    changed.insert(data.draw(st.integers(0, len(lines))), "\t" * data.draw(st.integers(0, 5)) + "x")
    old, new = "\n".join(lines), "\n".join(changed)
    text = f"top\n{old}\nend\n"
    assert edited(text, old.expandtabs(width), new.expandtabs(width)) == f"top\n{new}\nend\n"


@given(*[st.text('a1 \t\n\r“"\u00a0', max_size=12)] * 3)
def test_any_edit_is_made_or_refused_and_keeps_what_lies_around_it(text, old, new):
    try:
        result = edited(f"<\n{text}\n>", old, new)
    except Refusal:
        return
    assert (result[0], result[-1]) == ("<", ">")


async def test_replace_all_and_notes_on_odd_indentation(use_tools, workspace):
    write_files(workspace, {"a": "x\r\nx\r\n", "b": GO, "c": PY})
    every, mixed, shallow = await use_tools(
        call("edit", path="a", old="x", new="y\nz", replace_all=True),
        call("edit", path="b", old="one()", new="one()\n        two()"),
        call("edit", path="c", old="return 1", new="x()\nreturn 1"),
    )
    assert every == "Edited a. Replaced in 2 places."
    assert (workspace / "a").read_bytes() == b"y\r\nz\r\ny\r\nz\r\n"
    assert "indented with tabs" in mixed
    assert "your next one by less" in shallow


async def test_numbers_copied_into_a_new_file_are_dropped_but_a_table_keeps_its_own(
    use_tools, workspace
):
    write_files(workspace, {"a.py": "one\n\ntwo\n"})
    numbered = "1\tone\n2\t\n3\ttwo\n"
    files = {"copy.py": numbered, "names.tsv": numbered, "ids.txt": "1\tAda\n2\tBo\n"}
    shown, *_ = await use_tools(
        call("read", path="a.py"), *(call("write", path=n, content=c) for n, c in files.items())
    )
    assert shown == numbered
    stored = {name: (workspace / name).read_text() for name in files}
    assert stored == files | {"copy.py": "one\n\ntwo\n"}


@pytest.mark.parametrize("encoding", ["cp1252", "shift_jis"])
async def test_a_line_that_is_not_utf_8_is_edited_with_every_other_byte_kept(
    server, run, workspace, encoding
):
    word = "café" if encoding == "cp1252" else "日本語"
    content = f'{word} = "\\xe9" # old\r\n{word}\r\n'.encode(encoding)
    write_files(workspace, {"a": content})

    def edit_what_was_read(seen):
        line = seen.last.split("\n")[1].removeprefix("1\t")
        return call("edit", path="a", old=line, new=line.replace("old", "new"))

    in_utf_8 = call("edit", path="a", old="new", new="né")
    server.plays(orchestrator=[call("read", path="a"), edit_what_was_read, in_utf_8])
    await run("go", settings={"mode": "auto"})
    assert (workspace / "a").read_bytes() == content.replace(b"old", b"new")
    assert "wrong encoding" in server.requests[-1].last


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
async def test_utf_16_is_read_edited_and_written_as_utf_16(use_tools, workspace, encoding):
    write_files(workspace, {"a": "\ufeffé\r\ntwo\r\n".encode(encoding)})
    shown, _, written = await use_tools(
        call("read", path="a"),
        call("edit", path="a", old="two", new="2"),
        call("write", path="a", content="é\n2\nü\n"),
    )
    assert (shown.split("\n", 1)[1], written) == ("1\té\n2\ttwo\n", "Edited a.")
    assert (workspace / "a").read_bytes() == "\ufeffé\r\n2\r\nü\r\n".encode(encoding)


PLOT = {"output_type": "display_data", "data": {"image/png": "QUJD" * 5000, "text/plain": ["<Figure>"]}}  # fmt: skip
PRINTED = {"output_type": "stream", "name": "stdout", "text": [f"{n}\n" for n in range(100)]}
FAILED = {"output_type": "error", "ename": "KeyError", "evalue": "'x'", "traceback": ["\x1b[31mred"]}  # fmt: skip
CELLS = [
    {"cell_type": "markdown", "id": "a", "metadata": {}, "source": ["Café\n", f"![](data:image/png;base64,{'QUJD' * 99})"]},
    {"cell_type": "code", "id": "b", "metadata": {"tags": ["t"]}, "outputs": [PLOT], "source": ["x = 1\n", 'plot("x")']},
    {"cell_type": "code", "id": "c", "metadata": {}, "outputs": [PRINTED, FAILED], "source": "loop()\n"},
]  # fmt: skip
NOTEBOOK = {"cells": CELLS, "metadata": {"kernel": "k"}, "nbformat": 4, "nbformat_minor": 5}
STORED = json.dumps(NOTEBOOK, indent=1, ensure_ascii=False) + "\n"


async def test_a_notebook_is_shown_as_cells_with_short_outputs(use_tools, workspace):
    write_files(workspace, {"n.ipynb": STORED, "broken.ipynb": "{\n<<<<<<< ours\n"})
    shown, broken = await use_tools(call("read", path="n.ipynb"), call("read", path="broken.ipynb"))
    assert '4\t‹cell 2: code›\n5\tx = 1\n6\tplot("x")\n7\t‹out› <Figure>\n' in shown
    assert all(part in shown for part in ("image/png, not shown", "90 more lines", "KeyError: 'x'"))
    assert "QUJD" not in shown and "\x1b" not in shown and len(shown) < 700
    assert broken == "1\t{\n2\t<<<<<<< ours\n"


@pytest.mark.parametrize(
    "saved",
    [STORED, "\ufeff" + STORED.replace("\n", "\r\n"), json.dumps(NOTEBOOK, indent="\t")],
    ids=["Jupyter", "BOM and CRLF", "tabs and escapes"],
)
async def test_editing_cells_changes_nothing_else_in_the_file(use_tools, workspace, saved):
    write_files(workspace, {"n.ipynb": saved})
    await use_tools(
        call("edit", path="n.ipynb", old='x = 1\nplot("x")', new='x = 2\nplot("x")'),
        call("edit", path="n.ipynb", old="Caf", new="Th"),
    )
    expected = saved.replace("x = 1", "x = 2").replace("Caf", "Th")
    assert (workspace / "n.ipynb").read_bytes() == expected.encode()


async def test_cells_are_added_and_removed_and_a_notebook_is_created(server, run, workspace):
    write_files(workspace, {"n.ipynb": STORED})

    def write_back(seen):
        before, _, rest = seen.last.partition("1\t‹cell 1")
        return call("write", path="n.ipynb", content=before + "1" + rest[rest.index("\t‹cell 2") :])

    changes = [
        call(
            "edit", path="n.ipynb", old="‹cell 2: code›", new="‹cell: code›\nnew()\n‹cell 2: code›"
        ),
        call("write", path="n.ipynb", content=json.dumps(NOTEBOOK | {"cells": []})),
        call("write", path="m.ipynb", content="‹cell: markdown›\n# Title\n"),
    ]
    server.plays(orchestrator=[changes, call("read", path="n.ipynb"), write_back])
    await run("go", settings={"mode": "auto"})
    added, *kept = json.loads((workspace / "n.ipynb").read_text())["cells"]
    assert (added["source"], added["outputs"], kept) == (["new()"], [], CELLS[1:])
    assert "JSON would replace the outputs" in server.requests[-1].results[1]
    assert json.loads((workspace / "m.ipynb").read_text())["cells"][0]["source"] == ["# Title"]
