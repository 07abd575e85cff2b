# Language level, warnings and code generation for every target.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_FLAGS_DEBUG "-g1")

# A source file whose name ends in one of these is built for that processor alone.
set(PROF_OTHER_PROCESSORS x86_64 aarch64)
if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SYSTEM_PROCESSOR IN_LIST PROF_OTHER_PROCESSORS)
  message(FATAL_ERROR "libprof builds for Linux on x86-64 or aarch64; this is "
                      "${CMAKE_SYSTEM_NAME} on ${CMAKE_SYSTEM_PROCESSOR}")
endif()
list(REMOVE_ITEM PROF_OTHER_PROCESSORS ${CMAKE_SYSTEM_PROCESSOR})

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    -ffunction-sections -fdata-sections)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 reports overlapping copies inside std::string's operator+ that cannot happen.
  add_compile_options(-Wno-restrict)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # Clang blames us for what libstdc++ 12 calls inside std::stable_sort. GCC still checks our calls.
  add_compile_options(-Wno-deprecated-declarations)
endif()
if(PROF_WERROR)
  add_compile_options(-Werror)
endif()
if(PROF_SANITIZE)
  add_compile_options(-fsanitize=${PROF_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${PROF_SANITIZE})
endif()
if(PROF_SANITIZE STREQUAL "thread")
  # It takes descriptors of one number for the same, so our threads do without tables of their own.
  set_source_files_properties(host/own_thread.cpp PROPERTIES COMPILE_DEFINITIONS PROF_ONE_TABLE)
endif()

find_program(PROF_CCACHE ccache)
if(PROF_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${PROF_CCACHE})
endif()

# prof_check_handlers(TARGET SCOPE): what is linked so aborts if one of our signal handlers
# allocates or takes a blocking lock; see host/handler_checks.cpp. No code is compiled differently.
function(prof_check_handlers target scope)
  set(symbols malloc calloc realloc free _Znwm _Znam _ZdlPv _ZdlPvm
              pthread_mutex_lock pthread_rwlock_rdlock pthread_rwlock_wrlock)
  list(TRANSFORM symbols PREPEND --wrap=)
  list(JOIN symbols , wraps)
  target_link_options(${target} ${scope} "LINKER:${wraps},--undefined=__wrap_malloc")
endfunction()

if(CMAKE_BUILD_TYPE STREQUAL "Debug")
  cmake_language(DEFER CALL prof_check_handlers prof_host INTERFACE) # Once that target exists.
endif()
