"""What the user has let the caller do. The caller is a model, and nothing it sends widens this."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from swarm_tui.agents.roster import WRITING_TOOLS
from swarm_tui.errors import Refusal
from swarm_tui.models.names import LOCAL
from swarm_tui.settings import Settings
from swarm_tui.settings.load import load_settings
from swarm_tui.swarm.keys import files_named_by
from swarm_tui.swarm.options import SwarmOptions, items_of
from swarm_tui.swarm.planning import Draft
from swarm_tui.text import one_line
from swarm_tui.workspace.root import Root, is_secret
from swarm_tui.workspace.sandbox import sandbox_problem

_ASK_THE_USER = "Only the user can change that, on the command line of `swarm-tui mcp`"


@dataclass(frozen=True)
class Leave:
    workspace: Path
    flags: Mapping[str, Any]
    """For every session. They hold the mode and `allow`, so no config file can loosen those."""
    settings: Settings
    models: tuple[str, ...]
    """Those that the caller may name. The first is the default."""

    @classmethod
    def given(cls, workspace: Path, flags: Mapping[str, Any], models: Sequence[str]) -> Self:
        """Read the user's command line. Raises `UsageError` for a wrong setting."""
        workspace = workspace.resolve()
        flags = dict(flags)
        if models:
            flags["model"] = models[0]
        # A loose mode or `allow` in the config was set with the user at the keyboard in mind.
        if "mode" not in flags:
            is_read_only = load_settings(workspace, flags).settings.mode == "spec-draft"
            flags["mode"] = "spec-draft" if is_read_only else "ask"
        flags.setdefault("allow", ",".join(WRITING_TOOLS))
        settings = load_settings(workspace, flags).settings
        return cls(workspace, flags, settings, tuple(models) or (settings.model or LOCAL,))

    def check_request(self, options: SwarmOptions) -> None:
        """Refuse what must not even be looked at. Blocks."""
        self._check_models([*items_of(options.model), *filter(None, [options.escalate])])
        root = Root(self.workspace, self.workspace)
        for path in files_named_by(self.workspace, options.claim):
            relative = root.relative(root.resolve(str(path)))
            if is_secret(relative):
                raise Refusal(f"{relative} is a secret file, so its lines cannot be keys.")

    async def check_draft(self, draft: Draft) -> None:
        """Refuse a swarm that needs an approval, since nobody is there to give one."""
        # The caller may be able to write an agent file, so a type's own model is no exception.
        self._check_models([model for _, model in draft.seats])
        if self.settings.mode == "unsafe":
            return
        allowed = {name.lower() for name in self.settings.allow}
        if draft.has_writers and allowed.isdisjoint(WRITING_TOOLS):
            raise Refusal(
                f"Members may only read here. {_ASK_THE_USER}, with --allow write,edit,bash."
            )
        if not draft.commands:
            return
        if "bash" not in allowed:
            raise Refusal(
                "No command may run here, so there can be no check, gate or tests. "
                f"{_ASK_THE_USER}, by adding bash to --allow."
            )
        if problem := await asyncio.to_thread(sandbox_problem):
            raise Refusal(
                f"No sandbox works here ({problem}), so there can be no check, gate or tests. "
                "Tell the user that `swarm-tui doctor` shows the remedy."
            )

    def _check_models(self, wanted: Sequence[str]) -> None:
        """Another model may be dearer, have no price for the budget, or be another company's."""
        for model in wanted:
            if model not in self.models:
                raise Refusal(
                    f"Members may use only {', '.join(self.models)}, and not {one_line(model, 80)}. "
                    f"{_ASK_THE_USER}, by adding it to --model."
                )
