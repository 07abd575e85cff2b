add_library(disguise MODULE disguise.cpp)
target_link_libraries(disguise PRIVATE prof::jni ${CMAKE_DL_LIBS})
add_dependencies(workloads disguise)
