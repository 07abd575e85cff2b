# Programs for the end-to-end tests to profile. Each checks itself and prints "ok" or "FAIL",
# followed by NAME=VALUE pairs that are the ground truth for its profile.

add_custom_target(workloads)

file(GLOB c_files CONFIGURE_DEPENDS *.c)
foreach(file IN LISTS c_files)
  cmake_path(GET file STEM name)
  add_executable(workload_${name} "${file}")
  set_target_properties(workload_${name} PROPERTIES OUTPUT_NAME ${name})
  target_include_directories(workload_${name} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_compile_definitions(workload_${name} PRIVATE _GNU_SOURCE)
  # As distributions build services, except that every caller keeps a frame for tests to find.
  target_compile_options(workload_${name} PRIVATE -O2 -fomit-frame-pointer
                                                  -fno-optimize-sibling-calls)
  target_link_libraries(workload_${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  add_dependencies(workloads workload_${name})
endforeach()

file(GLOB java_files CONFIGURE_DEPENDS *.java)
set(classes "${CMAKE_CURRENT_BINARY_DIR}/classes")
if(Java_VERSION VERSION_GREATER_EQUAL 9)
  set(for_java_8 --release 8 -Xlint:-options)
endif()
add_custom_command(
  OUTPUT "${classes}/Workload.class"
  COMMAND "${CMAKE_COMMAND}" -E make_directory "${classes}"
  COMMAND "${Java_JAVAC_EXECUTABLE}" ${for_java_8} -cp "${PROF_JAR}" -d "${classes}" ${java_files}
  DEPENDS ${java_files} prof_jar
  COMMENT "Compiling the Java workloads"
  VERBATIM)
add_custom_target(java_workloads DEPENDS "${classes}/Workload.class")
add_dependencies(workloads java_workloads)

# Workloads that need more than a C or Java file.
file(GLOB recipes CONFIGURE_DEPENDS *.cmake)
foreach(recipe IN LISTS recipes)
  include("${recipe}")
endforeach()
