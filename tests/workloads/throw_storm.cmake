add_library(throw_storm MODULE "${CMAKE_CURRENT_LIST_DIR}/throw_storm.cpp")
add_dependencies(workloads throw_storm)
