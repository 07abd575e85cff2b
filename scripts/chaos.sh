#!/usr/bin/env bash
# Mixes hosts' habits with prof's commands, from a seed. Fails on a crash, a hang, a changed result
# or a file that cannot be read. The build needs the targets libprof, prof and workloads.
# Usage: scripts/chaos.sh [--seed N] [--seconds S] [--build DIR]    --help gives the rest.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
PYTHONPATH=$root/tests exec python3 -B -m chaos --build "$root/build" "$@"
