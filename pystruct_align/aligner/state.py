"""The stored form of a fitted aligner. docs/formats.rst describes it.

Every entry is named here, so that no change to a class can change the format by accident.
"""

from typing import Any

from ..streams import ItemEncoder
from .evidence import Model
from .reduction import FrameSpace, ItemSpace
from .training import Ensemble

# The others (n_jobs, scheduler, verbose) describe a machine. A file must not choose where frames are sent.
PARAMETERS = ("allow_missing", "background", "max_duration", "min_duration", "ridge", "supervised_weight")
_FRAMES = ("centre", "matrix", "rate")
_MODEL = (
    "means",
    "gap_means",
    "gap_weights",
    "precision",
    "sharpness",
    "item_noise",
    "overfit",
    "offset_items",
    "lengths",
    "priors",
)


def write(parameters: dict[str, Any], ensemble: Ensemble) -> dict[str, Any]:
    items = ensemble.items
    state = {
        "parameters": {name: parameters[name] for name in PARAMETERS},
        **{f"frames.{name}": getattr(ensemble.frames, name) for name in _FRAMES},
        "items.labels": items.encoder.labels and list(items.encoder.labels),
        "items.n_dims": items.encoder.n_dims,
        "items.kept": items.kept,
        "items.scale": items.scale,
        "weights": ensemble.weights,
    }
    for index, model in enumerate(ensemble.models):
        state |= {f"model{index}.{name}": getattr(model, name) for name in _MODEL}
    return state


def read(state: dict[str, Any]) -> tuple[dict[str, Any], Ensemble]:
    for name in state["parameters"]:
        if name not in PARAMETERS:
            raise ValueError(f"it sets {name!r}, which a saved model never does")
    encoder = ItemEncoder(state["items.labels"] and tuple(state["items.labels"]), state["items.n_dims"])
    models = (
        Model(**{name: state[f"model{index}.{name}"] for name in _MODEL})
        for index in range(len(state["weights"]))
    )
    return state["parameters"], Ensemble(
        FrameSpace(**{name: state[f"frames.{name}"] for name in _FRAMES}),
        ItemSpace(encoder, state["items.kept"], state["items.scale"]),
        tuple(models),
        state["weights"],
    )
