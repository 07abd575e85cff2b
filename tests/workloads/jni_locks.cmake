add_library(jni_locks MODULE jni_locks.cpp)
target_compile_options(jni_locks PRIVATE -fno-optimize-sibling-calls)
target_link_libraries(jni_locks PRIVATE Threads::Threads)
add_dependencies(workloads jni_locks)
