"""`prof serve` on a day of 10 s windows: how soon it shows something, and answers for a range."""

import gzip
import http.client
import subprocess
import time
from collections.abc import Callable
from datetime import datetime, timezone
from pathlib import Path
from urllib.parse import urlsplit

from bench.commands import BenchError, run
from bench.lab import Lab
from bench.profilers import Profiler
from bench.row import Metric, Row, Target, Trial

_FILES = 8640
_RECORDED_SECONDS = 42
_MINUTE_MS = 60_000
_TIMEOUT_SECONDS = 900
_OPEN = "to the latest 10 minutes"
_WHOLE = "to the whole day's timeline"
_FIRST = "3 hours, at first"
_REPEATED = "the same 3 hours again"
_NEARBY = "3 hours, 97 s later"
_MEMORY = "peak RSS"

Range = tuple[int, int]


def _write_day(lab: Lab) -> tuple[Path, Range]:
    """Real windows of the example service, with four events, repeated to fill a day."""
    build, day, report = lab.programs.parent, lab.scratch / "day", lab.scratch / "day.txt"
    if not report.exists():
        real = lab.scratch / "windows"
        options = f"start,strict,event=cpu+alloc+lock+wall,loop=10s,file={real}/%t.jfr"
        java = (lab.jdk / "bin/java", f"-agentpath:{build}/libprof.so={options}")
        run(*java, "-jar", build / "examples/example-service.jar", "--load", str(_RECORDED_SECONDS))
        day.mkdir()
        report.write_text(run(lab.programs / "rotated_day", real, day, str(_FILES)))
    facts = dict(pair.split("=") for pair in report.read_text().split()[1:])
    return day, (int(facts["start_ms"]), int(facts["end_ms"]))


def _time_ms(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return (time.monotonic() - began) * 1000


def _ranges(day: Range) -> tuple[Range, Range, Range]:
    """The latest, one in the middle, and one near that."""
    start = day[0] + 500 * _MINUTE_MS
    end = start + 180 * _MINUTE_MS
    return (day[1] - 10 * _MINUTE_MS, day[1]), (start, end), (start + 97_000, end + 97_000)


def _convert(lab: Lab, folder: Path, day: Range) -> dict[str, float]:
    def write(span: Range) -> tuple[float, float]:
        start, end = (datetime.fromtimestamp(ms / 1000, timezone.utc).isoformat() for ms in span)
        prof = (lab.programs / "stopwatch", lab.prof, "convert", folder)
        output = run(*prof, "--from", start, "--to", end, "-f", lab.fresh_file(".html"))
        facts = dict(pair.split("=") for pair in output.split()[1:])
        return float(facts["elapsed_ms"]), float(facts["peak_rss_kib"]) / 1024

    latest, middle, nearby = _ranges(day)
    whole_ms, memory = write(day)
    spans = {_OPEN: latest, _FIRST: middle, _REPEATED: middle, _NEARBY: nearby}
    return {_WHOLE: whole_ms, _MEMORY: memory} | {name: write(s)[0] for name, s in spans.items()}


def _get(url: str, route: str, span: Range | None = None) -> bool:
    """Returns whether the answer is complete."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=_TIMEOUT_SECONDS)
    query = f"?from={span[0]}&to={span[1]}" if span else ""
    try:
        connection.request("GET", f"/api/v1/{route}{query}")
        reply = connection.getresponse()
        body = reply.read()
    except (OSError, http.client.HTTPException) as error:
        raise BenchError(f"{route}{query}: {error}") from error
    finally:
        connection.close()
    if reply.status != 200 or (span and b"scanWholeCatalog" not in gzip.decompress(body)):
        raise BenchError(f"{route}{query} lacks the service's work: status {reply.status}")
    return reply.getheader("Libprof-Complete") == "true"


def _serve(lab: Lab, folder: Path, day: Range) -> dict[str, float]:
    latest, middle, nearby = _ranges(day)
    command = [str(lab.prof), "serve", str(folder), "--port", "0"]
    began = time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip() if server.stdout else ""
            if not url:
                raise BenchError("prof serve printed no address")
            _get(url, "timeline")
            _get(url, "stacks", latest)
            figures = {_OPEN: (time.monotonic() - began) * 1000}
            while not _get(url, "timeline"):
                time.sleep(1)
            figures[_WHOLE] = (time.monotonic() - began) * 1000
            for name, span in ((_FIRST, middle), (_REPEATED, middle), (_NEARBY, nearby)):
                figures[name] = _time_ms(lambda: _get(url, "stacks", span))
            status = Path(f"/proc/{server.pid}/status").read_text()
            return figures | {_MEMORY: int(status.partition("VmHWM:")[2].split()[0]) / 1024}
        finally:
            server.terminate()


def _prepare(lab: Lab, profiler: Profiler | None) -> Trial:
    folder, day = _write_day(lab)
    return lambda: (_serve if profiler else _convert)(lab, folder, day)


_UNDER_A_SECOND = (Target("under 1000 ms", lambda figures: figures.libprof < 1000),)

ROWS = (
    Row(
        name="serve",
        summary="prof serve on a day of 10 s windows",
        baseline="prof convert",
        metrics=(
            Metric(_OPEN, "ms"),
            Metric(_WHOLE, "ms"),
            Metric(_FIRST, "ms"),
            Metric(_REPEATED, "ms", _UNDER_A_SECOND),
            Metric(_NEARBY, "ms", _UNDER_A_SECOND),
            Metric(_MEMORY, "MiB"),
        ),
        prepare=_prepare,
        rounds=3,
        has_peer=False,
    ),
)
