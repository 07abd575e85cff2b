# prof.jar, for Java 8 and later. It is compiled against a class that it does not contain.

set(PROF_JAVAC_FLAGS "")
if(Java_VERSION VERSION_GREATER_EQUAL 9)
  set(PROF_JAVAC_FLAGS --release 8 -Xlint:all,-options,-try)
endif()
if(PROF_WERROR)
  list(APPEND PROF_JAVAC_FLAGS -Werror)
endif()

set(PROF_JAR "${PROJECT_BINARY_DIR}/prof.jar")
set(api_classes "${PROJECT_BINARY_DIR}/api-classes")
file(GLOB api_files CONFIGURE_DEPENDS java/libprof/*.java)
add_custom_command(
  OUTPUT "${PROF_JAR}"
  COMMAND "${CMAKE_COMMAND}" -E rm -rf "${api_classes}"
  COMMAND "${CMAKE_COMMAND}" -E make_directory "${api_classes}"
  COMMAND "${Java_JAVAC_EXECUTABLE}" ${PROF_JAVAC_FLAGS} -implicit:none
          -sourcepath "${PROJECT_SOURCE_DIR}/java/stubs" -d "${api_classes}" ${api_files}
  COMMAND "${Java_JAR_EXECUTABLE}" cf "${PROF_JAR}" -C "${api_classes}" .
  DEPENDS ${api_files}
  COMMENT "Building prof.jar"
  VERBATIM)
add_custom_target(prof_jar ALL DEPENDS "${PROF_JAR}")
