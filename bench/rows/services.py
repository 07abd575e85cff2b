"""What four engines at their default rates take from a saturated Spring Boot and redis."""

import re
import shutil
from collections.abc import Callable, Mapping
from functools import partial

from bench.commands import Background, BenchError, run
from bench.contenders import ROOT, fetch_spring_boot
from bench.lab import Lab
from bench.profilers import FLIGHT_RECORDER, GPERFTOOLS, JAVA_ENGINES, NATIVE_ENGINES, Profiler
from bench.row import LESS_THAN_EACH_PEER, SCALES, Metric, Row, Trial, scaled_name, under
from bench.samples import count_jfr, require_count

_CONNECTIONS = 16
_WARM_UP_SECONDS = 20
_REDIS_REQUESTS = 150_000

# Puts load on a service for a while, and returns the requests and their number in a second.
_Load = Callable[[], tuple[float, float]]


def _phase(service: Background, load: _Load) -> dict[str, float]:
    before = service.cpu_seconds()
    requests, rate = load()
    return {"cpu": (service.cpu_seconds() - before) / requests, "rate": rate}


def _added_cpu(own: Mapping[str, float], baseline: Mapping[str, float]) -> float:
    return (own["cpu"] / baseline["cpu"] - 1) * 100


def _lost_rate(own: Mapping[str, float], baseline: Mapping[str, float]) -> float:
    return (1 - own["rate"] / baseline["rate"]) * 100


_TARGETS = (under(1, "%"), LESS_THAN_EACH_PEER)
_CPU = "CPU time added to a request"
_RATE = "throughput lost"


def _wrk(port: str, connections: int, seconds: int) -> tuple[float, float]:
    address = f"http://127.0.0.1:{port}/items?count=20"
    report = run("wrk", "-t1", f"-c{connections}", f"-d{seconds}s", address)
    found = re.search(r"(\d+) requests in.*Requests/sec:\s*([\d.]+)", report, re.DOTALL)
    if not found or "Non-2xx" in report:
        raise BenchError(f"the service failed: {report}")
    return float(found[1]), float(found[2])


def _build_catalog(lab: Lab) -> str:
    """Returns its class path."""
    folder = lab.scratch / "catalog"
    if not folder.exists():
        fetch_spring_boot(folder)
        source = ROOT / "bench/services/Catalog.java"
        run(lab.jdk / "bin/javac", "-proc:none", "-cp", f"{folder}/*", "-d", folder, source)
    return f"{folder}:{folder}/*"


def _prepare_spring(scale: int, lab: Lab, profiler: Profiler | None) -> Trial:
    """Two JVMs differ by more than the cost, so each is compared with itself, unprofiled."""
    flags = ["-Xms1g", "-Xmx1g", *(profiler.attachable_flags() if profiler else [])]
    service = lab.start(*lab.java("catalog.Catalog", flags, _build_catalog(lab)))
    load = partial(_wrk, service.read_line(), _CONNECTIONS * scale)

    def trial() -> dict[str, float]:
        file = lab.fresh_file(".jfr")
        before = _phase(service, partial(load, 1))
        if profiler:
            run(lab.prof, *profiler.start_words(service.pid, f"{JAVA_ENGINES},file={file}"))
        load(2)  # What a start costs is another row's, and a budget needs a moment.
        profiled = _phase(service, partial(load, 2))
        if profiler:
            run(lab.prof, *profiler.stop_words(service.pid))
        after = _phase(service, partial(load, 1))
        if profiler:
            require_count("samples", count_jfr(file, lab.jdk), 10)
        plain = {name: (before[name] + after[name]) / 2 for name in before}
        return {_CPU: _added_cpu(profiled, plain), _RATE: _lost_rate(profiled, plain)}

    trial()  # A first start may have methods compiled anew.
    load(_WARM_UP_SECONDS)
    return trial


def _redis_benchmark(socket: str, clients: int, requests: int) -> tuple[float, float]:
    flags = ("-s", socket, "-c", str(clients), "-n", str(requests), "-r", "100000", "-d", "100")
    report = run("redis-benchmark", *flags, "-t", "set,get", "--csv")
    rates = [float(rate) for rate in re.findall(r'^"[GS]ET","([\d.]+)"', report, re.MULTILINE)]
    if len(rates) != 2:
        raise BenchError(f"redis failed: {report}")
    return 2 * requests, 2 / sum(1 / rate for rate in rates)


def _redis(scale: int, lab: Lab, profiler: Profiler | None) -> dict[str, float]:
    # Debian's redis-tools has the server under this name.
    program = shutil.which("redis-server") or shutil.which("redis-check-rdb")
    if not program:
        raise BenchError("there is no redis-server; install redis-tools")
    link = lab.scratch / "redis-server"
    link.unlink(missing_ok=True)
    link.symlink_to(program)
    file, socket = lab.fresh_file(".jfr"), str(lab.scratch / "redis.socket")
    variables = profiler.variables(f"{NATIVE_ENGINES},file={file}") if profiler else []
    flags = ("--port", "0", "--unixsocket", socket, "--save", "")
    with lab.start("env", *variables, link, *flags) as service:
        service.read_line("eady to accept")
        load = partial(_redis_benchmark, socket, _CONNECTIONS * scale)
        load(_REDIS_REQUESTS)
        values = _phase(service, partial(load, _REDIS_REQUESTS))
        service.finish()
    if profiler is GPERFTOOLS:
        require_count("bytes", file.stat().st_size if file.exists() else 0, 1000)
    elif profiler:
        require_count("samples", count_jfr(file, lab.jdk), 10)
    return values


def _prepare_redis(scale: int, lab: Lab, profiler: Profiler | None) -> Trial:
    return partial(_redis, scale, lab, profiler)


ROWS = (
    *(
        Row(
            name=scaled_name("spring", scale),
            summary=f"Spring Boot under wrk, with {_CONNECTIONS * scale} connections",
            baseline="no profiler",
            metrics=(Metric(_RATE, "%", _TARGETS), Metric(_CPU, "%", _TARGETS)),
            prepare=partial(_prepare_spring, scale),
            rounds=9,
            others=(FLIGHT_RECORDER,),
            variants=("budget=1%",),
        )
        for scale in SCALES
    ),
    *(
        Row(
            name=scaled_name("redis", scale),
            summary=f"redis under redis-benchmark, with {_CONNECTIONS * scale} clients",
            baseline="no profiler",
            metrics=(
                Metric(_RATE, "%", _TARGETS, _lost_rate),
                Metric(_CPU, "%", _TARGETS, _added_cpu),
            ),
            prepare=partial(_prepare_redis, scale),
            rounds=9,
            others=(GPERFTOOLS,),
            variants=("budget=1%",),
        )
        for scale in SCALES
    ),
)
