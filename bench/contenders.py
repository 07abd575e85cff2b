"""Builds libprof and the benchmark's programs, and fetches the peer."""

import os
import tempfile
import zipfile
from pathlib import Path

from bench.commands import run
from bench.lab import Profiler

ROOT = Path(__file__).resolve().parent.parent
_PEER_VERSION = "4.6"
_PEER_ARTIFACT = f"tools.profiler:async-profiler:{_PEER_VERSION}"
_PEER_LIBRARY_IN_JAR = "linux-x64/libasyncProfiler.so"


def build_libprof(folder: Path) -> Profiler:
    settings = ("-DCMAKE_BUILD_TYPE=Release", "-DPROF_TESTS=ON", "-DPROF_SANITIZE=")
    run("cmake", "-S", ROOT, "-B", folder, *settings)
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(os.cpu_count() or 1)
    run("cmake", "--build", folder, "--parallel", jobs, "--target", "libprof", "bench_programs")
    strict = ("strict",)
    return Profiler("libprof", folder / "libprof.so", "PROF_OPTIONS", strict, strict)


def fetch_peer() -> Profiler:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "libprof"
    library = cache / f"async-profiler-{_PEER_VERSION}" / "libasyncProfiler.so"
    if not library.exists():
        _download_peer(library, cache / "maven")
    # By default it follows frame pointers in native code, and the programs have none.
    return Profiler(
        f"async-profiler {_PEER_VERSION}",
        library,
        "ASPROF_COMMAND",
        native_options=("cstack=dwarf",),
    )


def _download_peer(library: Path, repository: Path) -> None:
    library.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=library.parent) as name:
        folder = Path(name)
        run(
            "mvn",
            "--batch-mode",
            "--quiet",
            "--strict-checksums",
            "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy",
            f"-Dartifact={_PEER_ARTIFACT}",
            f"-DoutputDirectory={folder}",
            f"-Dmaven.repo.local={repository}",
            folder=folder,
        )
        with zipfile.ZipFile(next(folder.glob("*.jar"))) as jar:
            Path(jar.extract(_PEER_LIBRARY_IN_JAR, folder)).rename(library)
