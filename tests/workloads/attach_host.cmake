add_library(attach_gate MODULE "${CMAKE_CURRENT_LIST_DIR}/attach_gate.cpp")

add_executable(workload_static_pause "${CMAKE_CURRENT_LIST_DIR}/attach_static.cpp")
set_target_properties(workload_static_pause PROPERTIES OUTPUT_NAME static_pause)
target_link_options(workload_static_pause PRIVATE -static)

add_dependencies(workloads attach_gate workload_static_pause)
