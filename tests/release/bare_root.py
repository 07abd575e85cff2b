"""A root with only a C library, a release and its hosts: no shell, no /tmp, and read-only.

Run as a program, in a mount namespace of its own, it enters such a root and executes a command:
bare_root.py ROOT JDK rw|ro [NAME=VALUE...] COMMAND...
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

GLIBC = ["libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1"]


def add_libc(root: Path, libraries: Path) -> None:
    if (libraries / "libc.so").exists() and not (libraries / "libc.so.6").exists():
        (root / "lib").mkdir()
        shutil.copy(libraries / "libc.so", root / f"lib/ld-musl-{os.uname().machine}.so.1")
        return
    (root / "lib64").mkdir()
    (root / "lib").symlink_to("lib64")
    for file in [libraries / name for name in GLIBC] + list(libraries.glob("ld-linux*")):
        shutil.copy(file, root / "lib64")


def make(root: Path, tarball: Path, libraries: Path) -> None:
    for folder in ["app", "dev", "jdk", "opt", "out", "proc"]:
        (root / folder).mkdir()
    root.chmod(0o755)
    (root / "out").chmod(0o777)
    add_libc(root, libraries)
    subprocess.run(["tar", "-xf", tarball, "--strip-components=1", "-C", root / "opt"], check=True)


def command(root: Path, jdk: str, writable: bool, words: list[str]) -> list[str]:
    """Its process becomes `words`, which may begin with variables, and has no others."""
    mode = "rw" if writable else "ro"
    return ["unshare", "--mount", sys.executable, __file__, str(root), jdk, mode, *words]


def mount(*words: str) -> None:
    subprocess.run(["mount", *words], check=True)


def enter(root: str, jdk: str, mode: str, *words: str) -> None:
    mount("--bind", root, root)
    mount("-t", "proc", "proc", f"{root}/proc")
    if jdk:
        mount("--bind", "-o", "ro", jdk, f"{root}/jdk")
    if mode == "rw":
        mount("--bind", f"{root}/out", f"{root}/out")
    mount("-o", "remount,bind,ro", root)
    # As a container's runtime does it, so that /proc/PID/root and the maps show this root.
    os.chdir(root)
    mount("--move", root, "/")
    os.chroot(".")
    os.chdir("/out")
    count = next(index for index, word in enumerate(words) if "=" not in word)
    os.execve(words[count], words[count:], dict(word.split("=", 1) for word in words[:count]))


if __name__ == "__main__":
    enter(*sys.argv[1:])
