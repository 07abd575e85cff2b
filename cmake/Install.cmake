# What `cmake --install` and CPack put where. The tree works wherever it is moved: prof looks for the
# library in ../lib, so that folder's name is the same on every system.

set(doc_folder share/doc/libprof)

install(TARGETS prof RUNTIME DESTINATION bin)
if(TARGET prof-serve)
  install(TARGETS prof-serve RUNTIME DESTINATION bin)
endif()
install(TARGETS libprof LIBRARY DESTINATION lib)
install(FILES include/prof.h DESTINATION include)
install(FILES "${PROF_JAR}" DESTINATION share/java)
install(FILES "${PROJECT_BINARY_DIR}/prof.1" DESTINATION share/man/man1)
install(FILES "${PROJECT_BINARY_DIR}/prof.bash" DESTINATION share/bash-completion/completions
        RENAME prof)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION ${doc_folder})
install(DIRECTORY docs DESTINATION ${doc_folder})

include(CMakePackageConfigHelpers)
write_basic_package_version_file(libprofConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
configure_file(packaging/libprof.pc.in libprof.pc @ONLY)
install(FILES packaging/libprofConfig.cmake "${PROJECT_BINARY_DIR}/libprofConfigVersion.cmake"
        DESTINATION lib/cmake/libprof)
install(FILES "${PROJECT_BINARY_DIR}/libprof.pc" DESTINATION lib/pkgconfig)

# The terms of what is linked in.
if(PROF_RELEASE_PREFIX)
  install(FILES "${PROF_RELEASE_PREFIX}/THIRD-PARTY.md" DESTINATION ${doc_folder})
  install(DIRECTORY "${PROF_RELEASE_PREFIX}/licenses" DESTINATION ${doc_folder})
else()
  # From the Debian packages that it came from.
  install(FILES packaging/THIRD-PARTY.md DESTINATION ${doc_folder})
  set(unlicensed "")
  foreach(package IN ITEMS libabsl-dev libcpp-httplib-dev liblzma-dev libprotozero-dev libstdc++6
                           nlohmann-json3-dev robin-map-dev zlib1g-dev)
    if(EXISTS /usr/share/doc/${package}/copyright)
      file(REAL_PATH /usr/share/doc/${package}/copyright terms)
      install(FILES "${terms}" DESTINATION ${doc_folder}/licenses RENAME ${package}.txt)
    else()
      list(APPEND unlicensed ${package})
    endif()
  endforeach()
  if(unlicensed)
    list(JOIN unlicensed ", " unlicensed)
    install(CODE "message(WARNING \"no licence text was found for ${unlicensed}; add them to \
${doc_folder}/licenses before you pass this tree on\")")
  endif()
endif()

set(CPACK_GENERATOR TGZ)
find_program(PROF_SHLIBDEPS dpkg-shlibdeps)
set(CPACK_PACKAGE_FILE_NAME libprof-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
if(PROF_RELEASE_LIBC MATCHES "^glibc-(.*)")
  # dpkg-shlibdeps would answer for this system's glibc, where libpthread and libdl are empty.
  list(APPEND CPACK_GENERATOR DEB)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= ${CMAKE_MATCH_1})")
  set(debian_name_of_x86_64 amd64)
  set(debian_name_of_aarch64 arm64)
  set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${debian_name_of_${CMAKE_SYSTEM_PROCESSOR}})
elseif(PROF_RELEASE_LIBC MATCHES "^musl")
  string(APPEND CPACK_PACKAGE_FILE_NAME -musl)
elseif(PROF_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}/packages")
set(CPACK_PACKAGE_CONTACT "The libprof project" CACHE STRING "The .deb's Maintainer field")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "sampling profiler for JVMs and native services")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "A library that records CPU, allocation, lock and wall-clock profiles
from inside a process, and the prof command that controls it and reads them.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libcurl4, libdw1") # Loaded for push=, and for --symbols.
set(CPACK_SOURCE_GENERATOR "")
include(CPack)
