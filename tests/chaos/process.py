"""Runs a program in a process group of its own, and never waits for it without a deadline."""

import os
import shlex
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType

# Longer than any of the profiler's own waits.
PATIENCE_SECONDS = 45.0
LOADERS = {"LD_PRELOAD", "PROF_OPTIONS", "ASPROF_COMMAND", "JAVA_TOOL_OPTIONS"}


class Failure(Exception):
    """Something that the profiler must never cause."""


@dataclass(frozen=True)
class Outcome:
    status: int  # Negative for a signal.
    out: str
    err: str


class Process:
    """Its output goes to NAME.out and NAME.err in the folder. It ends with the `with` block."""

    def __init__(self, folder: Path, name: str, command: list[str],
                 variables: dict[str, str] | None = None) -> None:
        self._out = folder / f"{name}.out"
        self._err = folder / f"{name}.err"
        variables = variables or {}
        self.line = shlex.join([*(f"{key}={value}" for key, value in variables.items()), *command])
        with open(folder / "commands.txt", "a") as commands:
            print(f"{name}: {self.line}", file=commands)
        inherited = {key: value for key, value in os.environ.items() if key not in LOADERS}
        with open(self._out, "wb") as out, open(self._err, "wb") as err:
            self._child = subprocess.Popen(command, cwd=folder, env=inherited | variables,
                                           stdin=subprocess.DEVNULL, stdout=out, stderr=err,
                                           start_new_session=True)
        self.pid = self._child.pid

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None,
                 trace: TracebackType | None) -> None:
        self._reap()

    def ends_within(self, seconds: float) -> bool:
        """Leaves it unreaped, so that its pid cannot come to mean another process."""
        deadline = time.monotonic() + seconds
        while os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.005)
        return True

    def kill(self) -> None:
        os.killpg(self.pid, signal.SIGKILL)

    def finish(self) -> Outcome:
        if not self.ends_within(PATIENCE_SECONDS):
            raise Failure(f"hang: {self.line}\n{describe_threads(self.pid)}")
        return Outcome(self._reap(), self._out.read_text(errors="replace"),
                       self._err.read_text(errors="replace"))

    def _reap(self) -> int:
        if self._child.returncode is None:
            self.kill()
        return self._child.wait()


def describe_threads(pid: int) -> str:
    """Where each thread of a process and of its descendants waits."""
    lines = []
    for task in sorted(Path(f"/proc/{pid}/task").glob("*")):
        try:
            name, place, children = ((task / file).read_text().strip()
                                     for file in ["comm", "wchan", "children"])
        except OSError:
            continue
        lines.append(f"  {pid}/{task.name} {name}: {place}")
        lines += [describe_threads(int(child)) for child in children.split()]
    return "\n".join(lines)
