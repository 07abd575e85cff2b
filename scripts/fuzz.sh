#!/usr/bin/env bash
# Fuzzes the readers of profiles, options, ELF and Java classes under AddressSanitizer, with checks of
# arithmetic.
# Usage: scripts/fuzz.sh [SECONDS [TARGET...]]    For example: scripts/fuzz.sh 600 jfr
# With no arguments it is a short run from a fixed seed. With some, build-fuzz/corpus/ is kept, and
# you may add files of your own to it. An input that fails is saved in build-fuzz/.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

seconds=${1:-8}
targets=("${@:2}")
if ((${#targets[@]} == 0)); then targets=(jfr pprof collapsed options elf class); fi
seed=0 # At random.
if (($# == 0)); then
  seed=1
  rm -rf build-fuzz/corpus
fi

need_clang_sanitizers
cmake --preset fuzz --log-level=WARNING >/dev/null
cmake --build build-fuzz --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target fuzzers
mkdir -p build-fuzz/corpus/{jfr,pprof,collapsed,options,elf,class}
build-fuzz/make_seeds "$PWD/build-fuzz/corpus"
cp build-fuzz/tests/fuzz/native_fixtures/*.so build-fuzz/corpus/elf
javac -g -d build-fuzz/corpus/class -sourcepath java:java/stubs -implicit:none \
  tests/workloads/{ClassAgent,RewriteAll,TracedCalls,Workload}.java

fuzz() {
  local log=build-fuzz/$1.log
  if "build-fuzz/$1_fuzzer" "-seed=$seed" "-max_total_time=$seconds" -timeout=20 -print_funcs=0 \
    "-artifact_prefix=build-fuzz/$1-" "build-fuzz/corpus/$1" &>"$log"; then
    echo "$1: $(tail -n 1 "$log")"
  else
    tail -n 60 "$log"
    return 1
  fi
}
export -f fuzz
export seed seconds
# shellcheck disable=SC2016 # The inner shell expands it.
printf '%s\n' "${targets[@]}" | xargs -P "$(nproc)" -n 1 bash -c 'fuzz "$0"'
