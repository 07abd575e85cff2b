"""What a row of the benchmark is made of."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from bench.lab import Lab
from bench.profilers import Profiler

# Rows with threads, depth or classes run at these multiples of them.
SCALES = (1, 10)

# Makes one checked run, and returns a value for each of the row's metrics, by name.
Trial = Callable[[], Mapping[str, float]]


class Figures(NamedTuple):
    """One metric's value for each contender."""

    baseline: float
    libprof: float
    peer: float
    others: tuple[float, ...] = ()  # Of Row.others, and then of Row.variants.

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
    # Works it out from a contender's values and the baseline's, if no trial gives it.
    derive: Callable[[Mapping[str, float], Mapping[str, float]], float] | None = None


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
    # Further profilers that can do the same.
    others: tuple[Profiler, ...] = ()
    # Options with which libprof runs again, each as a further contender.
    variants: tuple[str, ...] = ()


NO_WORSE_THAN_PEER = Target("no worse than the peer", lambda f: f.libprof <= f.peer)
LESS_THAN_EACH_PEER = Target("less than each peer", lambda f: f.libprof < min(f.peer, f.others[0]))


def under(limit: float, unit: str) -> Target:
    return Target(f"under {limit:g} {unit}", lambda f: f.libprof < limit)


def scaled_name(name: str, scale: int) -> str:
    return name if scale == 1 else f"{name}-x{scale}"


def adds_at_most(limit: float, unit: str) -> Target:
    return Target(f"adds at most {limit:g} {unit}", lambda f: f.added <= limit)


def adds_fraction_of_peer(divisor: int) -> Target:
    return Target(
        f"adds at most 1/{divisor} of what the peer adds",
        lambda f: f.added <= f.peer_added / divisor,
    )
