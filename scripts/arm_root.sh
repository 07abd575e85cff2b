# shellcheck shell=bash
# Sourced after scripts/setup.sh: unpacks Debian's arm64 packages into a folder. None of them is run.

ARM_ROOT=$LIBPROF_CACHE/arm64-root

# unpack_arm FOLDER SUITE PACKAGE,PACKAGE...
unpack_arm() {
  if [[ -f $1/.complete && $(<"$1/.complete") == "$2 $3" ]]; then return; fi
  need mmdebstrap=mmdebstrap
  rm -rf "$1"
  mkdir -p "${1%/*}"
  mmdebstrap --quiet --variant=extract --architectures=arm64 --include="$3" "$2" "$1" ||
    die "could not unpack the arm64 packages $3"
  local link
  # They would lead out of the folder.
  while IFS= read -r -d '' link; do
    ln -sfnr "$1$(readlink "$link")" "$link"
  done < <(find "$1" -type l -lname '/*' -print0)
  echo "$2 $3" >"$1/.complete"
}

provide_arm_root() {
  local to_build=libc6-dev,libstdc++6,libabsl-dev,liblzma-dev,zlib1g-dev,libcpp-httplib-dev
  to_build+=,libcurl4-openssl-dev,libdw-dev,libprotozero-dev,nlohmann-json3-dev,robin-map-dev
  unpack_arm "$ARM_ROOT" "$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" \
    "$to_build,busybox-static,openjdk-17-jdk-headless,redis-tools,openssl"
}
