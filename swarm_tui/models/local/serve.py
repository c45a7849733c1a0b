"""The child process: fetch the model, then serve it on loopback until the parent goes away."""

import json
import os
import sys
import threading
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from swarm_tui.errors import SwarmError

SMALL_WINDOW = 4096
"""For converted models, whose guided requests are short."""
GGUF_WINDOW = 16384
SLOTS = 4
SLOW_READER_BYTES = 1_000_000_000
"""A converted model of this size spends most of its time on reading its prompt."""
PROMPT_CACHE_MIB = 512


def main() -> None:
    # llama.cpp prints too, so the parent gets a channel of its own.
    channel = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    def tell(**fields: object) -> None:
        print(json.dumps(fields), file=channel, flush=True)

    order = json.loads(sys.stdin.readline())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        llama = _runtime()
        from swarm_tui.models.local.fetch import fetch, is_ready_made

        path = fetch(order["source"], lambda label, fraction: tell(label=label, fraction=fraction))
        tell(label="Starting the embedded model", fraction=None)
        server = _serve(
            llama,
            path,
            order["key"],
            order["window"],
            is_converted=not is_ready_made(order["source"]),
        )
        properties = _properties(server.listening_address, order["key"])
    except Exception as error:
        tell(problem=str(error))
        return
    tell(
        url=f"{server.listening_address}/v1",
        window=properties["default_generation_settings"]["n_ctx"],
        calls_tools="tools" in properties["chat_template"],
        slots=properties["total_slots"],
    )
    threading.Event().wait()


def _exit_with_parent() -> None:
    """The pipe closes however the parent ends, also when it is killed."""
    os.read(0, 1)
    os._exit(0)


def _runtime() -> Any:
    try:
        import xllamacpp
    except ImportError as error:
        advice = "Install libgomp (Debian: libgomp1)" if "gomp" in str(error) else "Use ollama:NAME"
        raise SwarmError(f"the embedded runtime does not load ({error}). {advice}.") from None
    return xllamacpp


def _serve(llama: Any, path: Path, key: str, window: int | None, *, is_converted: bool) -> Any:
    params = llama.CommonParams()
    params.model.path = str(path)
    params.hostnames, params.port, params.api_keys = ["127.0.0.1"], 0, [key]
    # Side by side, each slot would read its own copy of a prompt that rivals share.
    takes_turns = is_converted and path.stat().st_size > SLOW_READER_BYTES
    params.n_parallel = 1 if takes_turns else SLOTS
    params.cache_ram_mib = PROMPT_CACHE_MIB if takes_turns else 0
    params.n_ctx = params.n_parallel * (window or (SMALL_WINDOW if is_converted else GGUF_WINDOW))
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _threads()
    params.ui, params.verbosity = False, 1
    try:
        return llama.Server(params)
    except RuntimeError:
        raise SwarmError(f"llama.cpp cannot load {path}. Is it a whole GGUF file?") from None


def _threads() -> int:
    usable = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 2
    # On larger machines half are hyperthreads or efficiency cores, which only slow it down.
    return usable if usable <= 4 else min(usable // 2, 8)


def _properties(address: str, key: str) -> Any:
    connection = HTTPConnection(urlsplit(address).netloc)
    connection.request("GET", "/props", headers={"Authorization": f"Bearer {key}"})
    return json.load(connection.getresponse())


if __name__ == "__main__":
    main()
