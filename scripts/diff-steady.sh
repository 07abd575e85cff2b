#!/usr/bin/env bash
# Counts how often `prof diff` finds something in the steady example services: 20 tries each, on
# separate stretches of one recording. Needs a build, and takes about seven minutes.
set -euo pipefail
build=$(realpath "${1:-$(dirname "$0")/../build}")
tries=20 half=10 warm_up=20
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

options=start,event=cpu+alloc+lock+wall,loop=10s
seconds=$((warm_up + 2 * half * tries + 5))
java "-agentpath:$build/libprof.so=$options,file=java/%t.jfr" \
  -jar "$build/examples/example-service.jar" --load "$seconds" &
LD_PRELOAD=$build/libprof.so PROF_OPTIONS=$options,file=native/%t.jfr \
  "$build/examples/example-service" --load "$seconds"
wait $!

for service in java native; do
  quiet=0
  for ((try = 0; try < tries; ++try)); do
    at=$((warm_up + half + 2 * half * try))
    report=$("$build/prof" diff "$service" --at "+${at}s" --window "${half}s")
    if grep -q '  function$' <<<"$report"; then echo "$report"; else quiet=$((quiet + 1)); fi
  done
  echo "== $service: no finding in $quiet of $tries tries"
done
