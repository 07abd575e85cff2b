"""Measures a row, and lays out its figures."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import isnan, nan
from statistics import median, quantiles

from bench.commands import BenchError
from bench.lab import Lab
from bench.profilers import Profiler
from bench.row import Figures, Metric, Row

# For each metric's name, the figures of each round.
Results = Mapping[str, Sequence[Figures]]


def further_contenders(row: Row, libprof: Profiler) -> list[Profiler]:
    return [*row.others, *map(libprof.with_option, row.variants)]


def measure(row: Row, lab: Lab, libprof: Profiler, peer: Profiler, rounds: int) -> Results:
    """Each round runs every contender once, and a different one goes first each time."""
    peers = [peer] if row.has_peer else []
    contenders = [None, libprof, *peers, *further_contenders(row, libprof)]
    names = [profiler.name if profiler else row.baseline for profiler in contenders]
    trials = {}
    for name, profiler in zip(names, contenders, strict=True):
        with _blame(name):
            trials[name] = row.prepare(lab, profiler)

    results: dict[str, list[Figures]] = {metric.name: [] for metric in row.metrics}
    for number in range(rounds):
        first = number % len(names)
        values = {}
        for name in names[first:] + names[:first]:
            with _blame(name):
                values[name] = trials[name]()
        for metric in row.metrics:
            measured = [_value(metric, values[name], values[row.baseline]) for name in names]
            if not row.has_peer:
                measured.insert(2, nan)
            results[metric.name].append(_figures(measured))
    return results


def _value(metric: Metric, own: Mapping[str, float], baseline: Mapping[str, float]) -> float:
    return metric.derive(own, baseline) if metric.derive else own[metric.name]


def _figures(values: Sequence[float]) -> Figures:
    baseline, libprof, peer, *others = values
    return Figures(baseline, libprof, peer, tuple(others))


def describe(metric: Metric, rounds: Sequence[Figures], names: Sequence[str]) -> Iterator[str]:
    """Yields the lines for one metric. The names are the contenders', in the order of Figures."""
    rows = [(f.baseline, f.libprof, f.peer, *f.others) for f in rounds]
    columns: list[Sequence[float]] = list(zip(*rows, strict=True))
    middles = [median(column) for column in columns]
    medians = _figures(middles)
    yield f"  {f'{metric.name}, {metric.unit}':<36}{'median':>9}  quartiles"
    for name, middle, column in zip(names, middles, columns, strict=True):
        if not isnan(middle):
            yield f"    {name:<34}{middle:9.2f}  {_quartiles(column)}"
    if isnan(medians.peer):
        yield f"    {'libprof / baseline':<34}{_ratio(medians.libprof, medians.baseline):>9}"
    else:
        above = _ratio(medians.added, medians.peer_added)
        yield f"    {'libprof / peer':<34}{_ratio(medians.libprof, medians.peer):>9}"
        yield f"    {'the same, above the baseline':<34}{above:>9}"
    for target in metric.targets:
        verdict = "met" if target.is_met(medians) else "MISSED"
        held = sum(map(target.is_met, rounds))
        yield f"    target: {target.text}: {verdict} (held in {held} of {len(rounds)} rounds)"


def _quartiles(values: Sequence[float]) -> str:
    if len(values) < 2:
        return "-"
    low, _, high = quantiles(values, method="inclusive")
    return f"{low:.2f} to {high:.2f}"


def _ratio(ours: float, peers: float) -> str:
    # A divisor that is printed as zero is noise.
    return f"{ours / peers:.2f}" if round(peers, 2) > 0 else "-"


@contextmanager
def _blame(contender: str) -> Iterator[None]:
    try:
        yield
    except BenchError as error:
        raise BenchError(f"{contender}: {error}") from error
