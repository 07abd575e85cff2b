#define CATCH_CONFIG_RUNNER
// Tests provoke faults on purpose, and handle them with the product's own handler.
#define CATCH_CONFIG_NO_POSIX_SIGNALS
#include "tests/support/catch.h"

// NOLINTNEXTLINE(bugprone-exception-escape): one that escapes Catch2 should abort the run.
int main(int argc, char** argv) { return Catch::Session().run(argc, argv); }
