# shellcheck shell=bash
# Sourced after scripts/setup.sh: finds or fetches the JDKs that the second tier of tests runs on.

# Run as root, some tests start a JDK as another user, who cannot enter root's home.
if ((EUID == 0)); then JDK_CACHE=/var/cache/libprof; else JDK_CACHE=$LIBPROF_CACHE; fi

# is_jdk HOME VERSION
is_jdk() {
  [[ -x $1/bin/javac && $("$1/bin/java" -version 2>&1) =~ version\ \"(1\.)?$2[.\"] ]]
}

# Prints the home of a JDK of this version, if the system or the cache has one.
find_jdk() {
  local home cached=$JDK_CACHE/jdk-$1
  for home in /usr/lib/jvm/* "$cached/lib/jvm" "$cached"; do
    if is_jdk "$home" "$1"; then
      echo "$home"
      return 0
    fi
  done
  return 1
}

fetch_jdk() {
  local folder=$JDK_CACHE/jdk-$1
  have micromamba || die "JDK $1 is not under /usr/lib/jvm; install it there, or install micromamba"
  rm -rf "$folder" # What an interrupted install left.
  micromamba create --yes --quiet --prefix "$folder" --channel conda-forge "openjdk=$1"
}

# provide_jdks VERSION...: sets PROF_TEST_JDKS, unless the caller has.
provide_jdks() {
  if [[ -z ${PROF_TEST_JDKS:-} ]]; then
    local version home
    for version in "$@"; do
      find_jdk "$version" >/dev/null || fetch_jdk "$version"
      home=$(find_jdk "$version") || die "the JDK $version from conda-forge does not run"
      PROF_TEST_JDKS+=${PROF_TEST_JDKS:+:}$home
    done
  fi
  export PROF_TEST_JDKS
  echo "PROF_TEST_JDKS=$PROF_TEST_JDKS"
}
