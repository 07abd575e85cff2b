# shellcheck shell=bash
# Sourced after scripts/setup.sh: runs stages in the background, and shows their output in one piece.

declare -A job_pids=()
job_logs=$(mktemp -d)

end_jobs() {
  local pid
  for pid in "${job_pids[@]}"; do kill -- "-$pid" 2>/dev/null || true; done
  rm -rf "$job_logs"
}
trap end_jobs EXIT

# start_job NAME COMMAND...
start_job() {
  set -m # A process group of its own, so that all of it can be ended.
  ("${@:2}") </dev/null &>"$job_logs/$1" &
  job_pids[$1]=$!
  set +m
}

# finish_job NAME: waits for it, and fails if it did.
finish_job() {
  local status=0
  wait "${job_pids[$1]}" || status=$?
  unset "job_pids[$1]"
  cat "$job_logs/$1"
  return "$status"
}
