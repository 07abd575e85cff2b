add_executable(chaos_host chaos_host.cpp)
target_include_directories(chaos_host PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(chaos_host PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(workloads chaos_host)
