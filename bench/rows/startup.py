"""What profiling adds to a process that does nothing, from start to exit."""

from functools import partial

from bench.lab import Lab, Program
from bench.profilers import FLIGHT_RECORDER, GPERFTOOLS, Profiler
from bench.row import Metric, Row, Trial, adds_at_most, adds_fraction_of_peer
from bench.samples import count_jfr, require_count

_INTERVAL_MS = 10
_CONTROL_CPU_MS = 500
_MIN_CONTROL_SAMPLES = 0.9 * _CONTROL_CPU_MS / _INTERVAL_MS
_TIME = "start to exit"
_MEMORY = "peak RSS"


def _prepare(program: Program, more: str, lab: Lab, profiler: Profiler | None) -> Trial:
    file = lab.fresh_file(".jfr")
    options = f"event=cpu,interval={_INTERVAL_MS}ms,file={file}{more}"

    def launch(*arguments: float) -> dict[str, float]:
        file.unlink(missing_ok=True)
        report = lab.run(program, *arguments, profiler=profiler, options=options)
        return {_TIME: report["elapsed_ms"], _MEMORY: report["peak_rss_kib"] / 1024}

    # A timed run may be too short for a sample, so this one shows that the command line profiles.
    # It also fills the page cache.
    launch(_CONTROL_CPU_MS / 1000)
    if profiler is GPERFTOOLS or profiler is FLIGHT_RECORDER:
        # The first has a format of its own, and the second samples only Java code.
        require_count("bytes in the control run", file.stat().st_size if file.exists() else 0, 1)
    elif profiler:
        samples = count_jfr(file, lab.jdk)
        require_count("samples in the control run", samples, _MIN_CONTROL_SAMPLES)
    return launch


ROWS = (
    Row(
        name="startup-native",
        summary="a trivial preloaded process",
        baseline="no profiler",
        metrics=(Metric(_TIME, "ms", (adds_at_most(3, "ms"),)), Metric(_MEMORY, "MiB")),
        prepare=partial(_prepare, Program("hello"), ""),
        rounds=31,
        others=(GPERFTOOLS,),
    ),
    Row(
        name="startup-helper",
        summary="the same with four engines, as a script's helper under continuous profiling",
        baseline="no profiler",
        metrics=(Metric(_TIME, "ms", (adds_at_most(3, "ms"),)), Metric(_MEMORY, "MiB")),
        prepare=partial(_prepare, Program("hello"), ",nativemem=2m,nativelock=1ms,wall=1s,loop=1m"),
        rounds=31,
    ),
    Row(
        name="startup-java",
        summary="a hello-world JVM",
        baseline="no profiler",
        metrics=(
            Metric(_TIME, "ms", (adds_fraction_of_peer(3),)),
            Metric(_MEMORY, "MiB", (adds_fraction_of_peer(2),)),
        ),
        prepare=partial(_prepare, Program("Hello", is_java=True), ""),
        rounds=15,
        others=(FLIGHT_RECORDER,),
    ),
)
