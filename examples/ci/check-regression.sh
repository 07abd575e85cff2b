#!/bin/sh
# Profiles a benchmark before and after a change, and fails with 7 if some function has grown.
# Usage: check-regression.sh 'OLD COMMAND' 'NEW COMMAND' [PERCENT]    prof must be on PATH.
# It leaves old.jfr, new.jfr and diff.html in the current folder.
set -eu

if [ $# -lt 2 ] || [ $# -gt 3 ]; then
  echo "usage: ${0##*/} 'OLD COMMAND' 'NEW COMMAND' [PERCENT]" >&2
  exit 2
fi

# A command that leaves no samples writes no file, and an earlier one must not stand in for it.
rm -f old.jfr new.jfr diff.html
prof run -e cpu -i 1ms -f old.jfr -- sh -c "$1"
prof run -e cpu -i 1ms -f new.jfr -- sh -c "$2"
prof diff old.jfr new.jfr --fail-above "${3:-10%}" -f diff.html

# prof diff passes what it cannot judge, which would keep this check green for ever.
if ! prof diff old.jfr new.jfr --json | grep -q '"too_little_data": *false'; then
  echo "${0##*/}: too few samples to tell; make the benchmark longer" >&2
  exit 1
fi
