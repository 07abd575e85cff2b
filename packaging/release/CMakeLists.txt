# Builds what a release links statically, from the sources in SOURCES, and installs it in the layout
# that cmake/Dependencies.cmake looks for. scripts/release.sh drives it.
cmake_minimum_required(VERSION 3.22)
project(libprof_dependencies LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20) # Abseil's string_view and optional follow the language level.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY "${CMAKE_INSTALL_PREFIX}/lib")
set(BUILD_TESTING OFF)
set(CREATE_XZ_SYMLINKS OFF CACHE BOOL "") # Ninja refuses their rules.
set(CREATE_LZMA_SYMLINKS OFF CACHE BOOL "")
set(ABSL_PROPAGATE_CXX_STD ON CACHE BOOL "")
add_compile_options(-w -ffunction-sections -fdata-sections)

add_subdirectory("${SOURCES}/abseil" abseil EXCLUDE_FROM_ALL)
add_subdirectory("${SOURCES}/xz-utils" xz EXCLUDE_FROM_ALL)
add_custom_target(used ALL)
add_dependencies(used absl_strings absl_str_format_internal absl_hash absl_time liblzma)

# zlib's own CMake file writes into its sources.
file(GLOB zlib_files "${SOURCES}/zlib/*.c")
add_library(z STATIC ${zlib_files})
target_compile_definitions(z PRIVATE HAVE_UNISTD_H HAVE_HIDDEN)

install(DIRECTORY "${SOURCES}/abseil/absl" "${SOURCES}/xz-utils/src/liblzma/api/"
                  "${SOURCES}/robin-map/usr/include/" "${SOURCES}/nlohmann-json3/usr/include/"
                  "${SOURCES}/protozero/usr/include/"
        DESTINATION include FILES_MATCHING REGEX "\\.(h|hpp|inc)$")
install(FILES "${SOURCES}/zlib/zlib.h" "${SOURCES}/zlib/zconf.h" "${SOURCES}/cpp-httplib/httplib.h"
        DESTINATION include)

function(install_licence name file)
  install(FILES "${SOURCES}/${file}" DESTINATION licenses RENAME ${name}.txt)
endfunction()
install_licence(abseil abseil/LICENSE)
install_licence(cpp-httplib cpp-httplib/LICENSE)
install_licence(liblzma xz-utils/COPYING)
install_licence(nlohmann-json nlohmann-json3/usr/share/doc/nlohmann-json3-dev/copyright)
install_licence(protozero protozero/usr/share/doc/libprotozero-dev/copyright)
install_licence(robin-map robin-map/usr/share/doc/robin-map-dev/copyright)
install_licence(zlib zlib/LICENSE)
