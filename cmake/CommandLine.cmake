# prof: like the library, it needs only libc to run.

add_executable(prof cli/main.cpp)
target_link_libraries(prof PRIVATE prof_cli ${CMAKE_DL_LIBS})
target_link_options(prof PRIVATE -static-libstdc++ -static-libgcc "LINKER:--gc-sections,--as-needed")

# The man page and the completion come from the same tables as the help.
set(man_page "${PROJECT_BINARY_DIR}/prof.1")
set(completion "${PROJECT_BINARY_DIR}/prof.bash")
add_custom_command(
  OUTPUT "${man_page}" "${completion}"
  COMMAND prof help --man > "${man_page}"
  COMMAND prof completion bash > "${completion}"
  DEPENDS prof
  COMMENT "Writing prof.1 and prof.bash"
  VERBATIM)
add_custom_target(manual ALL DEPENDS "${man_page}" "${completion}")
