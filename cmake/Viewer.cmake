# Builds the HTML report's viewer into prof_output, with nothing but CMake.

set(viewer_folder "${PROJECT_SOURCE_DIR}/output/html/viewer")
set(viewer_embedder "${PROJECT_SOURCE_DIR}/cmake/EmbedViewer.cmake")
set(viewer_assets "${CMAKE_CURRENT_BINARY_DIR}/viewer_assets.cpp")
file(GLOB viewer_files CONFIGURE_DEPENDS "${viewer_folder}/*.js" "${viewer_folder}/*.css")
add_custom_command(
  OUTPUT "${viewer_assets}"
  COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${viewer_folder}" "-DOUTPUT=${viewer_assets}"
          -P "${viewer_embedder}"
  DEPENDS ${viewer_files} "${viewer_embedder}"
  COMMENT "Embedding the viewer"
  VERBATIM)
target_sources(prof_output PRIVATE "${viewer_assets}")
