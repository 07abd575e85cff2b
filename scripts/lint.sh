#!/usr/bin/env bash
# Runs the formatter, the linters and the type checkers on every file that git does not ignore.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

need "${LINT_NEEDS[@]}"

sources=()
scripts=()
while IFS= read -r -d '' file; do
  if [[ ! -f $file ]]; then continue; fi
  if [[ $file =~ \.(c|cpp|h)$ ]]; then
    sources+=("$file")
  elif [[ $file == *.sh ]] || sed -n '1{/^#!.*sh$/q0};q1' "$file" && [[ -s $file ]]; then
    scripts+=("$file")
  fi
done < <(git ls-files -z --cached --others --exclude-standard)
((${#sources[@]} > 0)) || die "git lists no source files here; run this in a clone"

stage "clang-format" clang-format-19 --dry-run --Werror "${sources[@]}"
stage "shellcheck" shellcheck --external-sources "${scripts[@]}"
stage "flake8" flake8 bench scripts tests/arm tests/chaos tests/deploy tests/release
stage "mypy" mypy --strict --cache-dir=/dev/null bench scripts tests/chaos
provide_node_modules
stage "tsc" node_modules/.bin/tsc
stage "ESLint" node_modules/.bin/eslint .
cmake --preset test -B build-lint -DPROF_PRECOMPILE=OFF --log-level=WARNING >/dev/null
stage "clang-tidy" python3 scripts/tidy.py --build build-lint --cache "$LIBPROF_CACHE/tidy" \
  "${sources[@]}"
