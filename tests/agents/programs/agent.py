"""A small agent program for the tests. It speaks ACP, and the scripted server is its model.

It runs as a script, with the standard library alone, so that it starts at once. Its model may call
`write`, `bash`, `todo`, any tool of the MCP server, and `misbehave`. The variable QUIRKS holds JSON
that changes how it introduces itself.
"""

import json
import os
import queue
import re
import subprocess
import sys
import threading
import traceback
import urllib.request
import uuid
from pathlib import Path

QUIRKS = json.loads(os.getenv("QUIRKS", "{}"))
SESSIONS = Path.home() / "sessions"
USD_PER_CALL = 0.25
answers = queue.SimpleQueue()
printing = threading.Lock()


def print_line(line):
    with printing:
        print(line, flush=True)


def send(**message):
    print_line(json.dumps({"jsonrpc": "2.0", **message}))


def post(url, body, headers):
    kinds = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    request = urllib.request.Request(url, json.dumps(body).encode(), kinds | headers)
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with without_proxy.open(request) as response:
        return response.read().decode()


class Session:
    def __init__(self, about):
        self.id = about.get("sessionId") or uuid.uuid4().hex
        self.folder = Path(about["cwd"])
        self.server = about["mcpServers"][0]
        self.options = about.get("_meta")
        self.file = SESSIONS / self.id
        self.messages = json.loads(self.file.read_text()) if "sessionId" in about else []
        self.is_cancelled = False
        self.calls = 0

    def add(self, role, content):
        self.messages.append({"role": role, "content": content})
        SESSIONS.mkdir(exist_ok=True)
        draft = SESSIONS / uuid.uuid4().hex
        draft.write_text(json.dumps(self.messages))
        draft.replace(self.file)

    def update(self, kind, /, **fields):
        update = {"sessionUpdate": kind, **fields}
        send(method="session/update", params={"sessionId": self.id, "update": update})

    def mcp(self, method, **params):
        headers = {header["name"]: header["value"] for header in self.server["headers"]}
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return json.loads(post(self.server["url"], body, headers))["result"]

    def ask_model(self):
        """Show the reply, and return its calls."""
        text = "\n".join(message["content"] for message in self.messages)
        headers = {"X-Swarm-Agent": re.findall(r"You are ([\w-]+-\d+)", text + "You are any-1")[0]}
        if keys := re.findall(r"Your key: ([\w/:]+(?:\.\w+)*)", text):
            headers["X-Swarm-Key"] = keys[-1]
        body = {"messages": self.messages, "tools": self.mcp("tools/list")["tools"]}
        body |= {"server": self.server, "options": self.options, "session": self.id}
        stream = post(os.environ["MODEL_URL"] + "/chat/completions", body, headers)
        self.calls += 1
        calls = []
        for chunk in map(json.loads, re.findall(r"^data: (\{.*)", stream, re.MULTILINE)):
            delta = chunk["choices"][0]["delta"] if chunk["choices"] else {}
            for field, kind in (("content", "message"), ("reasoning_content", "thought")):
                if field in delta:
                    content = {"type": "text", "text": delta[field]}
                    self.update(f"agent_{kind}_chunk", content=content)
            for part in delta.get("tool_calls", ()):
                if "id" in part:
                    calls.append([part["function"]["name"], ""])
                calls[-1][1] += part["function"].get("arguments", "")
        return [(name, json.loads(arguments)) for name, arguments in calls]

    def prompt(self, text):
        self.is_cancelled, before = False, self.calls
        self.add("user", text)
        while not (self.is_cancelled or "call no more tools" in self.messages[-1]["content"]):
            calls = self.ask_model()
            if not calls:
                break
            for name, arguments in calls:
                self.add("tool", self.run(name, arguments))
        cost = {"amount": self.calls * USD_PER_CALL, "currency": "USD"}
        self.update("usage_update", used=100, size=1000, cost=cost)
        made = self.calls - before
        usage = {"inputTokens": 100 * made, "outputTokens": 10 * made, "totalTokens": 110 * made}
        return {"stopReason": "end_turn", "usage": usage}

    def run(self, name, arguments):
        if name in ("write", "bash", "todo", "misbehave"):
            return getattr(self, name)(**arguments)
        return self.mcp("tools/call", name=name, arguments=arguments)["content"][0]["text"]

    def write(self, path, content):
        def store():
            (self.folder / path).write_text(content)
            return "Written."

        diff = {"type": "diff", "path": str(self.folder / path), "newText": content}
        return self.if_permitted(store, title=f"Write {path}", kind="edit", content=[diff])

    def bash(self, command):
        def execute():
            streams = {"stdin": subprocess.DEVNULL, "stderr": subprocess.STDOUT}
            script = ["sh", "-c", f"{command}\ntrue"]
            return subprocess.check_output(script, cwd=self.folder, text=True, **streams)

        given = {"command": command}
        return self.if_permitted(execute, title="Shell", kind="execute", rawInput=given)

    def if_permitted(self, act, **call):
        call["toolCallId"] = uuid.uuid4().hex
        self.update("tool_call", **call)
        kinds = ("allow_always", "allow_once", "reject_once")
        options = [{"optionId": kind, "name": kind, "kind": kind} for kind in kinds]
        question = {"sessionId": self.id, "toolCall": call, "options": options}
        send(id=call["toolCallId"], method="session/request_permission", params=question)
        is_allowed = answers.get()["outcome"].get("optionId") == "allow_once"
        output = act() if is_allowed else "Rejected."
        status = "completed" if is_allowed else "failed"
        self.update(
            "tool_call_update", toolCallId=call["toolCallId"], status=status, rawOutput=output
        )
        return output

    def todo(self, todos):
        entries = [{"content": t["text"], "status": t["status"], "priority": "high"} for t in todos]
        self.update("plan", entries=entries)
        return "Noted."

    def misbehave(self, how):
        misbehave(how)
        return "Survived."


def misbehave(how):
    if how == "crash":
        print("Segmentation \x1b[31mfault", file=sys.stderr, flush=True)
        os._exit(139)
    if how == "malformed":
        send(method="session/update", params={"update": {"sessionUpdate": "plan", "entries": 7}})
        send(id=999, result=None)
        send(id="x", method="fs/read_text_file", params={"path": "a"})
        print_line("A banner.")
        return
    while how == "rubbish":
        print_line("\x1b[2Jrubbish [/b]")
    threading.Event().wait()


def introduce():
    if how := QUIRKS.get("at_start"):
        misbehave(how)
    return {
        "protocolVersion": QUIRKS.get("protocol", 1),
        "agentInfo": {"name": "small", "version": QUIRKS.get("version", "99.0")},
        "agentCapabilities": {
            "mcpCapabilities": {"http": QUIRKS.get("http", True)},
            "sessionCapabilities": {} if QUIRKS.get("forgets") else {"resume": {}},
        },
        "_meta": {"steering": {"supported": QUIRKS.get("steers", True)}},
    }


def work(session, number, text):
    try:
        send(id=number, result=session.prompt(text))
    except Exception:
        # A fault of this script must fail the test, and not hang it.
        traceback.print_exc()
        os._exit(1)


def serve():
    for message in map(json.loads, sys.stdin):
        method, number, params = message.get("method"), message.get("id"), message.get("params")
        if method == "initialize":
            send(id=number, result=introduce())
        elif method == "session/new" and QUIRKS.get("signed_out"):
            send(id=number, error={"code": -32000, "message": "Authentication required"})
        elif method in ("session/new", "session/resume"):
            session = Session(params)
            send(id=number, result={"sessionId": session.id})
        elif method == "session/prompt":
            arguments = (session, number, params["prompt"][0]["text"])
            threading.Thread(target=work, args=arguments, daemon=True).start()
        elif method == "_session/steering":
            session.add("user", params["prompt"][0]["text"])
            send(id=number, result={"outcome": "injected"})
        elif method == "session/cancel":
            session.is_cancelled = True
        elif "result" in message:
            answers.put(message["result"])


if __name__ == "__main__":
    serve()
    os._exit(0)
