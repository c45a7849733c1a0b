"""The workspace's AGENTS.md, which every agent is given."""

from pathlib import Path

from swarm_tui.errors import Refusal, UsageError
from swarm_tui.files import read_user_file
from swarm_tui.workspace.root import Root, is_secret

MAX_CHARS = 100_000


def project_instructions(workspace: Path) -> str:
    found = sorted(path for path in workspace.glob("[aA]*") if path.name.lower() == "agents.md")
    if not found:
        return ""
    root = Root(workspace, workspace)
    try:
        # It could be a link to a file that must not be sent to a model.
        path = root.resolve(found[0].name)
        if is_secret(root.relative(path)):
            raise ValueError("it is a link to a secret file")
        text = read_user_file(path).strip()
        if len(text) > MAX_CHARS:
            raise ValueError(f"it is over the limit of {MAX_CHARS:,} characters")
    except (Refusal, ValueError) as error:
        raise UsageError(f"{found[0].name} was not loaded: {str(error).rstrip('.')}.") from None
    return f"The project's AGENTS.md:\n{text}" if text else ""
