"""The options that ``align`` and ``compare`` share."""

from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any


@dataclass
class Inputs:
    """The options that say what to read, and how to turn it into streams."""

    path: Path
    fps: Fraction | None
    script: Path | None
    times: Path | None
    tier: str | None
    recursive: bool
    text: str | None
    video: str | None
    sound: bool
    window: float | None
    step: float | None
    device: str
    cache: Path | None
    background: Any
    jobs: int | None
    scheduler: str | None
    min_duration: float | None = None
    max_duration: float | None = None
    allow_missing: bool = False
