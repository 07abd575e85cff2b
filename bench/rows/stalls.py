"""The longest that an attach, or the end of a window, stops a running Java thread."""

import time
from functools import partial

from bench.commands import Background, run
from bench.lab import Lab
from bench.profilers import FLIGHT_RECORDER, JAVA_ENGINES, Profiler
from bench.row import SCALES, Metric, Row, Trial, scaled_name, under
from bench.samples import count_jfr, require_count

_CLASSES = 20_000
_THREADS = 50
_WINDOWS = 3
_ATTACH = Metric("longest pause at attach", "ms", (under(5, "ms"),))
_ROTATION = Metric("longest in a rotating second", "ms", (under(1, "ms"),))


def _longest_ms(ticker: Background, seconds: float) -> float:
    time.sleep(seconds)
    return int(ticker.ask()) / 1e6


def _trial(scale: int, lab: Lab, profiler: Profiler | None) -> dict[str, float]:
    for old in lab.scratch.glob("window-*"):
        old.unlink()
    command = lab.java("Ticker", profiler.attachable_flags() if profiler else [])
    with lab.start(*command, str(_CLASSES * scale), str(_THREADS * scale)) as ticker:
        ticker.read_line()
        options = f"{JAVA_ENGINES},loop=1s,file={lab.scratch}/window-%t.jfr"
        harmless = ["jcmd", str(ticker.pid), "VM.version"]
        run(lab.prof, *(profiler.start_words(ticker.pid, options) if profiler else harmless))
        attach = _longest_ms(ticker, 0.5)
        # Each of these seconds has one rotation, and the machine's own hiccups are rarer.
        seconds = sorted(_longest_ms(ticker, 1) for _ in range(_WINDOWS))
        run(lab.prof, "jcmd", str(ticker.pid), "GC.run")
        require_count("ms of pause for a full collection", _longest_ms(ticker, 0.1), 1)
    if profiler and profiler is not FLIGHT_RECORDER:
        windows = sorted(lab.scratch.glob("window-*"))
        require_count("windows", len(windows), 2)
        require_count("samples in a window", count_jfr(windows[0], lab.jdk), 30)
    return {_ATTACH.name: attach, _ROTATION.name: seconds[_WINDOWS // 2]}


def _prepare(scale: int, lab: Lab, profiler: Profiler | None) -> Trial:
    return partial(_trial, scale, lab, profiler)


ROWS = tuple(
    Row(
        name=scaled_name("stalls", scale),
        summary=f"four engines, {_CLASSES * scale} classes and {_THREADS * scale} threads",
        baseline="an attach that loads nothing",
        metrics=(_ATTACH, _ROTATION),
        prepare=partial(_prepare, scale),
        rounds=3,
        others=(FLIGHT_RECORDER,),
    )
    for scale in SCALES
)
