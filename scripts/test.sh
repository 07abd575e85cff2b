#!/usr/bin/env bash
# Installs what is missing, builds into build/, and runs the tests that need only one JDK.
# Usage: scripts/test.sh [--werror] [CTEST-ARGUMENT...]    For example: scripts/test.sh -L unit
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

settings=()
if [[ ${1:-} == --werror ]]; then
  settings=(-DPROF_WERROR=ON)
  shift
fi

need "${TEST_NEEDS[@]}"
provide_redis_server
cmake --preset test --log-level=WARNING "${settings[@]}"
stage "Build" cmake --build build --parallel "$(nproc)"
stage "Tests" run_tests build --label-exclude second-tier "$@"
