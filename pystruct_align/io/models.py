"""One file for a fitted aligner and its vocabularies, which holds only JSON and numbers."""

import json
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .files import atomic_write

if TYPE_CHECKING:
    from ..aligner import Aligner

FORMAT = "pystruct_align model"
VERSION = 2


class SavedModel(NamedTuple):
    """What :func:`load_model` returns: the arguments of :func:`save_model`."""

    aligner: "Aligner"
    text: Any = None
    video: Any = None
    frame_rate: float | None = None


def save_model(
    path: str | Path,
    aligner: "Aligner",
    *,
    text: Any = None,
    video: Any = None,
    frame_rate: float | None = None,
) -> None:
    """Write a fitted aligner to ``path``, atomically.

    Parameters
    ----------
    path : str or Path
    aligner : Aligner
    text, video : fitted transformers from :mod:`pystruct_align.features`, optional
        What made the aligner's item vectors and frames. Without ``text``, the command line takes
        each line for a label.
    frame_rate : float, optional
        Frames a second of the training data, since the aligner counts durations in frames.
    """
    parts = {}
    arrays: dict[str, np.ndarray] = {}
    for role, part in {"aligner": aligner, "text": text, "video": video}.items():
        if part is not None:
            if not hasattr(part, "get_state"):
                raise TypeError(
                    f"Cannot save {type(part).__name__} as the {role}: a model file holds an Aligner and "
                    "transformers from pystruct_align.features. Use pickle for other estimators."
                )
            state = part.get_state()
            names = [name for name, value in state.items() if isinstance(value, np.ndarray)]
            arrays |= {f"{role}/{name}.npy": state[name] for name in names}
            values = {name: value for name, value in state.items() if name not in names}
            parts[role] = {"class": type(part).__name__, "values": values, "arrays": names}
    rate = None if frame_rate is None else float(frame_rate)
    header = {"format": FORMAT, "version": VERSION, "frame_rate": rate, "parts": parts}
    # Bare ZipInfos carry no date, so the same model gives the same bytes.
    with atomic_write(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("model.json"), json.dumps(header, default=np.generic.item))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load_model(path: str | Path) -> SavedModel:
    """Read a file written by :func:`save_model`. No code in the file is run.

    Raises ValueError if the file is damaged, is something else, or comes from a newer version.
    """
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                header = json.loads(archive.read(_member(archive, "model.json")))
                if header["format"] != FORMAT:
                    raise ValueError("another format")
                if header["version"] <= VERSION:
                    parts = {role: _load_part(archive, role, part) for role, part in header["parts"].items()}
                    return SavedModel(**parts, frame_rate=header["frame_rate"])
        # Damage surfaces as almost any exception, from zipfile, json, numpy or the parts themselves.
        except Exception as error:
            raise ValueError(
                f"{path}: not a pystruct_align model, or a truncated or damaged one ({error}). "
                "Copy or save it again."
            ) from error
    raise ValueError(
        f"{path}: saved by a newer pystruct_align, in version {header['version']} of the format; "
        f"this one reads up to version {VERSION}. Upgrade pystruct_align."
    )


def _load_part(archive: zipfile.ZipFile, role: str, part: dict[str, Any]) -> Any:
    state = part["values"]
    for name in part["arrays"]:
        with archive.open(_member(archive, f"{role}/{name}.npy")) as member:
            state[name] = np.lib.format.read_array(member, allow_pickle=False)
            if member.read(1):  # reaching the end is what verifies the checksum
                raise ValueError(f"{name} has the wrong size")
    if role == "aligner":
        from ..aligner import Aligner

        return Aligner.from_state(state)
    from ..features import TRANSFORMERS

    return TRANSFORMERS[part["class"]].from_state(state)


def _member(archive: zipfile.ZipFile, name: str) -> zipfile.ZipInfo:
    """Refuse compressed members, so that loading takes no more memory than the file's size."""
    info = archive.getinfo(name)
    if info.compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} is compressed")
    return info
