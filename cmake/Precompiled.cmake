# Half of a file's compile time goes to library headers, so they are compiled once. ccache cannot
# share such objects between checkouts, so this is off where it is in use. clang-tidy does without
# it, and so finds a missing #include.

if(CMAKE_CXX_COMPILER_LAUNCHER)
  set(precompile_by_default OFF)
else()
  set(precompile_by_default ON)
endif()
option(PROF_PRECOMPILE "Precompile library headers" ${precompile_by_default})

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
