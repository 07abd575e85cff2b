"""Reads profiles back, so that a profiler that silently did less cannot look fast."""

import re
from collections.abc import Callable
from pathlib import Path

from bench.commands import BenchError, run


def count_collapsed(path: Path, wanted: Callable[[list[str]], bool]) -> int:
    """Counts the samples whose frames, root first, are wanted."""
    _require_file(path)
    lines = (line.rpartition(" ") for line in path.read_text(errors="replace").splitlines())
    return sum(int(count) for stack, _, count in lines if wanted(stack.split(";")))


def count_jfr(path: Path, jdk: Path) -> int:
    """Counts CPU samples with the JDK's own reader."""
    _require_file(path)
    found = re.search(r"jdk\.ExecutionSample\s+(\d+)", run(jdk / "bin/jfr", "summary", path))
    return int(found[1]) if found else 0


def require_count(what: str, count: float, low: float, high: float = float("inf")) -> None:
    if count < low:
        raise BenchError(f"{count:.0f} {what}, but at least {low:.0f} were due")
    if count > high:
        raise BenchError(f"{count:.0f} {what}, but at most {high:.0f} were due")


def _require_file(path: Path) -> None:
    if not path.exists():
        raise BenchError("the profiler wrote no file")
