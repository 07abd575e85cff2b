#!/usr/bin/env python3
"""Fails if a binary needs more of a system than the baseline's C library.

Usage: check_needs.py BASELINE FOLDER BINARY...
BASELINE is as glibc-2.28 or musl-1.2.3, and FOLDER holds that library's shared objects.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

OWN_LIBRARIES = {
    "glibc": r"lib(c|m)\.so\.6|libdl\.so\.2|libpthread\.so\.0|librt\.so\.1|ld-linux[-\w]*\.so\.\d",
    "musl": r"libc\.so",
}


def readelf(option: str, file: Path) -> str:
    return subprocess.check_output(["readelf", "--wide", option, file], text=True)


def symbols(file: Path) -> Iterator[tuple[str, str, str]]:
    """The binding, the section, and the name with any version, of each dynamic symbol."""
    row = r"^ *\d+: \w+ +\w+ \w+ +(\w+) +\w+ +(?:\[.*\] +)?(\w+) (\S+)"
    for binding, section, name in re.findall(row, readelf("--dyn-syms", file), re.MULTILINE):
        yield binding, section, name.replace("@@", "@")


def numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def faults(baseline: str, folder: Path, binary: Path) -> Iterator[str]:
    libc, newest = baseline.split("-")
    dynamic = readelf("--dynamic", binary)
    if re.search(r"\((RPATH|RUNPATH)\)", dynamic):
        yield "has a run path"

    defined: set[str] = set()
    for library in re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic):
        if re.fullmatch(OWN_LIBRARIES[libc], library):
            defined |= {name for _, section, name in symbols(folder / library) if section != "UND"}
        else:
            yield f"needs {library}"
    for version in re.findall(r"Name: (\S+) +Flags", readelf("--version-info", binary)):
        match = re.fullmatch(r"GLIBC_([\d.]+)", version)
        if libc != "glibc" or not match or numbers(match[1]) > numbers(newest):
            yield f"needs the symbol version {version}"
    for binding, section, name in symbols(binary):
        if section == "UND" and binding != "WEAK" and name not in defined:
            yield f"needs {name}, which {baseline} lacks"

    if libc == "musl" and binary.suffix == ".so":
        if re.search(r"_TPOFF|_TPREL", readelf("--relocs", binary)):
            yield "has initial-exec TLS, which musl's dlopen refuses"
        stack = re.search(r"GNU_STACK(?: +\w+){4} +(\w+)", readelf("--segments", binary))
        if stack and int(stack[1], 16) != 0:
            yield "has a stack size, which musl would give to each of the host's threads"


def main() -> int:
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    baseline, folder, *binaries = sys.argv[1:]
    found = [f"{file} {fault}" for file in binaries
             for fault in faults(baseline, Path(folder), Path(file))]
    for line in found:
        print(line, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
