# For find_package(libprof). Link libprof::api to use prof.h, which finds the library at run time.
# libprof::prof is the command; libprof_AGENT and libprof_JAR are paths.

# Through /lib, which may be a link to /usr/lib, the root would seem to be /.
get_filename_component(libprof_PREFIX "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(libprof_PREFIX "${libprof_PREFIX}/../../.." ABSOLUTE)
set(libprof_AGENT "${libprof_PREFIX}/lib/libprof.so")
set(libprof_JAR "${libprof_PREFIX}/share/java/prof.jar")

if(NOT TARGET libprof::api)
  add_library(libprof::api INTERFACE IMPORTED)
  set_target_properties(
    libprof::api PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${libprof_PREFIX}/include"
                            INTERFACE_LINK_LIBRARIES "${CMAKE_DL_LIBS}")
  add_executable(libprof::prof IMPORTED)
  set_target_properties(libprof::prof PROPERTIES IMPORTED_LOCATION "${libprof_PREFIX}/bin/prof")
endif()
