# alloc_forms as a program, as one at a fixed address, and as a library; own_malloc as a library.

add_executable(alloc_forms alloc_forms.cpp)
add_executable(alloc_forms_fixed alloc_forms.cpp)
set_target_properties(alloc_forms_fixed PROPERTIES POSITION_INDEPENDENT_CODE OFF)
target_compile_options(alloc_forms_fixed PRIVATE -fno-pie)
target_link_options(alloc_forms_fixed PRIVATE -no-pie)
add_library(alloc_forms_plugin MODULE alloc_forms.cpp)
add_library(own_malloc_plugin MODULE own_malloc.c)

foreach(target alloc_forms alloc_forms_fixed alloc_forms_plugin own_malloc_plugin)
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}")
  # Unoptimised, so that every call is made as it is written, from a frame of its own.
  target_compile_options(${target} PRIVATE -O0 -fno-builtin
                                           $<$<COMPILE_LANGUAGE:CXX>:-fsized-deallocation>)
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  add_dependencies(workloads ${target})
endforeach()
