"""The stored form of a fitted DiscriminativeClustering. docs/formats.rst describes it."""

from dataclasses import asdict
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..streams import ItemEncoder, check_names, check_shapes
from .problem import Problem, Settings
from .solver import Solution

State = dict[str, Any]

# The others (n_jobs, scheduler, verbose) describe a machine.
_PARAMETERS = (
    "background",
    "band_penalty",
    "band_shape",
    "band_width",
    "duration",
    "duration_std",
    "fit_intercept",
    "max_iter",
    "ridge",
    "rounding",
    "standardize",
    "supervised_weight",
    "supervision",
    "tol",
)
_SHAPES = {
    "n_frames": (),
    "energy": (),
    "tie": (),
    "affine": ("rows", "columns"),
    "refitted": ("rows", "columns"),
    "history.objective": ("passes",),
    "history.gap": ("passes",),
    "converged": (),
}


def write(parameters: dict[str, Any], solution: Solution) -> State:
    problem = solution.problem
    parameters = parameters | asdict(problem.settings)  # As fitted, whatever was set since.
    return {
        "parameters": {name: parameters[name] for name in _PARAMETERS},
        **problem.encoder.get_state(),
        "n_frames": problem.n_frames,
        "energy": problem.energy,
        "tie": problem.tie,
        "affine": solution.affine,
        "refitted": solution.refitted,
        "history.objective": np.array(solution.history["objective"]),
        "history.gap": np.array(solution.history["gap"]),
        "converged": solution.converged,
    }


def read(state: State) -> tuple[dict[str, Any], Solution]:
    encoder = ItemEncoder.from_state(state)
    check_names(state, ["parameters", *encoder.get_state(), *_SHAPES])
    check_names(state["parameters"], _PARAMETERS)
    check_shapes(state, _SHAPES, rows=encoder.n_dims + 1)
    if not min(state["n_frames"], state["energy"], state["tie"]) > 0:
        raise ValueError("n_frames, energy and tie must be positive")
    settings = Settings.of(SimpleNamespace(**state["parameters"]))
    problem = Problem(settings, encoder, state["n_frames"], float(state["energy"]), float(state["tie"]))
    history = {name: state[f"history.{name}"].tolist() for name in ("objective", "gap")}
    solution = Solution(problem, state["affine"], state["refitted"], history, state["converged"])
    return state["parameters"], solution
