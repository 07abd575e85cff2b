# The README's commands and the CI recipe. The other tests here need root and a container runtime,
# and .ci/deploy.sh runs those.

if(PROF_SANITIZE)
  return() # A sanitized library cannot be loaded into programs that are not.
endif()

foreach(name IN ITEMS readme ci_recipe)
  add_test(NAME "deploy: ${name}" COMMAND /usr/bin/python3 -B -m unittest deploy.${name}_test
           WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}/tests")
  set_tests_properties("deploy: ${name}" PROPERTIES LABELS e2e TIMEOUT 300
                       ENVIRONMENT "PROF_TEST_BUILD=${PROJECT_BINARY_DIR}")
endforeach()
