add_library(class_agent MODULE "${CMAKE_CURRENT_LIST_DIR}/class_agent.cpp")
target_link_libraries(class_agent PRIVATE prof_binary prof::jni)
# Debian's static Abseil goes into a shared library only so.
target_link_options(class_agent PRIVATE -static-libstdc++ "LINKER:--exclude-libs,ALL")
add_dependencies(workloads class_agent)
