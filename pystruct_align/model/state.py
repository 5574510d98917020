"""The stored form of an ordered model and its weights. docs/formats.rst describes it."""

from typing import Any

import numpy as np

from ..streams import ItemEncoder, check_names, check_shapes
from .ordered import OrderedAssignmentModel
from .terms import Terms
from .whitening import Whitening

State = dict[str, Any]

_PARAMETERS = ("background", "measure")
_WHITENING = {
    "mean": ("features",),
    "scale": ("features",),
    "axes": ("axes", "features"),
    "main": ("features", "main"),
}
_TERMS = {
    "length": (),
    "reaches": (4,),
    "knots": ("knots",),
    "pieces": ("knots", 2, "length features"),
    "item_mean": ("dims",),
    "item_scale": (),
}
_SHAPES: dict[str, Any] = {
    **{f"whitening.{name}": axes for name, axes in _WHITENING.items()},
    **{f"terms.{name}": axes for name, axes in _TERMS.items()},
    "w": ("weights",),
    "gain": (),
}


def write(model: OrderedAssignmentModel, w: np.ndarray) -> State:
    terms = model.terms_
    return {
        "parameters": {name: getattr(model, name) for name in _PARAMETERS},
        **terms.encoder.get_state(),
        **{f"whitening.{name}": getattr(terms.whitening, name) for name in _WHITENING},
        **{f"terms.{name}": getattr(terms, name) for name in _TERMS},
        "w": w,
        "gain": model._gain(),
    }


def read(state: State) -> tuple[OrderedAssignmentModel, np.ndarray]:
    encoder = ItemEncoder.from_state(state)
    check_names(state, ["parameters", *encoder.get_state(), *_SHAPES])
    check_names(state["parameters"], _PARAMETERS)
    check_shapes(state, _SHAPES, dims=encoder.n_dims)
    model = OrderedAssignmentModel(**state["parameters"])
    model._validate_params()
    model.terms_ = _terms(state, encoder)
    model.size_joint_feature = model.terms_.size
    model._weights(state["w"])
    # The gain depends on how the model was trained, which the new one does not know.
    return model, state["w"] * (state["gain"] / model._gain())


def _terms(state: State, encoder: ItemEncoder) -> Terms:
    whitening = Whitening(**{name: state[f"whitening.{name}"] for name in _WHITENING})
    terms = Terms(encoder, whitening, **{name: state[f"terms.{name}"] for name in _TERMS})
    for counts in (terms.reaches, terms.knots):
        if counts.dtype != np.int64 or not 0 < counts.min() <= counts.max() < 1 << 31:
            raise ValueError("terms.reaches and terms.knots must be whole numbers of frames")
    if terms.knots[0] != 1 or (np.diff(terms.knots) <= 0).any() or terms.length < 1:
        raise ValueError("terms.knots must rise from 1, and terms.length must be at least 1")
    return terms
