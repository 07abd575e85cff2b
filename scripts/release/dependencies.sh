# shellcheck shell=bash
# Sourced by scripts/release.sh: fetches the pinned sources, and builds them for a target.

# Unpacks each of packaging/release/sources.txt into $RELEASE_CACHE/sources/PACKAGE.
provide_sources() {
  local sum path file folder
  mkdir -p "$RELEASE_CACHE/downloads"
  while read -r sum path; do
    file=$RELEASE_CACHE/downloads/${path#*/}
    folder=$RELEASE_CACHE/sources/${path%/*}
    if [[ -f $folder/.unpacked-$sum ]]; then continue; fi
    curl --fail --silent --show-error --location --retry 3 --output "$file" \
      "${DEBIAN_MIRROR:-http://deb.debian.org/debian}/pool/main/${path:0:1}/${path//+/%2b}" ||
      die "could not fetch $path; set DEBIAN_MIRROR to an archive that has it"
    sha256sum --check --status <<<"$sum  $file" || die "$file does not have the pinned checksum"
    rm -rf "$folder"
    mkdir -p "$folder"
    if [[ $file == *.deb ]]; then
      dpkg-deb --extract "$file" "$folder"
    else
      tar --extract --file "$file" --directory "$folder" --strip-components 1 --no-same-owner
    fi
    touch "$folder/.unpacked-$sum"
  done < <(grep -v '^#' packaging/release/sources.txt)
}

# libcurl and libdw are loaded at run time, so any version's declarations will do. They are copied
# because the rest of /usr/include must stay out of reach.
copy_system_headers() {
  local include=$1/include
  mkdir -p "$include/elfutils"
  cp -pr "/usr/include/$(c++ -print-multiarch)/curl" /usr/include/{dwarf,gelf,libelf}.h "$include"
  cp -p /usr/include/elfutils/libdw.h "$include/elfutils"
}

# provide_dependencies PREFIX
provide_dependencies() {
  local prefix=$1
  provide_sources
  copy_system_headers "$prefix"
  cmake -S packaging/release -B "$prefix/build" --toolchain "$prefix/toolchain.cmake" -Wno-dev \
    -Wno-deprecated --log-level=WARNING -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_INSTALL_PREFIX="$prefix" -DSOURCES="$RELEASE_CACHE/sources"
  cmake --build "$prefix/build"
  cmake --install "$prefix/build" >/dev/null
}
