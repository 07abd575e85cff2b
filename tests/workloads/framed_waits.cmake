target_compile_options(workload_framed_waits PRIVATE -fno-omit-frame-pointer
                                                     -foptimize-sibling-calls)
