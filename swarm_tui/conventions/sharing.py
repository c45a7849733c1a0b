"""Which files may be sent to a model without asking, and the record of those that were not."""

from dataclasses import dataclass

from swarm_tui.files import PROJECT_FOLDER
from swarm_tui.settings.places import Place
from swarm_tui.workspace.root import is_off_limits, is_secret


@dataclass(frozen=True)
class LeftOut:
    source: str
    cause: str
    is_fault: bool = True
    """A fault is reported at every start. Anything else is only listed by `doctor`."""

    def __str__(self) -> str:
        return f"{self.source} was not loaded: {self.cause.rstrip('.')}."


def refuse_secrets(place: Place) -> None:
    """Raises `ValueError` if the file is, or is a link to, one that a model must not be sent."""
    if place.leads_outside:
        return  # Reading it is refused anyway, with a better cause.
    relative = place.real.relative_to(place.top or "/").as_posix()
    # The rest of our own folder holds the journals, and a config that may have a key.
    is_private = is_off_limits(relative.replace(f"{PROJECT_FOLDER}/agents/", ""))
    if is_secret(relative) or (place.top and is_private):
        raise ValueError("it is a secret file, or a link to one")


def read_shareable(place: Place) -> str:
    """Raises `ValueError` with the cause."""
    refuse_secrets(place)
    return place.read()
