target_compile_options(workload_inlined_calls PRIVATE -g)
target_link_options(workload_inlined_calls PRIVATE "LINKER:--build-id")
