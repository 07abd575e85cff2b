add_executable(embed_jvm embed_jvm.cpp)
target_link_libraries(embed_jvm PRIVATE prof::jni ${CMAKE_DL_LIBS})
add_dependencies(workloads embed_jvm)
