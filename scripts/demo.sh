#!/usr/bin/env bash
# Installs what is missing, builds, profiles both example services, and writes an HTML report of each.
# Usage: scripts/demo.sh [SECONDS]
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

seconds=${1:-5}
[[ $seconds =~ ^[1-9][0-9]{0,2}$ ]] || die "usage: scripts/demo.sh [SECONDS, from 1 to 999]"
results=build/demo
events=event=cpu+alloc+lock+wall

# Shows the functions that were most often running in NAME.jfr, and makes NAME.html of all of it.
report() {
  [[ -s $results/$1.jfr ]] || die "no profile was written to $results/$1.jfr"
  build/prof top "$results/$1.jfr" --event cpu --limit 5
  build/prof convert "$results/$1.jfr" --foldidle --file "$results/$1.html"
}

need "${BUILD_NEEDS[@]}"
cmake -S . -B build --log-level=WARNING
cmake --build build --parallel "$(nproc)" --target libprof prof examples
rm -f "$results"/{java,native}.{jfr,html}

printf '\n== The Java service, under load for %s s\n' "$seconds"
java "-agentpath:build/libprof.so=start,$events,service=java-example,file=$results/java.jfr" \
  -jar build/examples/example-service.jar --load "$seconds"
report java

printf '\n== The native service, under load for %s s\n' "$seconds"
LD_PRELOAD=build/libprof.so \
  PROF_OPTIONS="start,$events,service=native-example,file=$results/native.jfr" \
  build/examples/example-service --load "$seconds"
report native

cat <<END

examples/README.md says what was planted in the services: one problem for each tab of a report.
Open the reports in a browser:
  $PWD/$results/java.html
  $PWD/$results/native.html
END
