"""What a leak profile adds to each malloc and free, and a lock profile to each lock and unlock."""

import re
from collections.abc import Callable
from functools import partial

from bench.commands import run
from bench.lab import Lab, Program
from bench.profilers import Profiler
from bench.row import Metric, Row, Trial, adds_at_most
from bench.samples import count_jfr, require_count

_INTERVAL_BYTES = 512 * 1024
_PROGRAM = Program("hot_call")
_MALLOC = Metric("malloc and free", "ns", (adds_at_most(5, "ns"),))
_MUTEX = Metric("lock and unlock", "ns", (adds_at_most(2, "ns"),))

_Measure = Callable[[int, Lab, Profiler | None], dict[str, float]]


def _malloc(threads: int, lab: Lab, profiler: Profiler | None) -> dict[str, float]:
    file = lab.fresh_file(".jfr")
    options = f"nativemem={_INTERVAL_BYTES},live,file={file}"
    report = lab.run(_PROGRAM, threads, "malloc", profiler=profiler, options=options)
    if profiler:
        summary = run(lab.jdk / "bin/jfr", "summary", file)
        counts = dict(re.findall(r"profiler\.(Malloc|Free)\s+(\d+)", summary))
        due = report["bytes"] / _INTERVAL_BYTES
        slack = 5 * due**0.5
        # The peer loses samples on many threads, which only makes it cheaper.
        least = due - slack if profiler.name == "libprof" else due / 2
        require_count("sampled blocks", int(counts.get("Malloc", 0)), least, due + slack)
        require_count("frees", int(counts.get("Free", 0)), least)
    return {_MALLOC.name: report["pair_ns"]}


def _mutex(threads: int, lab: Lab, profiler: Profiler | None) -> dict[str, float]:
    file = lab.fresh_file(".jfr")
    # There is no wait to record, so CPU samples show that the profiler ran.
    options = f"event=cpu,interval=5ms,nativelock=10us,file={file}"
    report = lab.run(_PROGRAM, threads, "mutex", profiler=profiler, options=options)
    if profiler:
        require_count("CPU samples", count_jfr(file, lab.jdk), 1)
    return {_MUTEX.name: report["pair_ns"]}


def _prepare(measure: _Measure, threads: int, lab: Lab, profiler: Profiler | None) -> Trial:
    return partial(measure, threads, lab, profiler)


ROWS = tuple(
    Row(
        name=f"{name}-{threads}",
        summary=f"{work}, on {threads} thread{'s' * (threads > 1)}",
        baseline="no profiler",
        metrics=(metric,),
        prepare=partial(_prepare, measure, threads),
        # The peer's leak profile takes a minute on twenty threads.
        rounds=1 if (name, threads) == ("malloc", 20) else 5,
    )
    for name, work, metric, measure, counts in (
        ("malloc", "malloc and free under a leak profile", _MALLOC, _malloc, (1, 2, 20)),
        ("mutex", "an uncontended mutex under a lock profile", _MUTEX, _mutex, (1, 10)),
    )
    for threads in counts
)
