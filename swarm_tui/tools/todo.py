"""`todo`: an agent's own list of what it has to do."""

from collections.abc import Sequence
from typing import Literal

from swarm_tui import events as ev
from swarm_tui.errors import Refusal
from swarm_tui.records import Todo
from swarm_tui.text import one_line
from swarm_tui.tools.protocol import Arguments, Tool, ToolContext, ToolOutput, tool

TODO = "todo"
MAX_TODOS = 30
MAX_TODO_CHARS = 200


class Entry(Arguments):
    text: str
    status: Literal["pending", "in_progress", "completed"] = "pending"


class Todos(Arguments):
    todos: list[Entry]


def todo_tool(log: ev.Log) -> Tool:
    async def todo(arguments: Todos, context: ToolContext) -> ToolOutput:
        """Keep a to-do list for a job of three steps or more. The user sees it. `todos` replaces
        the whole list: up to 30 entries, each a `text` of up to 200 characters and a `status`.
        Update it as you go, in the same reply as your next tool call.
        """
        entries = arguments.todos
        if len(entries) > MAX_TODOS:
            raise Refusal(f"The list may have {MAX_TODOS} entries. Join some, or drop done ones.")
        for number, entry in enumerate(entries, 1):
            if not entry.text.strip() or len(entry.text) > MAX_TODO_CHARS:
                raise Refusal(f"Give entry {number} a text of 1 to {MAX_TODO_CHARS} characters.")
        todos = tuple(Todo(one_line(entry.text, MAX_TODO_CHARS), entry.status) for entry in entries)
        log.emit(ev.TodosSet(context.agent, todos))
        return ToolOutput(f"{_completed(todos)} of {len(todos)} completed.")

    return tool(TODO, todo, uses_files=False)


def _completed(todos: Sequence[Todo]) -> int:
    return sum(todo.status == "completed" for todo in todos)


def restate_todos(todos: Sequence[Todo]) -> str:
    """Returns the list as its agent is told it after compaction, or nothing if all is done."""
    if _completed(todos) == len(todos):
        return ""
    return f"Your to-do list:\n{checklist(todos)}"


def checklist(todos: Sequence[Todo]) -> str:
    """Returns the list as Markdown."""
    marks = {"pending": "[ ]", "in_progress": "[ ] (in progress)", "completed": "[x]"}
    return "\n".join(f"- {marks[todo.status]} {one_line(todo.text)}" for todo in todos)


def todo_progress(todos: Sequence[Todo]) -> str:
    """Returns how many are done and the one in hand, as in `2/5 Run the tests`."""
    if not todos:
        return ""
    started = [todo.text for todo in todos if todo.status == "in_progress"]
    waiting = [todo.text for todo in todos if todo.status == "pending"]
    in_hand = [*started, *waiting, "done"][0]
    return f"{_completed(todos)}/{len(todos)} {one_line(in_hand)}"
