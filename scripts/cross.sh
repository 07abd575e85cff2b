#!/usr/bin/env bash
# Builds the product for aarch64 into build-aarch64/, on an x86-64 Debian.
# Usage: scripts/cross.sh [CMAKE-ARGUMENT...]
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"
# shellcheck source=scripts/arm_root.sh
source scripts/arm_root.sh

need "${BUILD_NEEDS[@]}" g++-aarch64-linux-gnu=aarch64-linux-gnu-g++ \
  qemu-user-static=qemu-aarch64-static
provide_arm_root
cmake -S . -B build-aarch64 --toolchain cmake/CrossArm.cmake -DPROF_ARM_ROOT="$ARM_ROOT" \
  --log-level=WARNING "$@"
cmake --build build-aarch64 --parallel "$(nproc)"
