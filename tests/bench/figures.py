# SPDX-License-Identifier: LGPL-2.1-or-later
"""What a benchmark row yields."""

from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Iterable


@dataclass(frozen=True)
class Figure:
    what: str  # with its unit
    ours: float
    perfs: float | None = None
    max_ratio: float | None = None  # of ours to perf's
    at_most: float | None = None
    at_least: float | None = None
    peer: str = "perf"  # whose figure perfs is

    @property
    def is_met(self) -> bool:
        return (
            (self.max_ratio is None or self.ours <= self.max_ratio * (self.perfs or 0))
            and (self.at_most is None or self.ours <= self.at_most)
            and (self.at_least is None or self.ours >= self.at_least)
        )

    def __str__(self) -> str:
        perfs = "" if self.perfs is None else f"{self.peer} {self.perfs:9.4g}"
        ratio = f"ratio {self.ours / self.perfs:6.3f}" if self.perfs else ""
        bounds = [("ratio <=", self.max_ratio), ("<=", self.at_most), (">=", self.at_least)]
        target = ", ".join(f"{words} {bound:.3g}" for words, bound in bounds if bound is not None)
        verdict = target and f"target {target}: {'met' if self.is_met else 'MISSED'}"
        return f"{self.what:42} {self.ours:9.4g}  {perfs:14}  {ratio:12}  {verdict}".rstrip()


# Takes an empty directory. Its docstring is its title.
Row = Callable[[Path], Iterable[Figure]]
