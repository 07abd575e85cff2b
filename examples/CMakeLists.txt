# The example service, once in Java and once in C++.

include(UseJava)
set(CMAKE_JAVA_COMPILE_FLAGS ${PROF_JAVAC_FLAGS})
file(GLOB java_files CONFIGURE_DEPENDS java/example/*.java)
add_jar(example_service_jar ${java_files} OUTPUT_NAME example-service INCLUDE_JARS "${PROF_JAR}"
        MANIFEST java/manifest.txt)
add_dependencies(example_service_jar prof_jar)

file(GLOB native_files CONFIGURE_DEPENDS native/*.cpp)
add_executable(example_service ${native_files})
set_target_properties(example_service PROPERTIES OUTPUT_NAME example-service)
target_include_directories(example_service PRIVATE "${PROJECT_SOURCE_DIR}")
# Built as most distributions build their servers, whatever the build type.
target_compile_options(example_service PRIVATE -O2 -fomit-frame-pointer)
target_link_libraries(example_service PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

add_custom_target(examples DEPENDS example_service example_service_jar)
