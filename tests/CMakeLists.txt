# One test program for each source folder, then the end-to-end tests.

find_package(Catch2 REQUIRED)
include(Catch)

file(GLOB support_files CONFIGURE_DEPENDS support/*.cpp)
add_library(prof_test_support STATIC ${support_files})
target_include_directories(prof_test_support PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(prof_test_support PUBLIC Catch2::Catch2 prof::abseil)
target_compile_definitions(prof_test_support PUBLIC PROF_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# Optimising test code would take longer than running it.
target_compile_options(prof_test_support PUBLIC -O0)
prof_precompile(test_headers prof_test_support tests/support/catch.h random thread)

foreach(folder IN ITEMS base binary control profile host stacks engines output agent cli)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS "${folder}/*_test.cpp")
  if(files)
    add_executable(${folder}_tests ${files})
    target_link_libraries(${folder}_tests PRIVATE prof_${folder} prof_test_support)
    prof_use_precompiled(${folder}_tests test_headers)
    prof_join_sources(${folder}_tests)
    catch_discover_tests(${folder}_tests TEST_PREFIX "${folder}: " PROPERTIES LABELS unit TIMEOUT 120)
    list(APPEND unit_tests ${folder}_tests)
  endif()
  # A folder's tests may need fixtures of their own.
  include("${CMAKE_CURRENT_SOURCE_DIR}/${folder}/Fixtures.cmake" OPTIONAL)
endforeach()
add_custom_target(unit_tests DEPENDS ${unit_tests})

add_subdirectory(workloads)
add_subdirectory(e2e)
add_subdirectory(deploy)
add_subdirectory(page)
