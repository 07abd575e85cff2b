# Tests of the built library, loaded into real programs.

if(PROF_SANITIZE)
  return() # A sanitized library cannot be loaded into programs that are not.
endif()

file(GLOB_RECURSE files CONFIGURE_DEPENDS *.cpp)
add_executable(e2e_tests ${files})
target_link_libraries(e2e_tests PRIVATE prof_test_support)
prof_use_precompiled(e2e_tests test_headers)
add_dependencies(e2e_tests libprof prof prof-serve manual prof_jar workloads examples)

file(REAL_PATH "${Java_JAVAC_EXECUTABLE}" javac)
cmake_path(GET javac PARENT_PATH jdk_bin)
cmake_path(GET jdk_bin PARENT_PATH jdk_home)
target_compile_definitions(
  e2e_tests PRIVATE PROF_LIBRARY="$<TARGET_FILE:libprof>" PROF_JDK_HOME="${jdk_home}"
                    PROF_JAR="${PROF_JAR}"
                    PROF_PROGRAM="$<TARGET_FILE:prof>"
                    PROF_WORKLOADS="$<TARGET_FILE_DIR:workload_cpu_burn>"
                    PROF_EXAMPLES="${PROJECT_BINARY_DIR}/examples")
set_property(SOURCE readers_test.cpp APPEND PROPERTY COMPILE_DEFINITIONS
             PROF_JMC_TOTALS="${CMAKE_CURRENT_SOURCE_DIR}/JmcTotals.java")
set_property(SOURCE long_run_test.cpp APPEND PROPERTY COMPILE_DEFINITIONS
             PROF_JFR_TALLIES="${CMAKE_CURRENT_SOURCE_DIR}/JfrTallies.java")

catch_discover_tests(e2e_tests TEST_SPEC "~[.]~[alone]" TEST_PREFIX "e2e: "
                     PROPERTIES LABELS e2e TIMEOUT 300)
catch_discover_tests(e2e_tests TEST_SPEC "[alone]" TEST_PREFIX "alone: "
                     PROPERTIES LABELS e2e TIMEOUT 300 RUN_SERIAL TRUE)
# The [java] tests again, on each JDK home in the colon-separated variable PROF_TEST_JDKS.
catch_discover_tests(
  e2e_tests TEST_SPEC "[java]" TEST_PREFIX "each JDK: "
  PROPERTIES LABELS second-tier TIMEOUT 600 ENVIRONMENT PROF_TEST_SECOND_TIER=1)
# These are hidden from the first tier. They need PROF_TEST_READERS too, which .ci/readers.sh sets.
catch_discover_tests(e2e_tests TEST_SPEC "[readers]" TEST_PREFIX "other readers: "
                     PROPERTIES LABELS second-tier TIMEOUT 600)
