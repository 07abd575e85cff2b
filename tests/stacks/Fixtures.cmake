# One small library with a known call chain, built in several ways. The tests of binary/ and host/
# use them too.

set(native_fixture_folder "${CMAKE_CURRENT_BINARY_DIR}/native_fixtures")
add_custom_target(native_fixtures)

# Makes libNAME.so, whose function names start with PREFIX.
function(native_fixture name prefix)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "COMPILE;LINK")
  set(target native_fixture_${name})
  add_library(${target} MODULE "${PROJECT_SOURCE_DIR}/tests/stacks/native_fixture.c")
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name}
                                             LIBRARY_OUTPUT_DIRECTORY "${native_fixture_folder}")
  target_compile_definitions(${target} PRIVATE PREFIX=${prefix})
  target_compile_options(${target} PRIVATE -O2 -fomit-frame-pointer -fno-optimize-sibling-calls
                                           -fno-sanitize=all ${arg_COMPILE})
  target_link_options(${target} PRIVATE -fno-sanitize=all "LINKER:--build-id" ${arg_LINK})
  add_dependencies(native_fixtures ${target})
endfunction()

# Each pair has the same layout, so that one is loaded where the other was.
native_fixture(red red)
native_fixture(tan tan)
native_fixture(red_no_id red LINK "LINKER:--build-id=none")
native_fixture(tan_no_id tan LINK "LINKER:--build-id=none")
native_fixture(stripped red LINK -s)
native_fixture(framed red COMPILE -fno-omit-frame-pointer)
native_fixture(no_tables red COMPILE -g -fno-asynchronous-unwind-tables -fno-unwind-tables
               LINK "LINKER:--compress-debug-sections=zlib")

# As distributions strip them: with a link to a debug file, or with local names packed inside.
native_fixture(linked red)
native_fixture(linked_no_id red LINK "LINKER:--build-id=none")
native_fixture(mini red)
foreach(name IN ITEMS linked linked_no_id)
  set(file "$<TARGET_FILE:native_fixture_${name}>")
  add_custom_command(
    TARGET native_fixture_${name} POST_BUILD
    COMMAND objcopy --only-keep-debug "${file}" "${file}.debug"
    COMMAND objcopy --strip-all "--add-gnu-debuglink=${file}.debug" "${file}"
    VERBATIM)
endforeach()
set(file "$<TARGET_FILE:native_fixture_mini>")
add_custom_command(
  TARGET native_fixture_mini POST_BUILD
  COMMAND objcopy --only-keep-debug --strip-symbol=red_recurse "${file}" "${file}.names"
  COMMAND xz --force "${file}.names"
  COMMAND objcopy --strip-all --add-section ".gnu_debugdata=${file}.names.xz" "${file}"
  VERBATIM)

foreach(tests IN ITEMS binary_tests host_tests stacks_tests)
  if(TARGET ${tests})
    add_dependencies(${tests} native_fixtures)
    target_compile_definitions(${tests} PRIVATE PROF_NATIVE_FIXTURES="${native_fixture_folder}")
  endif()
endforeach()
