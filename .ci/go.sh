# shellcheck shell=bash
# Sourced after scripts/setup.sh: builds the Go programs that the second tier checks our pprof and
# OTLP files with, our JFR files, and what we push.

GO_PEER=tests/e2e/go

# Whether the `go` on PATH is new enough for the peer's go.mod.
have_go() { have go && GOTOOLCHAIN=local go -C "$GO_PEER" list -m &>/dev/null; }

find_go() {
  if have_go; then return; fi
  local folder=$LIBPROF_CACHE/go
  PATH=$folder/bin:$PATH
  if have_go; then return; fi
  have micromamba || die "install the Go that $GO_PEER/go.mod asks for, or install micromamba"
  rm -rf "$folder" # What an interrupted install left.
  micromamba create --yes --quiet --prefix "$folder" --channel conda-forge \
    "go-nocgo>=$(sed -n 's/^go //p' "$GO_PEER/go.mod")"
  hash -r
  have_go || die "the Go from conda-forge does not run"
}

# Sets PROF_TEST_GO to a folder that has `peer`, and as `pprof` what `go tool pprof` runs.
provide_go_programs() {
  find_go
  export PROF_TEST_GO=$PWD/build/tools/go
  local go=(env CGO_ENABLED=0 GOTOOLCHAIN=local go -C "$GO_PEER")
  "${go[@]}" build -o "$PROF_TEST_GO/peer" .
  "${go[@]}" build -o "$PROF_TEST_GO/pprof" cmd/pprof
  "${go[@]}" vet .
  local unformatted
  unformatted=$(gofmt -l "$GO_PEER")
  [[ -z $unformatted ]] || die "run gofmt -w on $unformatted"
  echo "PROF_TEST_GO=$PROF_TEST_GO"
}
