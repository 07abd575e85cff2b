# Finds what the product is built from. All of it is linked statically or is headers only.

set(PROF_RELEASE_PREFIX "" CACHE PATH "The pinned dependencies that scripts/release.sh has built")
set(PROF_RELEASE_LIBC "" CACHE STRING "The oldest C library that a release runs on, as glibc-2.28")
if(PROF_RELEASE_LIBC MATCHES "^musl")
  # Zig understands few options after -Xlinker, which CMake uses for any Clang.
  set(CMAKE_CXX_LINKER_WRAPPER_FLAG "-Wl,")
  set(CMAKE_CXX_LINKER_WRAPPER_FLAG_SEP ",")
endif()

find_package(Threads REQUIRED)
find_package(Java 1.8 REQUIRED COMPONENTS Development)

# Only the headers: the library must load into processes that have no libjvm.
file(REAL_PATH "${Java_JAVAC_EXECUTABLE}" javac_path)
cmake_path(GET javac_path PARENT_PATH jdk_bin)
find_path(PROF_JNI_INCLUDE jvmti.h HINTS "${jdk_bin}/../include" NO_CMAKE_FIND_ROOT_PATH REQUIRED)
add_library(prof::jni INTERFACE IMPORTED)
target_include_directories(prof::jni INTERFACE "${PROF_JNI_INCLUDE}" "${PROF_JNI_INCLUDE}/linux")

find_path(PROF_ROBIN_MAP_INCLUDE tsl/robin_map.h REQUIRED)
include_directories(SYSTEM "${PROF_ROBIN_MAP_INCLUDE}")

find_path(PROF_JSON_INCLUDE nlohmann/json.hpp REQUIRED)
find_path(PROF_PROTOZERO_INCLUDE protozero/pbf_reader.hpp REQUIRED)
include_directories(SYSTEM "${PROF_JSON_INCLUDE}" "${PROF_PROTOZERO_INCLUDE}")

find_library(PROF_ZLIB libz.a REQUIRED)
add_library(prof::zlib INTERFACE IMPORTED)
target_link_libraries(prof::zlib INTERFACE "${PROF_ZLIB}")

find_library(PROF_LZMA liblzma.a REQUIRED)
add_library(prof::lzma INTERFACE IMPORTED)
target_link_libraries(prof::lzma INTERFACE "${PROF_LZMA}")

# Only the header: `prof` loads libdw if it is asked for symbols.
find_path(PROF_LIBDW_INCLUDE elfutils/libdw.h REQUIRED)
include_directories(SYSTEM "${PROF_LIBDW_INCLUDE}")

# Only the header: libcurl is loaded if something is to be pushed.
find_path(PROF_CURL_INCLUDE curl/curl.h REQUIRED)
include_directories(SYSTEM "${PROF_CURL_INCLUDE}")

# Abseil's own CMake targets name its shared libraries, which a host may not have.
find_path(PROF_ABSEIL_INCLUDE absl/strings/str_cat.h REQUIRED)
find_library(PROF_ABSEIL_STRINGS libabsl_strings.a REQUIRED)
cmake_path(GET PROF_ABSEIL_STRINGS PARENT_PATH abseil_folder)
file(GLOB abseil_archives "${abseil_folder}/libabsl_*.a")
add_library(prof::abseil INTERFACE IMPORTED)
target_include_directories(prof::abseil INTERFACE "${PROF_ABSEIL_INCLUDE}")
list(JOIN abseil_archives " " abseil_group) # One item, which CMake does not take apart.
target_link_libraries(prof::abseil INTERFACE "-Wl,--start-group ${abseil_group} -Wl,--end-group")
