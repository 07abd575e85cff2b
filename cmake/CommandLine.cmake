# prof: like the library, it needs only libc to run.

add_executable(prof cli/main.cpp)
target_link_libraries(prof PRIVATE prof_cli)
target_link_options(prof PRIVATE -static-libstdc++ -static-libgcc "LINKER:--gc-sections,--as-needed")

# CLI11 runs once, and optimising it would take longer than building the rest of the folder.
set_property(SOURCE cli/parse_arguments.cpp PROPERTY COMPILE_OPTIONS -O0)
