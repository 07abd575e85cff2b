add_library(call_back MODULE call_back.cpp)
target_compile_options(call_back PRIVATE -fno-optimize-sibling-calls)
target_link_libraries(call_back PRIVATE prof::jni)
add_dependencies(workloads call_back)
