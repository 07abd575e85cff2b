# prof_folder(NAME [USES folder...]) makes the static library prof_NAME from every source file under
# NAME/, and fails the build if one of them includes a header from a folder that is not listed.
# Any folder may use the public header in include/.

function(prof_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" USES)
  set(folder "${PROJECT_SOURCE_DIR}/${name}")
  file(GLOB_RECURSE files CONFIGURE_DEPENDS "${folder}/*.cpp" "${folder}/*.h")
  # Entry points run on load, so they belong to the library and the program alone.
  list(FILTER files EXCLUDE REGEX "/(entry_points|main)\\.cpp$")
  foreach(processor IN LISTS PROF_OTHER_PROCESSORS)
    list(FILTER files EXCLUDE REGEX "_${processor}\\.(cpp|h)$")
  endforeach()

  set(stamp "${CMAKE_CURRENT_BINARY_DIR}/${name}.includes-checked")
  set(checker "${PROJECT_SOURCE_DIR}/cmake/CheckIncludes.cmake")
  string(JOIN "|" allowed ${name} ${arg_USES} include)
  add_custom_command(
    OUTPUT "${stamp}"
    COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${folder}" "-DALLOWED=${allowed}" -P "${checker}"
    COMMAND "${CMAKE_COMMAND}" -E touch "${stamp}"
    DEPENDS ${files} "${checker}"
    COMMENT "Checking what ${name}/ includes"
    VERBATIM)

  add_library(prof_${name} STATIC ${files} "${stamp}")
  set_target_properties(prof_${name} PROPERTIES LINKER_LANGUAGE CXX ARCHIVE_OUTPUT_DIRECTORY lib
                                                OPTIMIZE_DEPENDENCIES ON)
  target_include_directories(prof_${name} PUBLIC "${PROJECT_SOURCE_DIR}")
  prof_use_precompiled(prof_${name} source_headers)
  # Hooks and handlers ship as they are written, with nothing inlined from other files.
  if(PROF_SANITIZE OR name MATCHES "^(control|output|cli)$")
    prof_join_sources(prof_${name})
  endif()
  list(TRANSFORM arg_USES PREPEND prof_)
  target_link_libraries(prof_${name} PUBLIC ${arg_USES})
endfunction()
