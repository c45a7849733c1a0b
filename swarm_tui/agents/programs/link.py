"""Our end of the protocol with one running program, and what each way of failing means."""

import asyncio
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from time import monotonic
from typing import Any, Protocol, TypeVar

from acp import PROTOCOL_VERSION, RequestError, schema
from acp.connection import Connection
from pydantic import BaseModel, ValidationError

from swarm_tui.agents.programs.tool_server import Address
from swarm_tui.messages import UserMessage
from swarm_tui.models.protocol import ModelError
from swarm_tui.settings.programs import SERVER, Program
from swarm_tui.text import one_line, short_duration
from swarm_tui.workspace.guest import RunningGuest

M = TypeVar("M", bound=BaseModel)
START_SECONDS = 90
MAX_STRAY_LINES = 100
"""Lines in a row that are no message. A few are usual, such as a banner."""
_NOT_SIGNED_IN, _OUT_OF_QUOTA = -32000, -32003
_EXIT_SECONDS = 1
_REPLAY_PAUSE_SECONDS = 0.3


class Listener(Protocol):
    def updated(self, update: BaseModel) -> None: ...

    async def permits(self, call: schema.ToolCallUpdate) -> bool: ...


class _Lines:
    """The SDK's own transport would put up with rubbish for ever, and with a line of any length."""

    def __init__(self, guest: RunningGuest) -> None:
        self._guest = guest
        self.stray = ""
        """The first of the lines since the last message."""
        self.has_given_up = False
        self.heard_at = monotonic()

    async def send(self, message: dict[str, Any]) -> None:
        self._guest.writer.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> dict[str, Any] | None:
        # A flood is always ready to be read, and would starve every other task.
        await asyncio.sleep(0)
        for _ in range(MAX_STRAY_LINES):
            try:
                line = await self._guest.reader.readline()
            except ValueError:
                self.stray = "a line without an end"
                break
            except OSError:
                return None
            if not line:
                return None
            with suppress(ValueError, RecursionError):
                if isinstance(message := json.loads(line), dict) and "jsonrpc" in message:
                    self.stray, self.heard_at = "", monotonic()
                    return message
            self.stray = self.stray or one_line(line[:1000].decode(errors="replace"), 100)
        self.has_given_up = True
        return None

    async def close(self) -> None:
        """The sandbox closes the stream."""


class Link:
    """Its requests raise `ModelError`. A fault before the first prompt is fatal."""

    def __init__(
        self, program: Program, guest: RunningGuest, listener: Listener, mode: str | None
    ) -> None:
        self.mode = mode
        self.session = ""
        self.model = ""
        """The program's own model, if it names one."""
        self.can_steer = False
        self._program = program
        self._guest = guest
        self._listener = listener
        self._lines = _Lines(guest)
        self._connection = Connection(self._handle, self._lines)
        self._abilities = schema.AgentCapabilities()
        self._is_working = False

    @property
    def silent_seconds(self) -> float:
        return monotonic() - self._lines.heard_at

    def forgive_silence(self) -> None:
        self._lines.heard_at = monotonic()

    async def open(
        self, earlier: str | None, tools: Address, options: Mapping[str, Any], patience: float
    ) -> None:
        """Take up the earlier session if the program still has it, or else begin a new one."""
        seconds = min(START_SECONDS, patience)
        try:
            async with asyncio.timeout(seconds):
                await self._greet()
                await self._open_session(earlier, tools, options)
        except TimeoutError:
            raise self.hung(seconds) from None
        self._is_working = True

    async def prompt(self, message: UserMessage) -> dict[str, Any]:
        """Return the response as it came, since the SDK's type for it leaves the usage out."""
        return await self._request("session/prompt", self._with_text(message))

    async def steer(self, message: UserMessage) -> bool:
        """Add to the running turn, and say whether there still was one."""
        only_if_running = {"_meta": {"steering": {"idleBehavior": "promptRequired"}}}
        try:
            answer = await self._request(
                "_session/steering", self._with_text(message) | only_if_running
            )
        except ModelError:
            return False
        return answer.get("outcome") == "injected"

    async def cancel(self) -> None:
        with suppress(ConnectionError):
            await self._connection.send_notification("session/cancel", {"sessionId": self.session})

    async def let_finish(self) -> None:
        """Give it a moment to store its session."""
        with suppress(OSError):
            self._guest.writer.write_eof()
        await asyncio.wait([self._guest.ended], timeout=_EXIT_SECONDS)

    async def close(self) -> None:
        await self._connection.close()

    def hung(self, seconds: float) -> ModelError:
        if self._lines.stray:
            return self._rubbish(self._lines.stray)
        return self._fault(
            f"did not answer for {short_duration(seconds)}, so it was ended. Check that it works "
            "in a terminal, or raise limits.programSilenceSeconds."
        )

    async def _greet(self) -> None:
        program = self._program
        hello = {"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}}
        answer = self._parsed(schema.InitializeResponse, await self._request("initialize", hello))
        version = answer.agent_info.version if answer.agent_info else ""
        if _numbers(version) < _numbers(program.oldest_version):
            needed = f"is too old: it is {one_line(version, 40) or 'of no stated version'}"
            raise self._fault(
                f"{needed}, and {program.oldest_version} is needed. {program.how_to_install}."
            )
        if answer.protocol_version != PROTOCOL_VERSION:
            raise self._fault(
                f"speaks version {answer.protocol_version} of the Agent Client Protocol, and "
                f"swarm-tui speaks {PROTOCOL_VERSION}. Update the one that is behind."
            )
        self._abilities = answer.agent_capabilities or self._abilities
        mcp = self._abilities.mcp_capabilities
        if not (mcp and mcp.http):
            raise self._fault("cannot use MCP over HTTP, so it cannot reach the board. Update it.")
        self.can_steer = dig(answer.field_meta, "steering", "supported") is True

    async def _open_session(
        self, earlier: str | None, tools: Address, options: Mapping[str, Any]
    ) -> None:
        header = {"name": "Authorization", "value": tools.authorization}
        server = {"type": "http", "name": SERVER, "url": tools.url, "headers": [header]}
        about = {"cwd": str(self._guest.folder), "mcpServers": [server], "_meta": options}
        answer = await self._take_up(earlier, about) if earlier else None
        if earlier and answer is not None:
            self.session = earlier
        else:
            answer = await self._request("session/new", about)
            self.session = self._parsed(schema.NewSessionResponse, answer).session_id
        self.model = _model_in(answer)
        if self.mode and dig(answer, "modes", "currentModeId") not in (None, self.mode):
            wanted = {"sessionId": self.session, "modeId": self.mode}
            await self._request("session/set_mode", wanted)

    async def _take_up(self, session: str, about: dict[str, Any]) -> dict[str, Any] | None:
        abilities = self._abilities.session_capabilities
        with suppress(ModelError):
            if abilities and abilities.resume is not None:
                return await self._request("session/resume", about | {"sessionId": session})
            if self._abilities.load_session:
                answer = await self._request("session/load", about | {"sessionId": session})
                # A load replays the conversation, and Gemini CLI goes on with that after it answers.
                while (pause := _REPLAY_PAUSE_SECONDS - self.silent_seconds) > 0:  # noqa: ASYNC110
                    await asyncio.sleep(pause)
                return answer
        return None

    def _with_text(self, message: UserMessage) -> dict[str, Any]:
        # A leading slash would make it a command of the program's, such as /logout.
        is_like_command = message.text.lstrip().startswith("/")
        blocks = [{"type": "text", "text": "Message: " * is_like_command + message.text}]
        takes = self._abilities.prompt_capabilities
        for image in message.images if takes and takes.image else ():
            blocks.append({"type": "image", "mimeType": image.media_type, "data": image.data})
        return {"sessionId": self.session, "prompt": blocks}

    async def _request(self, method: str, parameters: Mapping[str, Any]) -> dict[str, Any]:
        self.forgive_silence()
        try:
            answer = await self._connection.send_request(method, parameters)
        except RequestError as error:
            raise self._refusal(error) from None
        except ConnectionError:
            raise await self._breakdown() from None
        return answer if isinstance(answer, dict) else {}

    async def _handle(self, method: str, parameters: Any, is_notification: bool) -> Any:
        if method == "session/update" and self._is_working:
            # Updates of kinds that are newer than the SDK are of no use to us.
            with suppress(ValidationError):
                self._listener.updated(schema.SessionNotification.model_validate(parameters).update)
        if is_notification:
            return None
        if method != "session/request_permission":
            raise RequestError.method_not_found(method)
        request = schema.RequestPermissionRequest.model_validate(parameters)
        # Never "always": the program would remember that, and the next request would not reach us.
        kind = "allow_once" if await self._listener.permits(request.tool_call) else "reject_once"
        chosen = next((option for option in request.options if option.kind == kind), None)
        if chosen is None:
            return {"outcome": {"outcome": "cancelled"}}
        return {"outcome": {"outcome": "selected", "optionId": chosen.option_id}}

    def _parsed(self, shape: type[M], answer: dict[str, Any]) -> M:
        try:
            return shape.model_validate(answer)
        except ValidationError:
            raise self._rubbish(one_line(json.dumps(answer), 100)) from None

    def _refusal(self, error: RequestError) -> ModelError:
        title, name = self._program.title, self._program.name
        said = one_line(f"{error} {json.dumps(error.data) if error.data else ''}", 400).rstrip(".")
        if error.code == _NOT_SIGNED_IN:
            return ModelError(
                f"{title} is not signed in ({said}). {self._program.sign_in}. It gets none of "
                f"swarm-tui's API keys, unless the setting programs.{name}.env gives it one.",
                "fatal",
            )
        if error.code == _OUT_OF_QUOTA:
            return ModelError(
                f"{title} is out of quota ({said}). Resume when it has more.", "fatal"
            )
        return self._fault(f"reported an error: {said}. Check that it works in a terminal.")

    async def _breakdown(self) -> ModelError:
        if not self._lines.has_given_up:
            await asyncio.wait([self._guest.ended], timeout=_EXIT_SECONDS)
        if self._lines.has_given_up or not self._guest.ended.done():
            return self._rubbish(self._lines.stray or "a malformed message")
        printed = f" It printed: {self._lines.stray}" if self._lines.stray else ""
        remedy = "" if self._is_working else f" {self._program.how_to_install}."
        ending = self._guest.ended.result()
        return self._fault(f"{ending}{printed} Check that it works in a terminal.{remedy}")

    def _rubbish(self, sample: str) -> ModelError:
        return self._fault(
            f"printed something other than the Agent Client Protocol ({sample}). "
            f"{self._program.how_to_install}."
        )

    def _fault(self, what: str) -> ModelError:
        text = f"{self._program.title} {what}"
        return ModelError(text, "rejected" if self._is_working else "fatal")


def dig(value: object, *path: str | int) -> Any:
    """Return what is at this path in JSON of an unknown shape, or None."""
    found: Any = value
    for step in path:
        try:
            found = found[step]
        except (LookupError, TypeError):
            return None
    return found


def _model_in(session: Mapping[str, Any]) -> str:
    options = session.get("configOptions")
    listed: Sequence[object] = options if isinstance(options, list) else ()
    chosen = [dig(each, "currentValue") for each in listed if dig(each, "category") == "model"]
    return str(dig(chosen, 0) or dig(session, "models", "currentModelId") or "")


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version)]
