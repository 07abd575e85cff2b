"""Builds the images of examples/container with buildah, once each, and without a registry."""

import atexit
import json
import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from deploy.support import BUILD, EXAMPLES, PROF, run

NATIVE_SERVICE = BUILD / "examples/example-service"
RECIPES = EXAMPLES / "container"


@dataclass(frozen=True)
class Image:
    root: Path
    user: str
    entrypoint: list[str]
    variables: dict[str, str]


@cache
def store() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="libprof-images-"))
    atexit.register(shutil.rmtree, folder)
    return folder


def buildah(*arguments: str | Path) -> str:
    return run("buildah", "--root", store() / "graph", "--runroot", store() / "run",
               "--storage-driver", "vfs", *arguments).strip()


def build(name: str, recipe: Path, context: Path, *flags: str) -> str:
    buildah("build", "--isolation", "chroot", "--pull-never", "--tag", name, "--file", recipe,
            *flags, context)
    return name


def build_text(name: str, lines: list[str], context: Path) -> str:
    recipe = store() / f"Containerfile.{name}"
    recipe.write_text("\n".join(lines))
    return build(name, recipe, context)


@cache
def unpack(name: str) -> Image:
    config = json.loads(buildah("inspect", "--type", "image", name))["OCIv1"]["config"]
    root = Path(buildah("mount", buildah("from", "--pull-never", name)))
    return Image(root, config.get("User", "0:0"), config.get("Entrypoint", []),
                 dict(pair.split("=", 1) for pair in config.get("Env", [])))


def copy_to(root: Path, file: str | Path) -> None:
    copy = root / Path(file).relative_to("/")
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(file, copy)


def copy_libraries_to(root: Path, *users: str | Path) -> None:
    for library in set(re.findall(r"(/\S+) \(0x", run("ldd", *users))):
        if not Path(library).is_relative_to(root):
            copy_to(root, library)


def new_root(name: str) -> Path:
    """A stand-in for a distribution, made of this machine's files."""
    root = store() / name
    programs = ["/bin/sh", "/bin/cp", "/usr/bin/install"]
    for program in programs:
        copy_to(root, program)
    copy_libraries_to(root, *programs, PROF, NATIVE_SERVICE)
    (root / "tmp").mkdir()
    return root


def build_base(root: Path) -> str:
    path = "/usr/local/bin:/usr/bin:/bin:/opt/java/bin"
    return build_text(root.name, ["FROM scratch", "COPY . /", f"ENV PATH={path}"], root)


@cache
def native_base() -> str:
    return build_base(new_root("native-base"))


@cache
def curl_base() -> str:
    root = new_root("curl-base")
    libcurl = run("cc", "-print-file-name=libcurl.so.4").strip()
    copy_to(root, os.path.normpath(libcurl))
    copy_libraries_to(root, libcurl)
    return build_base(root)


@cache
def java_base() -> str:
    root = new_root("java-base")
    java = root / "opt/java"
    run("jlink", "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "--add-modules",
        "jdk.httpserver", "--output", java)
    copy_libraries_to(root, java / "bin/java", java / "lib/server/libjvm.so")
    return build_base(root)


@cache
def libprof() -> str:
    context = store() / "release"
    context.mkdir()
    shutil.copy(os.environ["PROF_TEST_TARBALL"], context)
    return build("libprof", RECIPES / "Containerfile", context)


@cache
def example(kind: str) -> Image:
    """The image of Containerfile.KIND."""
    libprof()
    base = {"java": java_base, "native": native_base, "tools": curl_base}[kind]()
    recipe = RECIPES / f"Containerfile.{kind}"
    return unpack(build(kind, recipe, BUILD, "--build-arg", f"BASE={base}"))


def without_profiler(kind: str) -> Image:
    """An example's image, without the variables that load the library."""
    image = example(kind)
    return Image(image.root, image.user, image.entrypoint, {"PATH": image.variables["PATH"]})
