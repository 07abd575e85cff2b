#!/usr/bin/env python3
"""Runs clang-tidy on the given files, with the flags in BUILD/compile_commands.json.

Nearly all of clang-tidy's time goes to the library headers that every file includes, so files with
the same flags are joined and checked together. A joined file can only pass files: any that it
faults, or whose private names clash, are checked again apart. A pass is remembered under a hash of
the tool, its settings, the flags, and the file with all that it includes.
"""

import argparse
import bisect
import concurrent.futures
import dataclasses
import functools
import hashlib
import json
import math
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SETTINGS = ROOT / ".clang-tidy"
TIDY = ["clang-tidy-22", "--quiet", f"--config-file={SETTINGS}"]
SCAN = ["clang-scan-deps-22", "-format=experimental-full"]
MOST_JOINED = 48
CACHE_SECONDS = 30 * 86400


@dataclasses.dataclass
class Source:
    path: Path
    flags: tuple[str, ...] | None = None  # None if the build does not compile it.
    inputs: tuple[Path, ...] = ()  # Itself and all that it includes; empty if unknown.


def run(command: Sequence[str | Path]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)


def flags_of(entry: dict[str, str]) -> tuple[str, ...]:
    """The flags that change what the code means. Not warnings, nor a precompiled header."""
    words = iter(shlex.split(entry["command"])[1:])
    flags = []
    for word in words:
        if word in ("-o", "-c", "-include"):
            next(words)
        elif not word.startswith("-W"):
            flags.append(word)
    return (*flags, "-w")


def is_for_arm(path: Path) -> bool:
    return path.stem.endswith("_aarch64") or path.parent == ROOT / "tests/arm"


def is_built_apart(path: Path) -> bool:
    return path.suffix != ".h" and (is_for_arm(path) or path.parent == ROOT / "tests/release")


def borrowed_flags(path: Path, flags: dict[Path, tuple[str, ...]]) -> tuple[str, ...]:
    """This build does not compile the file, so it borrows the flags of one that is like it."""
    folder = ROOT / "tests/workloads" if path.suffix == ".c" else path.parent
    like = min(other for other in flags if other.parent == folder and other.suffix == path.suffix)
    return (*flags[like], "--target=aarch64-linux-gnu") if is_for_arm(path) else flags[like]


def read_sources(build: Path, paths: list[Path], scratch: Path) -> list[Source]:
    entries = json.loads((build / "compile_commands.json").read_text())
    flags = {Path(entry["file"]).resolve(): flags_of(entry) for entry in entries}
    flags |= {path: borrowed_flags(path, flags) for path in paths if is_built_apart(path)}
    commands = [
        {
            "directory": str(build),
            "file": str(path),
            "arguments": ["clang-22", *flags[path], "-c", str(path)],
        }
        for path in paths
        if path in flags
    ]
    database = scratch / "scan.json"
    database.write_text(json.dumps(commands))
    # A file that cannot be scanned is left out, and clang-tidy then says what is wrong with it.
    scan = run([*SCAN, f"-compilation-database={database}"])
    inputs = {
        Path(command["input-file"]): tuple(sorted(map(resolve, command["file-deps"])))
        for unit in json.loads(scan.stdout or "{}").get("translation-units", [])
        for command in unit["commands"]
    }
    # A header is checked within the files that include it.
    included = {path for paths_used in inputs.values() for path in paths_used}
    return [
        Source(path, flags.get(path), inputs.get(path, ()))
        for path in paths
        if path in flags or path not in included
    ]


@functools.cache
def resolve(name: str) -> Path:
    return Path(name).resolve()


@functools.cache
def digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


class Passes:
    """The files that have passed before, in any checkout."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.tool = [run([*TIDY, "--version"]).stdout, digest(SETTINGS), digest(Path(__file__))]
        folder.mkdir(parents=True, exist_ok=True)
        for mark in folder.iterdir():
            if mark.stat().st_mtime < time.time() - CACHE_SECONDS:
                mark.unlink(missing_ok=True)

    def mark(self, source: Source) -> Path:
        inputs = [f"{path} {digest(path)}" for path in source.inputs]
        parts = sorted(part.replace(str(ROOT), "") for part in inputs)
        flags = " ".join(source.flags or ()).replace(str(ROOT), "")
        return self.folder / hashlib.sha256(repr([self.tool, flags, parts]).encode()).hexdigest()

    def has(self, source: Source) -> bool:
        return bool(source.inputs) and self.mark(source).exists()

    def add(self, source: Source) -> None:
        if source.inputs:
            self.mark(source).touch()


def can_join(source: Source) -> bool:
    """Not C, which is quick alone, nor a file whose macros could change the files after it."""
    if not source.inputs or source.path.suffix != ".cpp":
        return False
    return not re.search(rb"^\s*#\s*(define|undef)\b", source.path.read_bytes(), re.MULTILINE)


def make_batches(sources: list[Source]) -> list[list[Source]]:
    batches = []
    by_flags: dict[tuple[str, ...] | None, list[Source]] = {}
    for source in sources:
        if can_join(source):
            by_flags.setdefault(source.flags, []).append(source)
        else:
            batches.append([source])
    for group in by_flags.values():
        size = math.ceil(len(group) / math.ceil(len(group) / MOST_JOINED))
        batches += [group[first:first + size] for first in range(0, len(group), size)]
    return sorted(batches, key=len, reverse=True)


class JoinedFile:
    """The sources one after another. Not #included, since some checks see only the main file."""

    def __init__(self, sources: list[Source], scratch: Path) -> None:
        self.sources = sources
        self.first_lines = []
        text = b""
        for source in sources:
            self.first_lines.append(text.count(b"\n") + 1)
            text += source.path.read_bytes() + b"\n"
        with tempfile.NamedTemporaryFile(dir=scratch, suffix=".cpp", delete=False) as file:
            file.write(text)
        self.path = file.name

    def partition(self, output: str) -> tuple[list[Source], list[Source]]:
        """The sources that the errors in `output` blame, and the others."""
        lines = re.findall(re.escape(self.path) + r":(\d+):(?:\d+: error:|$)", output, re.MULTILINE)
        indexes = {bisect.bisect(self.first_lines, int(line)) - 1 for line in lines}
        blamed = [self.sources[index] for index in sorted(indexes)]
        if not blamed:
            return self.sources, []
        return blamed, [source for source in self.sources if source not in blamed]


@dataclasses.dataclass
class Outcome:
    passed: list[Source] = dataclasses.field(default_factory=list)
    retry: list[list[Source]] = dataclasses.field(default_factory=list)  # Smaller batches.
    findings: str = ""


def check_alone(source: Source, build: Path) -> Outcome:
    if source.flags is None:
        result = run([*TIDY, "-p", build, "--extra-arg=-w", source.path])
    else:
        result = run([*TIDY, source.path, "--", *source.flags])
    if result.returncode == 0:
        return Outcome(passed=[source])
    return Outcome(findings=f"{source.path.relative_to(ROOT)}:\n{result.stdout}{result.stderr}")


def check(batch: list[Source], build: Path, scratch: Path) -> Outcome:
    if len(batch) == 1:
        return check_alone(batch[0], build)
    joined = JoinedFile(batch, scratch)
    flags = batch[0].flags or ()
    # The compiler finds clashes in a fraction of the time.
    result = run(["clang-22", *flags, "-fsyntax-only", "-ferror-limit=0", joined.path])
    if result.returncode != 0:
        blamed, others = joined.partition(result.stderr)
        half = len(batch) // 2
        return Outcome(retry=[others, blamed] if others else [batch[:half], batch[half:]])
    result = run([*TIDY, joined.path, "--", *flags])
    if result.returncode != 0:
        blamed, others = joined.partition(result.stdout)
        return Outcome(retry=[others, *([source] for source in blamed)])
    return Outcome(passed=batch)


def check_all(sources: list[Source], build: Path, scratch: Path, passes: Passes, jobs: int) -> int:
    """Returns how many files failed."""
    failures = 0
    with concurrent.futures.ThreadPoolExecutor(jobs) as pool:
        pending = {pool.submit(check, batch, build, scratch) for batch in make_batches(sources)}
        while pending:
            done, pending = concurrent.futures.wait(pending, return_when="FIRST_COMPLETED")
            for outcome in (future.result() for future in done):
                pending |= {pool.submit(check, b, build, scratch) for b in outcome.retry if b}
                for source in outcome.passed:
                    passes.add(source)
                if outcome.findings:
                    failures += 1
                    print(outcome.findings, flush=True)
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=resolve, required=True, help="a configured build folder")
    parser.add_argument("--cache", type=Path, required=True, help="where to remember passes")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("files", type=resolve, nargs="+")
    arguments = parser.parse_args()

    passes = Passes(arguments.cache)
    with tempfile.TemporaryDirectory(prefix="libprof-tidy-") as folder:
        sources = read_sources(arguments.build, arguments.files, Path(folder))
        changed = [source for source in sources if not passes.has(source)]
        failures = check_all(changed, arguments.build, Path(folder), passes, arguments.jobs)
    print(
        f"clang-tidy: {len(changed)} files checked, {failures} with findings; "
        f"{len(sources) - len(changed)} unchanged since they passed"
    )
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
