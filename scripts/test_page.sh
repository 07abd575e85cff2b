#!/usr/bin/env bash
# Tests the HTML report in Chromium. Run scripts/test.sh first, which builds what this needs.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

[[ -x build/tests/page/make_pages ]] || die "nothing is built; run scripts/test.sh first"
need "${PAGE_NEEDS[@]}"
provide_node_modules
node --test --test-reporter=spec "$@" tests/page/*.test.js
