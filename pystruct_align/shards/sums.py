"""Adding up the shards' results so that the rounding does not depend on who adds which.

Results are added along one binary tree over the shards' numbers. A worker adds the subtrees that it
holds whole, and so sends a few sums however many shards it has.
"""

from collections.abc import Callable, Iterable
from functools import reduce
from operator import add
from typing import Any, NamedTuple

Step = Callable[..., tuple[Any, Any]]


class Part(NamedTuple):
    """The summed results of ``size`` shards, from number ``first`` on."""

    first: int
    size: int
    sums: tuple


Run = Callable[[Step, tuple], Iterable[Part]]  # Runs a step, with its arguments, on all shards.


def _add(left: Part, right: Part) -> Part:
    return Part(left.first, left.size + right.size, tuple(map(add, left.sums, right.sums)))


def merge(parts: Iterable[Part]) -> list[Part]:
    """The largest whole subtrees that consecutive parts make."""
    stack: list[Part] = []
    for part in parts:
        while stack and stack[-1].size == part.size and stack[-1].first % (2 * part.size) == 0:
            part = _add(stack.pop(), part)
        stack.append(part)
    return stack


def total(parts: Iterable[Part]) -> tuple:
    return reduce(_add, merge(parts)).sums
