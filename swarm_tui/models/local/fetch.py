"""Getting a GGUF file for a model's name. A half-made file never has the final name."""

import json
import re
import shutil
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

from swarm_tui.errors import SwarmError
from swarm_tui.models.local.families import family_of
from swarm_tui.models.local.process import Progress

_PREFERRED_QUANTISATIONS = ("q4_k_m", "q4_0", "q8_0", "")
_DESCRIPTIONS = ("config", "tokenizer", "tokenizer_config")


def is_ready_made(source: str) -> bool:
    return "gguf" in source.lower()


def stored_path(hub_id: str) -> Path:
    return user_cache_path("swarm-tui") / "models" / f"{hub_id.replace('/', '--')}.gguf"


def fetch(source: str, progress: Progress) -> Path:
    if source.lower().endswith(".gguf"):
        return Path(source)
    target = stored_path(source)
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_suffix(".lock")):
        if not target.exists():
            # A folder of our own, so that what an interrupted try left can be cleared.
            scratch = target.with_suffix(".unfinished")
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir()
            progress(f"Downloading {source}", 0)
            try:
                _make(source, scratch, progress).replace(target)
            except OSError as error:
                reason = str(error).strip().partition("\n")[0]
                raise SwarmError(f"{reason} Check the name, the network and the disk.") from None
            shutil.rmtree(scratch)
    return target


def _make(hub_id: str, scratch: Path, progress: Progress) -> Path:
    from swarm_tui.models.local.convert import convert

    def described(name: str) -> Any:
        return json.loads(_download(hub_id, name, scratch, lambda *_: None).read_bytes())

    if is_ready_made(hub_id):
        return _download(hub_id, _gguf_name(hub_id), scratch, progress)
    descriptions = [described(f"{name}.json") for name in _DESCRIPTIONS]
    family = family_of(descriptions[0], descriptions[-1])
    names = ["model.safetensors"]
    if family.is_sharded:
        names = sorted(set(described("model.safetensors.index.json")["weight_map"].values()))
    shards = [_download(hub_id, name, scratch, progress) for name in names]
    converted = scratch / "converted"
    convert(family, shards, descriptions, converted, progress)
    return converted


def _gguf_name(hub_id: str) -> str:
    from huggingface_hub import list_repo_files

    names = [
        name
        for name in list_repo_files(hub_id)
        if name.endswith(".gguf") and "mmproj" not in name and "-of-" not in name
    ]
    for quantisation in _PREFERRED_QUANTISATIONS:
        if name := next((name for name in names if quantisation in name.lower()), None):
            return name
    raise SwarmError("it holds no single-file GGUF model. Download one and use local:FILE.gguf.")


def _download(hub_id: str, name: str, folder: Path, progress: Progress) -> Path:
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    shard = re.search(r"-0*(\d+)-of-0*(\d+)", name)
    part = f", part {shard[1]} of {shard[2]}" if shard else ""

    class Reporting(tqdm):  # type: ignore[type-arg]
        def __init__(self, *args: Any, **options: Any) -> None:
            options.pop("name", None)
            options["disable"] = False
            super().__init__(*args, **options)

        def display(self, *args: Any, **options: Any) -> None:
            if self.total:
                label = f"Downloading {hub_id}{part} ({self.total / 1e6:,.0f} MB)"
                progress(label, self.n / self.total)

    return Path(hf_hub_download(hub_id, name, local_dir=folder, tqdm_class=Reporting))
