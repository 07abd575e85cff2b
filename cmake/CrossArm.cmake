# A toolchain file for aarch64, with Debian's cross compiler. PROF_ARM_ROOT names a folder of
# unpacked arm64 packages; scripts/cross.sh makes it.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES PROF_ARM_ROOT)

set(CMAKE_SYSROOT "${PROF_ARM_ROOT}")
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(CMAKE_INCLUDE_PATH /usr/lib/jvm/java-17-openjdk-arm64/include)
set(ENV{PKG_CONFIG_LIBDIR} "${PROF_ARM_ROOT}/usr/lib/aarch64-linux-gnu/pkgconfig")
set(ENV{PKG_CONFIG_SYSROOT_DIR} "${PROF_ARM_ROOT}")

# The build runs prof, to write the man page.
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64-static -L "${PROF_ARM_ROOT}")
