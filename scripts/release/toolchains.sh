# shellcheck shell=bash
# Sourced by scripts/release.sh: the pinned compilers. For a target, provide_toolchain writes
# toolchain.cmake into its prefix, with the licences of the run-time code that the compiler links in.

RELEASE_CACHE=$LIBPROF_CACHE/release
# shellcheck disable=SC2034 # For the scripts that source this.
declare -A BASELINES=([glibc]=glibc-2.28 [musl]=musl-1.2.3)

# provide_conda_packages NAME: installs packaging/release/NAME.lock, and prints where.
provide_conda_packages() {
  local lock=packaging/release/$1.lock folder=$RELEASE_CACHE/$1
  if ! cmp -s "$lock" "$folder/installed.lock"; then
    have micromamba ||
      die "install micromamba (https://mamba.readthedocs.io); it fetches the compilers in $lock"
    rm -rf "$folder"
    micromamba create --yes --quiet --prefix "$folder" --file "$lock" >&2 ||
      die "could not install $lock"
    cp "$lock" "$folder/installed.lock"
  fi
  echo "$folder"
}

# baseline_libraries PROCESSOR LIBC: the folder with the baseline's loader and libraries, which run.
baseline_libraries() {
  case $2 in
    glibc) echo "$RELEASE_CACHE/gcc-$1/$1-conda-linux-gnu/sysroot/lib64" ;;
    musl) echo "$RELEASE_CACHE/sources/musl/lib/$1-linux-musl" ;;
  esac
}

provide_gcc() {
  local processor=$1 prefix=$2 home tools libraries emulator=
  home=$(provide_conda_packages "gcc-$processor")
  tools=$home/bin/$processor-conda-linux-gnu
  libraries=$(baseline_libraries "$processor" glibc)
  if [[ $processor != "$(uname -m)" ]]; then
    emulator=qemu-$processor-static
    need qemu-user-static="$emulator"
  fi
  # These specs give every output a run path into the cache.
  sed -i -E 's/%\{!static:-rpath [^}]+\}//g' "$home"/lib/gcc/*/*/specs
  cat >>"$prefix/toolchain.cmake" <<END
set(CMAKE_C_COMPILER "$tools-gcc")
set(CMAKE_CXX_COMPILER "$tools-g++")
set(CMAKE_CROSSCOMPILING_EMULATOR $emulator "$libraries/ld-2.28.so" --library-path "$libraries")
END
  cat "$home/share/licenses/gcc/RUNTIME.LIBRARY.EXCEPTION" /usr/share/common-licenses/GPL-3 \
    >"$prefix/licenses/libstdc++-and-libgcc.txt"
  cat "$home/$processor-conda-linux-gnu"/sysroot/usr/share/licenses/glibc/{COPYING.LIB,LICENSES} \
    >"$prefix/licenses/glibc-startup.txt"
}

provide_zig() {
  local processor=$1 prefix=$2 home zig tool unpacked
  home=$(provide_conda_packages zig)
  zig=$(echo "$home"/bin/*-zig)
  mkdir -p "$prefix/bin"
  for tool in cc c++; do
    cat >"$prefix/bin/$tool" <<END
#!/bin/sh
export ZIG_GLOBAL_CACHE_DIR="$home/cache" ZIG_LOCAL_CACHE_DIR="$home/cache"
exec "$zig" $tool -target $processor-linux-musl -dynamic -g0 "\$@"
END
    chmod +x "$prefix/bin/$tool"
  done
  cat >>"$prefix/toolchain.cmake" <<END
set(CMAKE_C_COMPILER "$prefix/bin/cc")
set(CMAKE_CXX_COMPILER "$prefix/bin/c++")
set(CMAKE_CROSSCOMPILING_EMULATOR "$(baseline_libraries "$processor" musl)/libc.so")
END
  cp "$home/lib/zig/libcxx/LICENSE.TXT" "$prefix/licenses/libc++.txt"
  cp "$home/lib/zig/libcxxabi/LICENSE.TXT" "$prefix/licenses/libc++abi.txt"
  cp "$home/lib/zig/libunwind/LICENSE.TXT" "$prefix/licenses/libunwind.txt"
  cp "$home/lib/zig/libc/musl/COPYRIGHT" "$prefix/licenses/musl-startup.txt"
  # Conda leaves a package's licence where it unpacked it.
  unpacked=$(sed -nE 's/.*"extracted_package_dir": "([^"]*)".*/\1/p' "$home"/conda-meta/zig_impl*)
  [[ -f $home/LICENSE ]] || cp "$unpacked/info/licenses/zig-source/LICENSE" "$home/LICENSE"
  cp "$home/LICENSE" "$prefix/licenses/zig-compiler-rt.txt"
}

# provide_toolchain PROCESSOR LIBC PREFIX
provide_toolchain() {
  local processor=$1 libc=$2 prefix=$3
  rm -rf "$prefix/licenses"
  mkdir -p "$prefix/licenses"
  # Headers and libraries come from the prefix, never from this system.
  cat >"$prefix/toolchain.cmake" <<END
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR $processor)
set(CMAKE_FIND_ROOT_PATH "$prefix")
set(CMAKE_PREFIX_PATH "$prefix")
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
END
  case $libc in
    glibc) provide_gcc "$processor" "$prefix" ;;
    musl) provide_zig "$processor" "$prefix" ;;
  esac
  cat packaging/release/{THIRD-PARTY.md,"$libc.md"} >"$prefix/THIRD-PARTY.md"
}
