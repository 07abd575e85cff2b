# libprof.so: needs only libc at load, and exports only what agent/exports.map lists.

set(exports "${PROJECT_SOURCE_DIR}/agent/exports.map")
add_library(libprof SHARED agent/entry_points.cpp agent/api/entry_points.cpp)
set_target_properties(libprof PROPERTIES PREFIX "" LINK_DEPENDS "${exports}")
target_link_libraries(libprof PRIVATE prof_agent)
target_link_options(
  libprof PRIVATE -static-libstdc++ -static-libgcc
  "LINKER:--version-script=${exports},--gc-sections,--as-needed"
  "LINKER:-z,now"      # Lazy binding would enter the loader from a signal handler.
  "LINKER:-z,nodelete" # Handlers and hooks stay installed for good.
  "LINKER:-z,noexecstack")
if(PROF_RELEASE_LIBC MATCHES "^musl")
  # Zig states a stack size otherwise, which musl would give to each of the host's threads.
  target_link_options(libprof PRIVATE "LINKER:-z,stack-size=0")
else()
  target_link_options(libprof PRIVATE "LINKER:--exclude-libs,ALL")
endif()
