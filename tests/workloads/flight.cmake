# These use jdk.jfr, which JDK 8 has but --release 8 hides.

file(GLOB flight_files CONFIGURE_DEPENDS flight/*.java)
add_custom_command(
  OUTPUT "${classes}/Numbered.class"
  COMMAND "${Java_JAVAC_EXECUTABLE}" -source 8 -target 8 -Xlint:-options -cp "${classes}"
          -d "${classes}" ${flight_files}
  DEPENDS ${flight_files} java_workloads
  COMMENT "Compiling the workloads for Flight Recorder"
  VERBATIM)
add_custom_target(flight_workloads DEPENDS "${classes}/Numbered.class")
add_dependencies(workloads flight_workloads)
