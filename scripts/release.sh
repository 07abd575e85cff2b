#!/usr/bin/env bash
# Makes the packages of a release, which load on old and minimal systems; see docs/install.md.
#   scripts/release.sh [PROCESSOR-LIBC...]    x86_64-glibc (default), x86_64-musl, aarch64-glibc
# They are left in build-release-PROCESSOR-LIBC/packages/.
set -euo pipefail
shopt -s inherit_errexit
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"
# shellcheck source=scripts/release/toolchains.sh
source scripts/release/toolchains.sh
# shellcheck source=scripts/release/dependencies.sh
source scripts/release/dependencies.sh

TARGETS="x86_64-glibc x86_64-musl aarch64-glibc"
export CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}
unset CFLAGS CXXFLAGS CPPFLAGS LDFLAGS # They could name this system's folders.

# build_product FOLDER PREFIX LIBC
build_product() {
  cmake -S . -B "$1" --toolchain "$2/toolchain.cmake" --log-level=WARNING \
    -DPROF_RELEASE_PREFIX="$2" -DPROF_RELEASE_LIBC="${BASELINES[$3]}"
  cmake --build "$1" --target libprof prof prof-serve manual prof_jar
}

# make_packages FOLDER PROCESSOR LIBC
make_packages() {
  scripts/release/check_needs.py "${BASELINES[$3]}" "$(baseline_libraries "$2" "$3")" \
    "$1"/{libprof.so,prof,prof-serve} || die "the binaries would not load on ${BASELINES[$3]}"
  cpack --config "$1/CPackConfig.cmake" >/dev/null
  rm -r "$1/packages/_CPack_Packages"
  ls "$1"/packages/*
}

release() {
  local processor=${1%-*} libc=${1#*-} build=build-release-$1 prefix=$RELEASE_CACHE/$1
  rm -rf "$build/packages"
  provide_toolchain "$processor" "$libc" "$prefix"
  stage "Dependencies for $1" provide_dependencies "$prefix"
  stage "Build for $1" build_product "$build" "$prefix" "$libc"
  make_packages "$build" "$processor" "$libc"
}

targets=("${@:-x86_64-glibc}")
for target in "${targets[@]}"; do
  [[ " $TARGETS " == *" $target "* ]] || die "there is no target '$target'; try one of $TARGETS"
done
need g++=c++ cmake=cmake ninja-build=ninja default-jdk-headless=javac python3=python3 curl=curl \
  dpkg=dpkg-deb bzip2=bzip2 xz-utils=xz file=file 'libdw-dev=<elfutils/libdw.h>' \
  'libcurl4-openssl-dev=<curl/curl.h>'
for target in "${targets[@]}"; do release "$target"; done
