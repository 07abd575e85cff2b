# prof-serve: what `prof serve` runs. It is apart from prof because cpp-httplib, as systems package
# it, is a shared library that needs OpenSSL. A release compiles its single header, without TLS.

if(PROF_RELEASE_PREFIX)
  set(server_libraries -static-libstdc++ -static-libgcc)
else()
  find_package(PkgConfig QUIET)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(PROF_HTTPLIB QUIET IMPORTED_TARGET cpp-httplib)
  endif()
  if(NOT PROF_HTTPLIB_FOUND AND PROF_TESTS)
    message(FATAL_ERROR "the tests need pkg-config and cpp-httplib (libcpp-httplib-dev)")
  elseif(NOT PROF_HTTPLIB_FOUND)
    message(WARNING "without pkg-config and cpp-httplib (libcpp-httplib-dev), there is no `prof serve`")
    return()
  endif()
  set(server_libraries PkgConfig::PROF_HTTPLIB)
endif()

add_executable(prof-serve cli/serve/main.cpp)
target_link_libraries(prof-serve PRIVATE prof_cli ${CMAKE_DL_LIBS} ${server_libraries})
target_link_options(prof-serve PRIVATE "LINKER:--gc-sections,--as-needed")
