"""A terminal at 200×50, driven over one control-mode connection."""

import queue
import shlex
import subprocess
import threading
import time
from contextlib import suppress

import psutil


class Terminal:
    def __init__(self, socket, command, folder):
        self._tmux = ["tmux", "-u", "-f", "/dev/null", "-S", str(socket)]
        self._typed = 0
        self._output = queue.SimpleQueue()
        # It waits for a line, so that tmux's own start is not timed. Only the program may echo.
        script = f"stty -echo; echo ready; read line; exec {shlex.join(command)}"
        self._client = subprocess.Popen(
            [
                *self._tmux,
                "-C",
                "new-session",
                "-x",
                "200",
                "-y",
                "50",
                "-c",
                folder,
                "sh",
                "-c",
                script,
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        threading.Thread(target=self._read, daemon=True).start()
        self._send("set -s escape-time 0")
        self.wait_for(b"ready", 5)
        self._root = psutil.Process(int(self._ask("display", "-p", "#{pane_pid}")))

    def _read(self):
        with open(self._client.stdout.fileno(), "rb", closefd=False) as lines:
            for line in lines:
                if line.startswith(b"%output"):
                    self._output.put((time.monotonic(), line))

    def _send(self, command):
        self._client.stdin.write(command.encode() + b"\n")

    def _ask(self, *words):
        return subprocess.run([*self._tmux, *words], capture_output=True, text=True).stdout

    def screen(self):
        return self._ask("capture-pane", "-p")

    def press(self, key):
        """Returns when it was pressed."""
        while not self._output.empty():
            self._output.get()
        pressed = time.monotonic()
        self._send(f"send-keys {key}")
        return pressed

    def enter(self, line):
        time.sleep(0.1)  # Text straight after the last line's enter would look like a paste.
        self._send(f"send-keys -l {shlex.quote(line)}")
        time.sleep(0.7)  # Some programs take an enter straight after text for part of a paste.
        return self.press("Enter")

    def wait_for(self, text, seconds):
        """When `text` was written, or None."""
        deadline = time.monotonic() + seconds
        with suppress(queue.Empty):
            while (remaining := deadline - time.monotonic()) > 0:
                at, line = self._output.get(timeout=remaining)
                if text in line:
                    return at
        return None

    def launch(self):
        """Seconds until a typed key is echoed."""
        started = self.press("Enter")
        while time.monotonic() - started < 60:
            self._send("send-keys Q")
            self._typed += 1
            if at := self.wait_for(b"Q", 0.02):
                return at - started
        raise TimeoutError(self.screen())

    def settle(self):
        """Empty the prompt again, and wait until the program has finished starting."""
        time.sleep(1)
        for _ in range(self._typed):
            self.press("BSpace")
            time.sleep(0.02)
        for _ in range(20):
            if self.cpu_percent(1) < 10:
                return

    def echo_times(self, presses):
        """In milliseconds. Neither letter occurs in the streams or in an escape sequence."""
        times = []
        for number in range(presses):
            key = "QZ"[number % 2]
            pressed = self.press(key)
            times.append(((self.wait_for(key.encode(), 1) or pressed + 1) - pressed) * 1000)
            time.sleep(0.03)
            self.press("BSpace")
            time.sleep(0.041)
        return times

    def _processes(self):
        return [self._root, *self._root.children(recursive=True)]

    def cpu_percent(self, seconds):
        def used():
            return sum(sum(process.cpu_times()[:4]) for process in self._processes())

        before, started = used(), time.monotonic()
        time.sleep(seconds)
        return 100 * (used() - before) / (time.monotonic() - started)

    def own_cpu_percent(self, seconds):
        """Counts the app and its sandboxes' keepers, and not the `yes` that members run."""
        lasting = {}
        for process in self._processes():
            with suppress(psutil.Error):
                if process.name() != "yes":
                    lasting[process] = sum(process.cpu_times()[:2])
        started, used = time.monotonic(), 0
        time.sleep(seconds)
        for process, before in lasting.items():
            with suppress(psutil.Error):
                used += sum(process.cpu_times()[:2]) - before
        return 100 * used / (time.monotonic() - started)

    def count_of(self, name):
        found = 0
        for process in self._processes():
            with suppress(psutil.Error):
                found += process.name() == name
        return found

    def megabytes(self):
        return sum(process.memory_full_info().pss for process in self._processes()) / 1e6

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(psutil.Error):
            for process in self._processes():
                with suppress(psutil.Error):
                    process.kill()
        self._ask("kill-server")
        self._client.wait()
