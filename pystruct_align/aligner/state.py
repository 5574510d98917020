"""The stored form of a fitted aligner. docs/formats.rst describes it.

Every entry is named here, so that no change to a class can change the format by accident.
"""

from typing import Any

import numpy as np

from ..oracle import N_PARTS
from ..streams import ItemEncoder, check_names, check_shapes
from .confidence import Trust
from .context import Context
from .cues import LabelCues
from .decoding import Ensemble
from .durations import Durations
from .emission import Emission
from .filler import Filler
from .frontend import FrameSpace
from .grammar import Grammar
from .items import ItemSpace
from .landmarks import N_KINDS, Landmarks, n_place_features
from .levels import Levels
from .model import Model

State = dict[str, Any]

# The others (n_jobs, scheduler, verbose) describe a machine. A file must not choose where frames are sent.
PARAMETERS = ("allow_missing", "background", "max_duration", "min_duration", "ridge", "supervised_weight")

# Version 3. For each part, its entries and their shapes; a name stands for a size that they share.
# Version 2 is read in the same way: it has no landmarks, and one more label cue that nothing uses.
_FRAMES = {
    "centre": ("features",),
    "scale": ("features",),
    "knots": ("knots", "features"),
    "values": ("knots", "features"),
    "matrix": ("features", "kept"),
    "radius": (),
    "compression": (),
    "stillness": (),
}
_LEVELS = {"usual": (7, "features"), "deviation": (7, "features")}
_CONTEXT = {"axes": ("columns", "axes"), "centre": ("context",), "scale": ("context",)}
_EMISSION = {
    "means": ("dims", N_PARTS, "width"),
    "gap_means": ("components", "width"),
    "gap_weights": ("components",),
    "precision": ("width", "width"),
    "sharpness": (),
    "offset_items": ("width",),
}
_DURATIONS = {
    "lengths": ("dims",),
    "mean": (4,),
    "spread": (4,),
    "empty": (4,),
    "heading": (),
    "closing": (),
    "learns_gaps": (),
}
_FILLER = {"means": ("prototypes", "width"), "shares": ("prototypes",), "prices": (2,)}
_GRAMMAR = {"vectors": ("classes", "dims"), "transitions": ("words", "words"), "intercept": (), "slope": ()}
_LANDMARKS = {"axes": ("columns", "edge_axes"), "step": (), "weights": ("edge_dims", "place_features")}
_LABEL_CUES = dict.fromkeys(("consensus", "information", "variety", "anchored"), ("dims",))


def write(parameters: dict[str, Any], ensemble: Ensemble) -> State:
    state: State = {
        "version": 3,
        "parameters": {name: parameters[name] for name in PARAMETERS},
        **ensemble.items.encoder.get_state(),
        "items.kept": ensemble.items.kept,
        "items.scale": ensemble.items.scale,
        "units_per_item": ensemble.units_per_item,
        "votes": ensemble.votes,
        "trust.corpus": ensemble.trust.corpus,
        "trust.n_recordings": ensemble.trust.n_recordings,
        "trust.usual_misfit": ensemble.trust.usual_misfit,
        "trust.usual_residual": ensemble.trust.usual_residual,
        "trust.coefficients": ensemble.trust.coefficients,
    }

    def put(prefix: str, part: Any, entries: dict[str, tuple]) -> None:
        state.update({f"{prefix}.{name}": getattr(part, name) for name in entries})

    put("frames", ensemble.frames, _FRAMES)
    if ensemble.frames.levels is not None:
        put("levels", ensemble.frames.levels, _LEVELS)
    if ensemble.context is not None:
        put("context", ensemble.context, _CONTEXT)
    if ensemble.grammar is not None:
        put("grammar", ensemble.grammar, _GRAMMAR)
    if ensemble.landmarks is not None:
        put("landmarks", ensemble.landmarks, _LANDMARKS)
    put("trust.labels", ensemble.trust.labels, _LABEL_CUES)
    for index, model in enumerate(ensemble.models):
        put(f"model{index}.emission", model.emission, _EMISSION)
        put(f"model{index}.durations", model.durations, _DURATIONS)
        put(f"model{index}.filler", model.filler, _FILLER)
    return state


def read(state: State) -> tuple[dict[str, Any], Ensemble]:
    check_names(state["parameters"], PARAMETERS)
    if "version" not in state:
        state = _from_version_1(state)
    encoder = ItemEncoder.from_state(state)
    items = ItemSpace(encoder, state["items.kept"], state["items.scale"])
    n_features, n_kept = state["frames.matrix"].shape
    n_context = 2 * state["context.axes"].shape[1] if "context.axes" in state else 0
    sizes = {"dims": items.n_dims, "features": n_features, "columns": n_kept + 1, "context": n_context}
    sizes["width"] = n_kept + 1 + n_context

    def get(prefix: str, entries: dict[str, tuple]) -> dict[str, Any]:
        check_shapes(state, {f"{prefix}.{name}": axes for name, axes in entries.items()}, **sizes)
        return {name: state[f"{prefix}.{name}"] for name in entries}

    levels = Levels(**get("levels", _LEVELS)) if "levels.usual" in state else None
    frames = FrameSpace(levels, **get("frames", _FRAMES))
    context = Context(**get("context", _CONTEXT)) if n_context else None
    models = []
    for index in range(len(state["votes"])):
        emission = Emission(**get(f"model{index}.emission", _EMISSION))
        durations = Durations(**get(f"model{index}.durations", _DURATIONS))
        models.append(Model(emission, durations, Filler(**get(f"model{index}.filler", _FILLER))))
    labels = LabelCues(**get("trust.labels", _LABEL_CUES))
    trust = Trust(
        labels,
        state["trust.corpus"],
        state["trust.n_recordings"],
        state["trust.usual_misfit"],
        state["trust.usual_residual"],
        state["trust.coefficients"],
    )
    grammar = None
    if "grammar.vectors" in state:
        sizes["words"] = len(state["grammar.vectors"]) + 1
        grammar = Grammar(**get("grammar", _GRAMMAR))
    landmarks = None
    if "landmarks.axes" in state:
        sizes["edge_dims"] = 2 * (items.n_dims - 1) + N_KINDS
        sizes["place_features"] = n_place_features(state["landmarks.axes"].shape[1])
        landmarks = Landmarks(**get("landmarks", _LANDMARKS))
    votes = state["votes"]
    ensemble = Ensemble(
        frames, context, items, state["units_per_item"], tuple(models), votes, trust, grammar, landmarks
    )
    return state["parameters"], ensemble


def _from_version_1(old: State) -> State:
    """Version 1 had a linear front end, no stillness and no filler, and one prior for both outer gaps."""
    matrix = old["frames.matrix"]
    n_dims = len(old["items.kept"]) + 1
    width = matrix.shape[1] + 1
    size = np.linalg.norm(matrix, axis=1)
    scale = 1 / np.where(size > 0, size, 1)
    limits = np.outer([-50.0, 0.0, 50.0], np.ones(len(scale)))
    state = {
        **{
            name: old[name]
            for name in ("parameters", "items.labels", "items.n_dims", "items.kept", "items.scale")
        },
        "units_per_item": 8.0,
        "votes": old["weights"],
        "frames.centre": old["frames.centre"],
        "frames.scale": scale,
        "frames.knots": limits,
        "frames.values": limits,
        "frames.matrix": (matrix * scale[:, None]).astype(np.float32),
        "frames.radius": 1.0,
        "frames.compression": 0.0,
        "frames.stillness": 0.0,
        **{f"trust.labels.{name}": np.zeros(n_dims) for name in _LABEL_CUES},
        "trust.corpus": {"variety": 1.0},
        "trust.n_recordings": 1,
        "trust.usual_misfit": 1.0,
        "trust.usual_residual": 100.0,  # It is not known, so no recording is taken to exceed it.
        # About the coefficients of version 1, where the share of noise in the map lowered the constant.
        "trust.coefficients": {
            "constant": -3.95 - 29.21 * min(old["model0.overfit"], 0.3) ** 2,
            "expected_jaccard": 4.34,
            "presence": 0.36,
            "neighbours": 0.2,
        },
    }

    def with_last_column(array: np.ndarray) -> np.ndarray:
        return np.concatenate([array, np.zeros_like(array[..., :1])], axis=-1)

    for index in range(len(old["weights"])):
        model = f"model{index}"
        precision = np.eye(width, dtype=np.float32)
        precision[:-1, :-1] = old[f"{model}.precision"]
        mean, spread, empty = old[f"{model}.priors"][[0, 1, 1, 2]].T
        state |= {
            f"{model}.emission.means": with_last_column(old[f"{model}.means"]),
            f"{model}.emission.gap_means": with_last_column(old[f"{model}.gap_means"]),
            f"{model}.emission.gap_weights": old[f"{model}.gap_weights"],
            f"{model}.emission.precision": precision,
            f"{model}.emission.sharpness": old[f"{model}.sharpness"],
            f"{model}.emission.offset_items": np.append(old[f"{model}.offset_items"], 1.0),
            f"{model}.durations.lengths": old[f"{model}.lengths"],
            f"{model}.durations.mean": mean,
            f"{model}.durations.spread": spread,
            f"{model}.durations.empty": empty,
            f"{model}.durations.heading": 0.0,
            f"{model}.durations.closing": 0.0,
            f"{model}.durations.learns_gaps": True,
            f"{model}.filler.means": np.zeros((0, width), np.float32),
            f"{model}.filler.shares": np.zeros(0, np.float32),
            f"{model}.filler.prices": np.zeros(2),
        }
    return state
