"""What a row of the benchmark is made of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from bench.lab import Lab, Profiler

# Makes one checked run, and returns a value for each of the row's metrics, by name.
Trial = Callable[[], Mapping[str, float]]


class Figures(NamedTuple):
    """One metric's value for each contender."""

    baseline: float
    libprof: float
    peer: float

    @property
    def added(self) -> float:
        return self.libprof - self.baseline

    @property
    def peer_added(self) -> float:
        return self.peer - self.baseline


@dataclass(frozen=True)
class Target:
    text: str
    is_met: Callable[[Figures], bool]


@dataclass(frozen=True)
class Metric:
    name: str
    unit: str
    targets: tuple[Target, ...] = ()


@dataclass(frozen=True)
class Row:
    name: str
    summary: str
    baseline: str
    metrics: tuple[Metric, ...]
    # Called once for each contender; the baseline has no profiler.
    prepare: Callable[[Lab, Profiler | None], Trial]
    rounds: int
    # False if the peer has nothing like it. Its figures are then NaN.
    has_peer: bool = True


NO_WORSE_THAN_PEER = Target("no worse than the peer", lambda f: f.libprof <= f.peer)


def adds_at_most(limit: float, unit: str) -> Target:
    return Target(f"adds at most {limit:g} {unit}", lambda f: f.added <= limit)


def adds_fraction_of_peer(divisor: int) -> Target:
    return Target(
        f"adds at most 1/{divisor} of what the peer adds",
        lambda f: f.added <= f.peer_added / divisor,
    )
