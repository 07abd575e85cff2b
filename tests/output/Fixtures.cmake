# The JDK whose `jfr` tool reads our files.
file(REAL_PATH "${Java_JAVAC_EXECUTABLE}" output_javac)
cmake_path(GET output_javac PARENT_PATH output_jdk_bin)
target_compile_definitions(output_tests PRIVATE PROF_JFR_TOOL="${output_jdk_bin}/jfr")
