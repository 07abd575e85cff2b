# As in a debug build, so that the checks are tested in every build.
prof_check_handlers(host_tests PRIVATE)
