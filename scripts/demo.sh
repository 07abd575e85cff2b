#!/usr/bin/env bash
# Installs what is missing, builds, profiles both example services, and says where the results are.
# Usage: scripts/demo.sh [SECONDS]
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

seconds=${1:-5}
[[ $seconds =~ ^[1-9][0-9]{0,2}$ ]] || die "usage: scripts/demo.sh [SECONDS, from 1 to 999]"
results=build/demo

# The five frames that were most often running, from a file of collapsed stacks.
show_hottest() {
  [[ -s $1 ]] || die "no profile was written to $1"
  awk '{ count = $NF; sub(/ [0-9]+$/, ""); sub(/.*;/, ""); self[$0] += count; all += count }
       END { for (frame in self) printf "%7.1f%%  %s\n", 100 * self[frame] / all, frame }' "$1" |
    LC_ALL=C sort -rn | sed -n 1,5p
}

need "${BUILD_NEEDS[@]}"
cmake -S . -B build --log-level=WARNING
cmake --build build --parallel "$(nproc)" --target libprof examples
rm -f "$results"/{java,native}.collapsed

printf '\n== The Java service, under load for %s s\n' "$seconds"
java "-agentpath:build/libprof.so=start,event=cpu,file=$results/java.collapsed" \
  -jar build/examples/example-service.jar --load "$seconds"
show_hottest "$results/java.collapsed"

printf '\n== The native service, under load for %s s\n' "$seconds"
LD_PRELOAD=build/libprof.so PROF_OPTIONS="start,event=cpu,file=$results/native.collapsed" \
  build/examples/example-service --load "$seconds"
show_hottest "$results/native.collapsed"

cat <<END

The profiles, one stack a line with its count of samples:
  $PWD/$results/java.collapsed
  $PWD/$results/native.collapsed
examples/README.md says what was planted in the services; docs/options.md has the options.
END
