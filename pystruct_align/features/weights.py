"""Which weights the name of a pretrained model stands for, so that the same ones can be found again."""

import hashlib
import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Self

from ..extras import require
from .cache import fingerprint

# A model on the hub has one of these, whose place in the hub's cache tells the commit.
_FIRST_FILES = ("config.json", "modules.json", "adapter_config.json")
# Weights, settings and vocabularies.
_MODEL_SUFFIXES = (".safetensors", ".bin", ".json", ".txt", ".model", ".jinja")


@dataclass(frozen=True)
class Weights(ABC):
    """One version of a pretrained model."""

    name: str  # As the user gave it.

    @abstractmethod
    def load(self, loader: Callable[..., Any]) -> Any:
        """Point one of Hugging Face's loaders at these weights."""

    @abstractmethod
    def found_again(self) -> Self:
        """The same weights, as they can be reached now. Raises ValueError if they cannot."""


@dataclass(frozen=True)
class HubWeights(Weights):
    """A repository on the Hugging Face hub, at one commit."""

    repository: str
    revision: str

    def load(self, loader: Callable[..., Any]) -> Any:
        return loader(self.repository, revision=self.revision)

    def found_again(self) -> Self:
        if os.path.exists(self.repository):
            raise ValueError(
                f"{os.path.abspath(self.repository)}: this would be loaded in place of the hub's "
                f"{self.repository!r}, with which the features were fitted. Rename it, or work elsewhere."
            )
        return self


@dataclass(frozen=True)
class FolderWeights(Weights):
    """A folder, and a hash of the model in it."""

    folder: str
    sha256: str

    def load(self, loader: Callable[..., Any]) -> Any:
        return loader(self.folder)

    def found_again(self) -> Self:
        """The same model: where it was, or else where its name leads from here."""
        folders = [folder for folder in (self.folder, os.path.abspath(self.name)) if os.path.isdir(folder)]
        for folder in folders:
            if _folder_hash(Path(folder)) == self.sha256:
                return replace(self, folder=folder)
        if folders:
            raise ValueError(
                f"{folders[0]}: the pretrained model here has changed since the features were fitted. "
                "Put the old one back, or fit again."
            )
        raise ValueError(
            f"{self.folder}: no such folder, but the features were fitted with the pretrained model in it. "
            f"Copy or link that model to {self.name}."
        )


def find_weights(name: str, extra: str, publisher: str | None = None) -> Weights:
    """The weights that a name stands for now. A name without a slash is first sought at the ``publisher``."""
    if os.path.isdir(name):
        return FolderWeights(name, os.path.abspath(name), _folder_hash(Path(name)))
    repositories = (f"{publisher}/{name}", name) if publisher and "/" not in name else (name,)
    return HubWeights(name, *_latest_commit(repositories, extra))


def weights_from_state(state: dict[str, Any]) -> Weights:
    """Undo ``dataclasses.asdict``, for values that came from a file."""
    if not all(isinstance(value, str) for value in state.values()):
        raise ValueError("its record of a pretrained model is not text")
    if "folder" in state:
        return FolderWeights(**state)
    weights = HubWeights(**state)
    if not re.fullmatch("[0-9a-f]{40}", weights.revision):
        raise ValueError(f"{weights.revision!r} is not a commit")
    return weights


@cache
def _latest_commit(repositories: tuple[str, ...], extra: str) -> tuple[str, str]:
    """The first repository that exists, and its commit: the latest, or offline the one last downloaded."""
    download = require("huggingface_hub", extra).hf_hub_download
    errors = []
    for file in _FIRST_FILES:
        for repository in repositories:
            try:
                return repository, Path(download(repository, file)).parent.name
            except (OSError, ValueError) as error:
                errors.append(error)
    raise errors[0]


def _folder_hash(folder: Path) -> str:
    files = [*folder.iterdir(), *(file for part in _module_folders(folder) for file in part.rglob("*"))]
    hashes = {
        file.relative_to(folder).as_posix(): _file_hash(fingerprint(file))
        for file in files
        if file.suffix in _MODEL_SUFFIXES and not file.name.startswith(".") and file.is_file()
    }
    return hashlib.sha256(json.dumps(hashes, sort_keys=True).encode()).hexdigest()


def _module_folders(folder: Path) -> list[Path]:
    """The subfolders that a sentence model uses. Others, such as checkpoints, are no part of it."""
    listing = folder / "modules.json"
    try:
        modules = json.loads(listing.read_bytes()) if listing.is_file() else []
        used = {Path(module["path"]).parts[:1] for module in modules}
    except (ValueError, KeyError, TypeError):  # The loader will say what is wrong with it.
        return []
    return [part for part in folder.iterdir() if (part.name,) in used]


@cache
def _file_hash(identity: tuple[str, int, int, int]) -> str:
    path, *_ = identity
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
