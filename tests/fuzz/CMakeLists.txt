# libFuzzer targets, which scripts/fuzz.sh builds with the `fuzz` preset and runs.

set(targets jfr pprof collapsed options elf class)
list(TRANSFORM targets APPEND _fuzzer.cpp OUTPUT_VARIABLE target_files)

if(NOT PROF_FUZZ)
  # Never built: this gives clang-tidy their flags.
  add_library(fuzz_sources OBJECT EXCLUDE_FROM_ALL ${target_files} checked_sink.cpp make_seeds.cpp)
  target_link_libraries(fuzz_sources PRIVATE prof_output)
  return()
endif()

function(glob_sources variable)
  list(TRANSFORM ARGN REPLACE ".+" "${PROJECT_SOURCE_DIR}/\\0.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB found CONFIGURE_DEPENDS ${patterns})
  list(FILTER found EXCLUDE REGEX "_aarch64\\.cpp$")
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

# Only what the targets need, since compiling takes most of a short run. All is sanitized, but only
# the parsers guide the fuzzer, which makes it several times as fast.
glob_sources(parsers base/counter_name base/environment base/units base/url binary/d*
             base/method_pattern binary/class_* binary/e* binary/loaded_image
             binary/rust_names binary/symbol_* binary/unwind_rule control/*option*
             output/jfr/metadata_tree output/jfr/placed_chunk
             output/proto/pprof_comments output/read/*_* output/read/jfr/*)
glob_sources(
  others base/registers_x86_64 base/safe_memory_x86_64 base/status base/text binary/machine_code_x86_64
  profile/call_lengths profile/dictionary profile/idle_stacks profile/profile profile/stack_filter
  profile/timeline profile/vitals_track output/collapsed output/files output/frame_spelling
  output/gzip output/language_names output/spelled_stacks output/trusted_path output/jfr/*
  output/proto/pprof_writer output/proto/sample_types output/proto/tables)
set_source_files_properties(${parsers} PROPERTIES COMPILE_OPTIONS
                            -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp)

add_library(fuzzed STATIC ${parsers} ${others} checked_sink.cpp)
target_include_directories(fuzzed PUBLIC "${PROJECT_SOURCE_DIR}")
target_compile_definitions(fuzzed PUBLIC PROF_VERSION="${PROJECT_VERSION}" _GLIBCXX_ASSERTIONS)
target_compile_options(fuzzed PUBLIC -O1)
target_link_libraries(fuzzed PUBLIC prof::abseil prof::lzma prof::zlib)
target_precompile_headers(
  fuzzed PRIVATE <absl/functional/function_ref.h> <absl/strings/match.h> <absl/strings/str_cat.h>
  <absl/time/time.h> <algorithm> <map> <memory> <span> "${PROJECT_SOURCE_DIR}/base/hash_map.h")

add_executable(make_seeds make_seeds.cpp)
foreach(target IN LISTS targets)
  add_executable(${target}_fuzzer ${target}_fuzzer.cpp)
  target_link_options(${target}_fuzzer PRIVATE -fsanitize=fuzzer)
  list(APPEND programs ${target}_fuzzer)
endforeach()
foreach(program IN LISTS programs ITEMS make_seeds)
  target_link_libraries(${program} PRIVATE fuzzed)
  target_precompile_headers(${program} REUSE_FROM fuzzed)
  # The precompiled header needs the library's -fPIC, not -fPIE.
  target_compile_options(${program} PRIVATE -fPIC)
  set_target_properties(${program} PROPERTIES POSITION_INDEPENDENT_CODE OFF
                                              RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
endforeach()
# The libraries that the tests of stacks/ use are the seeds for ELF.
include(../stacks/Fixtures.cmake)
add_custom_target(fuzzers DEPENDS ${programs} make_seeds native_fixtures)
