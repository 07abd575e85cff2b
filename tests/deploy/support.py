"""What these tests share: processes that end with their test, the example service, and profiles."""

import itertools
import json
import math
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, TypeVar

SOURCE = Path(__file__).resolve().parents[2]
EXAMPLES = SOURCE / "examples"
BUILD = Path(os.environ.get("PROF_TEST_BUILD", SOURCE / "build")).resolve()
PROF = BUILD / "prof"
PATIENCE_SECONDS = 120
# No proxy, preload or JVM option of the caller's reaches a test.
ENVIRONMENT = {"PATH": os.environ["PATH"]}

T = TypeVar("T")


def run(*command: str | Path, folder: Path | None = None) -> str:
    """The output of a command that must succeed."""
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, stdin=subprocess.DEVNULL,
                          capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    if done.returncode != 0:
        raise AssertionError(f"{shlex.join(map(str, command))} ended with {done.returncode}:\n"
                             f"{done.stdout}{done.stderr}")
    return done.stdout


def code_blocks(page: Path, language: str) -> list[list[str]]:
    """The lines of each such block in a Markdown file."""
    blocks = re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)
    return [block.splitlines() for block in blocks]


def top(*arguments: str | Path) -> Any:
    """What `prof top` says, with every row."""
    return json.loads(run(PROF, "top", "--json", "--limit", "0", *arguments))


def samples_in(event: Any, function: str) -> int:
    """The samples at or below a function, in one of top's events. Letter case does not count."""
    return max((row["total"]["samples"] for row in event["rows"]
                if function.lower() in row["name"].lower()), default=0)


class Process:
    """A command in a process group of its own, whose output goes to files."""

    _numbers = itertools.count()

    def __init__(self, folder: Path, command: list[str], variables: dict[str, str]) -> None:
        self._line = shlex.join(command)
        self._out = folder / f".{next(self._numbers)}.out"
        self._err = self._out.with_suffix(".err")
        with open(self._out, "wb") as out, open(self._err, "wb") as err:
            self._child = subprocess.Popen(command, cwd=folder, env=ENVIRONMENT | variables,
                                           stdin=subprocess.DEVNULL, stdout=out, stderr=err,
                                           start_new_session=True)

    def __str__(self) -> str:
        return f"{self._line}\n{self.out}{self.err}"

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def runs(self) -> bool:
        return self._child.poll() is None

    @property
    def out(self) -> str:
        return self._out.read_text(errors="replace")

    @property
    def err(self) -> str:
        return self._err.read_text(errors="replace")

    def wait_for(self, what: str, condition: Callable[[], T | None]) -> T:
        """The condition's first true value. Fails if the process ends before that."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            hopeless = not self.runs or time.monotonic() > deadline
            if value := condition():
                return value
            if hopeless:
                raise AssertionError(f"waited in vain for {what}: {self}")
            time.sleep(0.02)

    def finish(self) -> int:
        self.wait_for("its end", lambda: not self.runs)
        return self._child.returncode

    def stop(self) -> int:
        os.kill(self.pid, signal.SIGTERM)
        return self.finish()

    def discard(self) -> None:
        if self.runs:
            os.killpg(self._child.pid, signal.SIGKILL)
            self._child.wait()


class Service:
    """A client of the example service, in either language."""

    def __init__(self, process: Process, nth: int = 0) -> None:
        """For the nth service that the process starts."""
        def ports() -> list[str]:
            return re.findall(r"serving on http://127\.0\.0\.1:(\d+)\n", process.out)[nth:]

        self._port = int(process.wait_for("the service's address", ports)[0])

    def get(self, path: str) -> None:
        connection = HTTPConnection("127.0.0.1", self._port, timeout=PATIENCE_SECONDS)
        try:
            connection.request("GET", path)
            response = connection.getresponse()
            if not response.read() or response.status != 200:
                raise AssertionError(f"{path} gave {response.status}")
        finally:
            connection.close()

    def search_for(self, pid: int, cpu_seconds: float) -> None:
        """Searches until its threads for requests have used that much, however busy the machine."""
        goal = request_seconds(pid) + cpu_seconds
        deadline = time.monotonic() + PATIENCE_SECONDS
        while request_seconds(pid) < goal:
            if time.monotonic() > deadline:
                raise AssertionError(f"the requests of process {pid} take no CPU time")
            self.get("/search")

    def search_until_it_ends(self, command: Process) -> int:
        """Keeps the service busy, and gives the command's status."""
        def search() -> bool:
            self.get("/search")
            return not command.runs

        command.wait_for("its end", search)
        return command.finish()


def request_seconds(pid: int) -> float:
    nanoseconds = 0
    for task in Path(f"/proc/{pid}/task").iterdir():
        try:
            if (task / "comm").read_text().startswith("request-"):
                nanoseconds += int((task / "schedstat").read_text().split()[0])
        except (FileNotFoundError, ProcessLookupError):
            continue  # One of the JVM's threads has ended.
    return nanoseconds / 1e9


class Case(unittest.TestCase):
    """Each test has a folder, and leaves no process."""

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="libprof-test-")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def start(self, *command: str | Path, **variables: str) -> Process:
        process = Process(self.folder, [str(word) for word in command], variables)
        self.addCleanup(process.discard)
        return process

    def check_searches(self, profiles: Path, cpu_seconds: float) -> Any:
        """The files must have that much CPU time in the planted function. Gives top's answer."""
        answer = top(profiles, "-e", "cpu")
        expected = cpu_seconds / 0.010
        # A fifth is allowed for the rest of a request, and four standard deviations for chance.
        self.assertGreater(samples_in(answer["events"][0], "scanWholeCatalog"),
                           0.8 * expected - 4 * math.sqrt(expected), answer)
        return answer
