"""How long one CPU sample stops the sampled thread."""

from functools import partial

from bench.lab import Lab, Profiler, Program
from bench.row import NO_WORSE_THAN_PEER, Metric, Row, Trial, adds_fraction_of_peer
from bench.samples import count_collapsed, require_count

_DEPTH = 60
_SECONDS = 2
_INTERVAL_US = 250
_SAMPLE_TOLERANCE = 0.1
# Other interruptions, such as the kernel's tick, must stay a minority or they become the median.
_MAX_GAPS_PER_SAMPLE = 1.75

_NATIVE = Program("pause")
_JAVA = Program("Pause", is_java=True)
# For each program: a frame above the measured recursion, and the recursion's own frame.
_FRAMES = {_NATIVE: ("main", "Descend"), _JAVA: ("Pause.measure", "Pause.descend")}

_PAUSE = Metric("pause per sample", "us", (NO_WORSE_THAN_PEER, adds_fraction_of_peer(3)))
_BACKGROUND = Metric("other threads' CPU per sample", "us")


def _checked_values(report: dict[str, float], samples: float) -> dict[str, float]:
    due = report["cpu_us"] / _INTERVAL_US
    slack = due * _SAMPLE_TOLERANCE
    require_count("whole samples", samples, due - slack, due + slack)
    require_count("interruptions", report["gaps"], due - slack, due * _MAX_GAPS_PER_SAMPLE)
    values = {_PAUSE.name: report["median_gap_us"]}
    if "other_cpu_us" in report:
        values[_BACKGROUND.name] = report["other_cpu_us"] / samples
    return values


def _floor(lab: Lab) -> dict[str, float]:
    report = lab.run(_NATIVE, _DEPTH, _SECONDS, _INTERVAL_US * 1000, profiler=None, options="")
    return _checked_values(report, report["signals"])


def _profiled(program: Program, lab: Lab, profiler: Profiler) -> dict[str, float]:
    file = lab.fresh_file(".collapsed")
    options = f"event=cpu-clock,interval={_INTERVAL_US}us,jstackdepth=2048,file={file}"
    report = lab.run(program, _DEPTH, _SECONDS, profiler=profiler, options=options)
    outer, recursion = _FRAMES[program]
    whole = count_collapsed(file, lambda stack: outer in stack and stack.count(recursion) == _DEPTH)
    return _checked_values(report, whole)


def _prepare(program: Program, lab: Lab, profiler: Profiler | None) -> Trial:
    return partial(_profiled, program, lab, profiler) if profiler else partial(_floor, lab)


ROWS = (
    Row(
        name="pause-native",
        summary=f"a CPU sample of {_DEPTH} native frames",
        baseline="empty handler",
        metrics=(_PAUSE, _BACKGROUND),
        prepare=partial(_prepare, _NATIVE),
        rounds=7,
    ),
    Row(
        name="pause-java",
        summary=f"a CPU sample of {_DEPTH} compiled Java frames",
        baseline="empty handler",
        metrics=(_PAUSE,),
        prepare=partial(_prepare, _JAVA),
        rounds=7,
    ),
)
