"""The HTML report of a million samples over 100,000 stacks: its size, and its speed in Chromium."""

import json
from pathlib import Path

from bench.commands import BenchError, run
from bench.contenders import ROOT, fetch_peer_converter
from bench.lab import Lab
from bench.profilers import Profiler
from bench.row import Metric, Row, Target, Trial

_SIZE = "size of the file"
_DRAW = "from opening to drawn"
_ZOOM = "the slowest of six zooms"
_TIMEOUT_SECONDS = 600


def _write_page(lab: Lab, profiler: Profiler | None) -> Path:
    if not profiler:
        page = lab.scratch / "blank.html"
        page.write_text('<!DOCTYPE html><canvas width="1300" height="800"></canvas>')
        return page
    recording = lab.scratch / "large.jfr"
    if not recording.exists():
        run(lab.programs / "large_recording", recording)
    page = lab.scratch / f"{profiler.name}.html"
    if profiler.name == "libprof":
        run(profiler.library.with_name("prof"), "convert", recording, "-f", page)
    else:
        java = lab.jdk / "bin/java"
        run(java, "-jar", fetch_peer_converter(), recording, page, timeout=_TIMEOUT_SECONDS)
    return page


def _prepare(lab: Lab, profiler: Profiler | None) -> Trial:
    page = _write_page(lab, profiler)

    def browse() -> dict[str, float]:
        timer = ROOT / "bench/programs/time_page.js"
        times = json.loads(run("node", timer, page, timeout=_TIMEOUT_SECONDS))
        if profiler and times["changes"] < times["clicks"]:
            raise BenchError(f"only {times['changes']} of {times['clicks']} clicks zoomed")
        return {_SIZE: page.stat().st_size / 1e6, _DRAW: times["drawMs"], _ZOOM: times["zoomMs"]}

    return browse


def _under(limit: float, unit: str) -> tuple[Target, ...]:
    return (Target(f"under {limit:g} {unit}", lambda figures: figures.libprof < limit),)


ROWS = (
    Row(
        name="report",
        summary="the HTML report of 1,000,000 samples over 100,000 stacks",
        baseline="a blank canvas",
        metrics=(
            Metric(_SIZE, "MB", _under(10, "MB")),
            Metric(_DRAW, "ms", _under(2000, "ms")),
            Metric(_ZOOM, "ms", _under(100, "ms")),
        ),
        prepare=_prepare,
        rounds=5,
    ),
)
