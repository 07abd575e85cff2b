# shellcheck shell=bash
# Sourced after scripts/arm_root.sh: more arm64 JDKs for tests/arm/java_test.py.

# Only Debian 11 has JDK 11. unpack_arm would also ask for that release's security updates, which
# have been withdrawn.
unpack_arm_jdk_11() {
  if [[ -f $1/.complete ]]; then return; fi
  need mmdebstrap=mmdebstrap
  rm -rf "$1"
  mmdebstrap --quiet --variant=extract --architectures=arm64 --include=openjdk-11-jre-headless \
    bullseye "$1" http://deb.debian.org/debian || die "could not unpack JDK 11 for arm64"
  local link
  while IFS= read -r -d '' link; do
    ln -sfnr "$1$(readlink "$link")" "$link"
  done < <(find "$1" -type l -lname '/*' -print0)
  touch "$1/.complete"
}

# Unpacks JDK 11, 17, 21 and 25, and lists their homes in PROF_ARM_JDKS. They all run on the
# newest root's libraries, which PROF_ARM_JDK_ROOT names.
provide_arm_jdks() {
  local old=$LIBPROF_CACHE/arm64-jdk11 new=$LIBPROF_CACHE/arm64-jdks
  provide_arm_root
  unpack_arm_jdk_11 "$old"
  unpack_arm "$new" trixie openjdk-21-jre-headless,openjdk-25-jre-headless
  ln -sfn usr/lib "$new/lib" # No package holds this link.
  export PROF_ARM_JDK_ROOT=$new
  PROF_ARM_JDKS=$(printf '%s/usr/lib/jvm/java-%s-openjdk-arm64:' \
    "$old" 11 "$ARM_ROOT" 17 "$new" 21 "$new" 25)
  export PROF_ARM_JDKS=${PROF_ARM_JDKS%:}
}
