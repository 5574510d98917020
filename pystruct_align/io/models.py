"""One file for a fitted estimator and its vocabularies, which holds only JSON and numbers."""

import json
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .files import atomic_write

FORMAT = "pystruct_align model"
VERSION = 3


class _Parts(NamedTuple):
    aligner: Any
    text: Any = None
    video: Any = None
    frame_rate: float | None = None


class SavedModel(_Parts):
    """What :func:`load_model` returns: the tuple ``(aligner, text, video, frame_rate)``, and ``lines``.

    These are the arguments of :func:`save_model`, except that a PyStruct learner comes back as a
    :class:`~pystruct_align.model.TrainedOrderedModel`. Whatever the method, ``aligner.predict(X)`` aligns.
    """

    lines: tuple[str, ...] = ()


def save_model(
    path: str | Path,
    aligner: Any,
    *,
    text: Any = None,
    video: Any = None,
    frame_rate: float | None = None,
    lines: Iterable[str] = (),
) -> None:
    """Write a fitted estimator to ``path``, atomically.

    Parameters
    ----------
    path : str or Path
    aligner : Aligner, DiscriminativeClustering, or any PyStruct learner of an OrderedAssignmentModel
    text, video : fitted transformers from :mod:`pystruct_align.features`, optional
        What made the item vectors and the frames. Without ``text``, the command line takes each line
        for a label.
    frame_rate : float, optional
        Frames a second of the training data, since durations are counted in frames.
    lines : iterable of str, optional
        The lines of all training scripts. With ``text``, ``pystruct-align transcribe`` needs them to
        say what it finds. Each is kept once.
    """
    parts = {}
    arrays: dict[str, np.ndarray] = {}
    aligner = _without_learner(aligner)
    for role, part in {"aligner": aligner, "text": text, "video": video}.items():
        if part is not None:
            kind = _class_name(role, part)
            state = part.get_state()
            names = [name for name, value in state.items() if isinstance(value, np.ndarray)]
            arrays |= {f"{role}/{name}.npy": state[name] for name in names}
            values = {name: value for name, value in state.items() if name not in names}
            parts[role] = {"class": kind, "values": values, "arrays": names}
    rate = None if frame_rate is None else float(frame_rate)
    header = {"format": FORMAT, "version": VERSION, "frame_rate": rate, "parts": parts}
    header["lines"] = _distinct(lines)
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
                    return _load_parts(archive, header)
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


def _without_learner(aligner: Any) -> Any:
    from ..model import OrderedAssignmentModel, TrainedOrderedModel

    if isinstance(aligner, OrderedAssignmentModel):
        raise TypeError(
            "An OrderedAssignmentModel holds no weights. Save the learner that was fitted with it."
        )
    if isinstance(getattr(aligner, "model", None), OrderedAssignmentModel):
        return TrainedOrderedModel.of(aligner)
    return aligner


def _classes(role: str) -> dict[str, Any]:
    """What a file may hold in a role, by name."""
    if role != "aligner":
        from ..features import TRANSFORMERS

        return TRANSFORMERS
    from ..aligner import Aligner
    from ..clustering import DiscriminativeClustering
    from ..model import TrainedOrderedModel

    return {kind.__name__: kind for kind in (Aligner, DiscriminativeClustering, TrainedOrderedModel)}


def _class_name(role: str, part: Any) -> str:
    if role == "aligner":
        for name, kind in _classes(role).items():
            if isinstance(part, kind):
                return name
    elif hasattr(part, "get_state"):
        return type(part).__name__
    raise TypeError(
        f"Cannot save {type(part).__name__} as the {role}: a model file holds an Aligner, a "
        "DiscriminativeClustering or a learner of an OrderedAssignmentModel, and transformers from "
        "pystruct_align.features. Use pickle for other estimators."
    )


def _distinct(lines: Iterable[str]) -> list[str]:
    listed = list(lines)
    if isinstance(lines, str) or not all(isinstance(line, str) for line in listed):
        raise TypeError("lines must be one flat list of strings.")
    return list(dict.fromkeys(listed))


def _load_parts(archive: zipfile.ZipFile, header: dict[str, Any]) -> SavedModel:
    if header["version"] == 1:  # It held only Aligners, but may name a subclass.
        header["parts"]["aligner"]["class"] = "Aligner"
    parts = {role: _load_part(archive, role, part) for role, part in header["parts"].items()}
    model = SavedModel(**parts, frame_rate=header["frame_rate"])
    model.lines = tuple(_distinct(header.get("lines", [])))
    return model


def _load_part(archive: zipfile.ZipFile, role: str, part: dict[str, Any]) -> Any:
    state = part["values"]
    for name in part["arrays"]:
        with archive.open(_member(archive, f"{role}/{name}.npy")) as member:
            state[name] = np.lib.format.read_array(member, allow_pickle=False)
            if member.read(1):  # reaching the end is what verifies the checksum
                raise ValueError(f"{name} has the wrong size")
    return _classes(role)[part["class"]].from_state(state)


def _member(archive: zipfile.ZipFile, name: str) -> zipfile.ZipInfo:
    """Refuse compressed members, so that loading takes no more memory than the file's size."""
    info = archive.getinfo(name)
    if info.compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} is compressed")
    return info
