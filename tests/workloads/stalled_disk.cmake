add_library(stalled_disk MODULE "${CMAKE_CURRENT_LIST_DIR}/stalled_disk.cpp")
add_dependencies(workloads stalled_disk)
