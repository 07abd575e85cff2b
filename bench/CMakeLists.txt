# The programs that bench/run measures. They share the test workloads' helpers and build settings.

add_custom_target(bench_programs)
add_dependencies(bench_programs workload_storms)

file(GLOB c_files CONFIGURE_DEPENDS programs/*.c)
foreach(file IN LISTS c_files)
  cmake_path(GET file STEM name)
  add_executable(bench_${name} "${file}")
  set_target_properties(bench_${name} PROPERTIES OUTPUT_NAME ${name})
  target_include_directories(bench_${name} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_compile_definitions(bench_${name} PRIVATE _GNU_SOURCE)
  target_compile_options(bench_${name} PRIVATE -O2 -fomit-frame-pointer -fno-optimize-sibling-calls)
  target_link_libraries(bench_${name} PRIVATE ${CMAKE_DL_LIBS})
  add_dependencies(bench_programs bench_${name})
endforeach()

add_executable(bench_large_recording programs/large_recording.cpp)
set_target_properties(bench_large_recording PROPERTIES OUTPUT_NAME large_recording EXCLUDE_FROM_ALL ON)
target_link_libraries(bench_large_recording PRIVATE prof_output)
add_dependencies(bench_programs bench_large_recording)

add_executable(bench_rotated_day programs/rotated_day.cpp)
set_target_properties(bench_rotated_day PROPERTIES OUTPUT_NAME rotated_day EXCLUDE_FROM_ALL ON)
target_link_libraries(bench_rotated_day PRIVATE prof_output)
add_dependencies(bench_programs bench_rotated_day prof-serve examples)

include(UseJava)
if(Java_VERSION VERSION_GREATER_EQUAL 9)
  set(CMAKE_JAVA_COMPILE_FLAGS --release 8 -Xlint:-options)
endif()
file(GLOB java_files CONFIGURE_DEPENDS programs/*.java)
add_jar(bench_jar ${java_files} "${PROJECT_SOURCE_DIR}/tests/workloads/Workload.java"
        "${PROJECT_SOURCE_DIR}/tests/workloads/Compile.java" INCLUDE_JARS "${PROF_JAR}"
        OUTPUT_NAME programs)
add_dependencies(bench_jar prof_jar)
add_dependencies(bench_programs bench_jar)
