"""Builds libprof and the benchmark's programs, and fetches the peer."""

import os
import tempfile
import zipfile
from pathlib import Path

from bench.commands import run
from bench.profilers import Profiler

ROOT = Path(__file__).resolve().parent.parent
_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "libprof"
_PEER_VERSION = "4.6"
_CONVERTER_VERSION = "4.5"
_PEER_LIBRARY_IN_JAR = "linux-x64/libasyncProfiler.so"


def build_libprof(folder: Path) -> Profiler:
    settings = ("-DCMAKE_BUILD_TYPE=Release", "-DPROF_TESTS=ON", "-DPROF_SANITIZE=")
    run("cmake", "-S", ROOT, "-B", folder, *settings)
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(os.cpu_count() or 1)
    targets = ("libprof", "prof", "bench_programs")
    run("cmake", "--build", folder, "--parallel", jobs, "--target", *targets)
    strict = ("strict",)
    return Profiler("libprof", folder / "libprof.so", "PROF_OPTIONS", strict, strict)


def fetch_peer() -> Profiler:
    jar = _fetch("async-profiler", _PEER_VERSION)
    library = jar.with_name("libasyncProfiler.so")
    if not library.exists():
        with tempfile.TemporaryDirectory(dir=jar.parent) as folder, zipfile.ZipFile(jar) as files:
            Path(files.extract(_PEER_LIBRARY_IN_JAR, folder)).rename(library)
    # By default it follows frame pointers in native code, and the programs have none.
    return Profiler(
        f"async-profiler {_PEER_VERSION}",
        library,
        "ASPROF_COMMAND",
        native_options=("cstack=dwarf",),
    )


def fetch_peer_converter() -> Path:
    return _fetch("jfr-converter", _CONVERTER_VERSION)


def _fetch(artifact: str, version: str) -> Path:
    """Returns the jar of one of the peer's Maven artifacts."""
    jar = _CACHE / f"async-profiler-{version}" / f"{artifact}.jar"
    if jar.exists():
        return jar
    jar.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=jar.parent) as name:
        folder = Path(name)
        _maven("copy", f"-Dartifact=tools.profiler:{artifact}:{version}", folder)
        return next(folder.glob("*.jar")).rename(jar)


def fetch_spring_boot(folder: Path) -> None:
    """Puts its jars there."""
    folder.mkdir()
    _maven("copy-dependencies", f"--file={ROOT / 'tests/services/pom.xml'}", folder)


def _maven(goal: str, what: str, folder: Path) -> None:
    run(
        "mvn",
        "--batch-mode",
        "--quiet",
        "--strict-checksums",
        f"org.apache.maven.plugins:maven-dependency-plugin:3.6.1:{goal}",
        what,
        f"-DoutputDirectory={folder}",
        f"-Dmaven.repo.local={_CACHE / 'maven'}",
        folder=folder,
    )
