# Writes the pages that the browser tests open. scripts/test_page.sh runs those.

add_executable(make_pages make_pages.cpp)
target_link_libraries(make_pages PRIVATE prof_output)
target_compile_options(make_pages PRIVATE -O0)
