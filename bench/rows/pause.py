"""How long one CPU sample stops the sampled thread."""

from functools import partial

from bench.lab import Lab, Program
from bench.profilers import Profiler
from bench.row import SCALES, Metric, Row, Trial, adds_fraction_of_peer, scaled_name
from bench.samples import count_collapsed, require_count

_DEPTH = 60
_SECONDS = 2
_INTERVAL_US = 250
_SAMPLE_TOLERANCE = 0.1
_PEERS_LEAST_SHARE = 0.75
# Other interruptions, such as the kernel's tick, must stay a minority or they become the median.
_MAX_GAPS_PER_SAMPLE = 1.75

_NATIVE = Program("pause")
_JAVA = Program("Pause", is_java=True)
# For each program: a frame above the measured recursion, and the recursion's own frame.
_FRAMES = {_NATIVE: ("main", "Descend"), _JAVA: ("Pause.measure", "Pause.descend")}

_PAUSE = Metric("pause per sample", "us", (adds_fraction_of_peer(3),))
_PAUSE_ALONE = Metric(_PAUSE.name, "us")
_BACKGROUND = Metric("other threads' CPU per sample", "us")


def _checked_values(report: dict[str, float], samples: float, is_peer: bool) -> dict[str, float]:
    due = report["cpu_us"] / _INTERVAL_US
    slack = due * _SAMPLE_TOLERANCE
    # With deep stacks the peer takes fewer, which leaves its median pause as it is.
    least = due * _PEERS_LEAST_SHARE if is_peer else due - slack
    require_count("whole samples", samples, least, due + slack)
    require_count("interruptions", report["gaps"], least, due * _MAX_GAPS_PER_SAMPLE)
    values = {_PAUSE.name: report["median_gap_us"]}
    if "other_cpu_us" in report:
        values[_BACKGROUND.name] = report["other_cpu_us"] / samples
    return values


def _floor(depth: int, lab: Lab) -> dict[str, float]:
    report = lab.run(_NATIVE, depth, _SECONDS, _INTERVAL_US * 1000, profiler=None, options="")
    return _checked_values(report, report["signals"], is_peer=False)


def _profiled(program: Program, depth: int, lab: Lab, profiler: Profiler) -> dict[str, float]:
    file = lab.fresh_file(".collapsed")
    options = f"event=cpu-clock,interval={_INTERVAL_US}us,jstackdepth=2048,file={file}"
    report = lab.run(program, depth, _SECONDS, profiler=profiler, options=options)
    outer, recursion = _FRAMES[program]
    whole = count_collapsed(file, lambda stack: outer in stack and stack.count(recursion) == depth)
    return _checked_values(report, whole, is_peer=profiler.name != "libprof")


def _prepare(program: Program, depth: int, lab: Lab, profiler: Profiler | None) -> Trial:
    if profiler:
        return partial(_profiled, program, depth, lab, profiler)
    return partial(_floor, depth, lab)


ROWS = tuple(
    Row(
        name=scaled_name(f"pause-{name}", scale),
        summary=f"a CPU sample of {_DEPTH * scale} {frames} frames",
        baseline="empty handler",
        metrics=(_PAUSE if has_peer else _PAUSE_ALONE, *more),
        prepare=partial(_prepare, program, _DEPTH * scale),
        rounds=5,
        has_peer=has_peer,
    )
    for name, frames, program, more in (
        ("native", "native", _NATIVE, (_BACKGROUND,)),
        ("java", "compiled Java", _JAVA, ()),
    )
    for scale in SCALES
    # It cuts native stacks of that depth short.
    for has_peer in [program is _JAVA or scale == 1]
)
