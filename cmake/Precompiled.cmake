# Half of a file's compile time goes to library headers, so they are compiled once. ccache cannot
# share such objects between checkouts, so this is off where it is in use. clang-tidy does without
# it, and so finds a missing #include.

if(CMAKE_CXX_COMPILER_LAUNCHER)
  set(precompile_by_default OFF)
else()
  set(precompile_by_default ON)
endif()
option(PROF_PRECOMPILE "Precompile library headers, and join source files" ${precompile_by_default})

set(PROF_COMMON_HEADERS
    absl/functional/function_ref.h absl/hash/hash.h absl/strings/ascii.h absl/strings/match.h
    absl/strings/numbers.h absl/strings/str_cat.h absl/strings/str_join.h absl/strings/str_split.h
    absl/time/time.h tsl/robin_map.h tsl/robin_set.h algorithm array atomic cmath functional map
    memory mutex optional set span string vector)

# prof_precompile(NAME LIBRARY [HEADER...]): the common headers and these, with LIBRARY's flags.
function(prof_precompile name library)
  if(PROF_PRECOMPILE)
    file(CONFIGURE OUTPUT "${PROJECT_BINARY_DIR}/empty.cpp" CONTENT "")
    add_library(${name} OBJECT "${PROJECT_BINARY_DIR}/empty.cpp")
    target_link_libraries(${name} PRIVATE ${library})
    foreach(header IN LISTS PROF_COMMON_HEADERS ARGN)
      target_precompile_headers(${name} PRIVATE "<${header}>")
    endforeach()
  endif()
endfunction()

function(prof_use_precompiled target name)
  if(PROF_PRECOMPILE)
    target_precompile_headers(${target} REUSE_FROM ${name})
    # Not the -fPIE of a program: the flags must be those of the headers.
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
    target_compile_options(${target} PRIVATE -fPIC)
  endif()
endfunction()

# These have a private name or a macro that another file of their directory has too, or a private
# type that GCC warns of in an included file.
set(PROF_COMPILED_APART
    binary/dwarf_expression cli/convert cli/diff_command cli/help cli/input/debug_info cli/inputs
    cli/report/diff_json engines/alloc/java_tlab_sampler engines/cpu/process_cpu_engine
    host/thread_hook output/gzip output/jfr/jfr_writer output/proto/otlp_writer
    output/push/curl_client output/read/collapsed_reader
    output/retention profile/profile tests/output/jfr_reader_test
    tests/output/text_test)

# Much of the rest goes to the same templates in every file, so a directory's files are compiled
# together, a few at a time.
function(prof_join_sources target)
  if(NOT PROF_PRECOMPILE)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(files ${target} SOURCES)
  list(FILTER files INCLUDE REGEX "\\.cpp$")
  foreach(file IN LISTS files)
    file(RELATIVE_PATH name "${PROJECT_SOURCE_DIR}" "${file}")
    cmake_path(REMOVE_EXTENSION name)
    if(NOT name IN_LIST PROF_COMPILED_APART)
      cmake_path(GET name PARENT_PATH directory)
      string(MAKE_C_IDENTIFIER "${directory}" directory)
      list(APPEND in_${directory} "${file}")
      list(LENGTH in_${directory} count)
      math(EXPR part "(${count} - 1) / 14")
      set_source_files_properties("${file}" PROPERTIES UNITY_GROUP ${directory}_${part})
    endif()
  endforeach()
endfunction()
