# shellcheck shell=bash
# Sourced after scripts/setup.sh and .ci/go.sh: builds the Rust program, and the Go program with
# cgo, that the second tier profiles.

# Sets PROF_TEST_HOSTS to a folder that has rust_host, rust_host_v0 and go_host.
provide_rust_and_go_hosts() {
  need rustc=rustc
  find_go
  export PROF_TEST_HOSTS=$PWD/build/tools/hosts
  mkdir -p "$PROF_TEST_HOSTS"
  rustc -O --edition 2021 -D warnings -o "$PROF_TEST_HOSTS/rust_host" tests/workloads/rust_host.rs
  rustc -O --edition 2021 -C symbol-mangling-version=v0 -o "$PROF_TEST_HOSTS/rust_host_v0" \
    tests/workloads/rust_host.rs
  # conda-forge's Go names a C compiler of its own.
  CGO_ENABLED=1 CC=cc GOTOOLCHAIN=local go -C tests/workloads/go build -buildvcs=false \
    -o "$PROF_TEST_HOSTS/go_host" .
  echo "PROF_TEST_HOSTS=$PROF_TEST_HOSTS"
}
