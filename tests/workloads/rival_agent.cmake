add_library(rival_agent MODULE "${CMAKE_CURRENT_LIST_DIR}/rival_agent.cpp")
target_link_libraries(rival_agent PRIVATE prof::jni)
add_dependencies(workloads rival_agent)
