# shellcheck shell=bash
# Sourced by the other scripts: moves to the project's root, and finds or installs what they need.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

export LIBPROF_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/libprof
export CMAKE_GENERATOR=Ninja # Only for a build folder that is new.

die() {
  echo "${0##*/}: $*" >&2
  exit 1
}

# have COMMAND, have /PATH, or have '<HEADER>'.
have() {
  if [[ $1 == '<'* ]]; then
    printf '#if !__has_include(%s)\n#error\n#endif\n' "$1" | c++ -E -x c++ - &>/dev/null
  elif [[ $1 == /* ]]; then
    [[ -e $1 ]]
  else
    command -v "$1" >/dev/null
  fi
}

# have_any 'PROBE|PROBE...'
have_any() {
  local probe probes
  IFS='|' read -ra probes <<<"$1"
  for probe in "${probes[@]}"; do
    if have "$probe"; then return 0; fi
  done
  return 1
}

apt_get() {
  local as_root=()
  if ((EUID != 0)); then as_root=(sudo); fi
  # Without the last setting, Ubuntu may restart the machine's services after an install.
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 \
    apt-get -qq -o DPkg::Lock::Timeout=120 "$@"
}

# need PACKAGE=PROBE...: installs each Debian package whose probe finds nothing.
need() {
  local pair packages=() probes=()
  for pair in "$@"; do
    if ! have_any "${pair#*=}"; then
      packages+=("${pair%%=*}")
      probes+=("${pair#*=}")
    fi
  done
  if ((${#packages[@]} == 0)); then return; fi

  if ! have apt-get || ! have dpkg; then
    die "install what provides ${probes[*]} (on Debian: ${packages[*]}), and run this again"
  fi
  if ((EUID != 0)) && ! have sudo; then
    die "as root, run: apt-get update && apt-get install ${packages[*]}"
  fi
  echo "Installing ${packages[*]}"
  # One unreachable source need not stop an install from the others.
  apt_get update || true
  apt_get install -y --no-install-recommends "${packages[@]}" >/dev/null ||
    die "could not install ${packages[*]}"
}

# shellcheck disable=SC2034 # For the scripts that source this.
BUILD_NEEDS=('g++=c++' cmake=cmake ninja-build=ninja default-jdk-headless=javac
  'libabsl-dev=<absl/strings/str_cat.h>' 'robin-map-dev=<tsl/robin_map.h>'
  'nlohmann-json3-dev=<nlohmann/json.hpp>'
  'libprotozero-dev=<protozero/pbf_reader.hpp>' 'zlib1g-dev=<zlib.h>'
  'liblzma-dev=<lzma.h>' 'libdw-dev=<elfutils/libdw.h>'
  'libcurl4-openssl-dev=<curl/curl.h>' 'libcpp-httplib-dev=<httplib.h>' pkg-config=pkg-config)
# shellcheck disable=SC2034
TEST_NEEDS=("${BUILD_NEEDS[@]}" 'catch2=<catch2/catch.hpp>|<catch2/catch_test_macros.hpp>'
  redis-tools=redis-benchmark google-perftools=google-pprof groff-base=groff python3=/usr/bin/python3
  'libunwind-dev=<libunwind-x86_64.h>' openssl=openssl xz-utils=xz make=make)
# Tests name functions of libc that only its debug file has.
if have dpkg; then TEST_NEEDS+=(libc6-dbg=/usr/share/doc/libc6-dbg); fi
# shellcheck disable=SC2034
LINT_NEEDS=("${TEST_NEEDS[@]}" git=git shellcheck=shellcheck mypy=mypy flake8=flake8
  clang-22=clang-22 clang-format-19=clang-format-19 clang-tidy-22=clang-tidy-22
  clang-tools-22=clang-scan-deps-22
  libstdc++-12-dev-arm64-cross=/usr/aarch64-linux-gnu/include/c++)
# shellcheck disable=SC2034
PAGE_NEEDS=('chromium=chromium|chromium-browser')

need_clang_sanitizers() {
  need "${BUILD_NEEDS[@]}" clang-22=clang++-22 llvm-22=llvm-symbolizer-22
  if [[ ! -f $(clang++-22 -print-file-name=libclang_rt.fuzzer-x86_64.a) ]]; then
    apt_get update || true
    apt_get install -y --no-install-recommends libclang-rt-22-dev >/dev/null ||
      die "could not install libclang-rt-22-dev, which has libFuzzer and the sanitizers"
  fi
}

# Debian's redis-server package starts a service, now and at every boot. The program itself is in
# redis-tools, and is the server when it is called by that name.
provide_redis_server() {
  if have redis-server; then return; fi
  have redis-check-rdb || die "install redis-server, and run this again"
  mkdir -p build/tools
  ln -sf "$(command -v redis-check-rdb)" build/tools/redis-server
  PATH=$PWD/build/tools:$PATH
}

# The tools that check the HTML report's viewer. Building needs none of them.
provide_node_modules() {
  need nodejs=node npm=npm
  if [[ node_modules/.package-lock.json -nt package-lock.json ]]; then return; fi
  npm ci --ignore-scripts --no-audit --no-fund --loglevel=error || die "could not fetch with npm"
}

# stage NAME COMMAND...: runs the command, and says how long it took.
stage() {
  local name=$1 began=$SECONDS
  shift
  echo "== $name"
  "$@"
  echo "== $name: $((SECONDS - began)) s"
}

# run_tests BUILD-FOLDER CTEST-ARGUMENT...
run_tests() {
  ctest --output-on-failure --no-tests=error --parallel "$(nproc)" --test-dir "$@"
}
