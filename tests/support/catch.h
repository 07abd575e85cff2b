// Catch2, whichever of versions 2 and 3 the system has. Not for signal handlers.
#pragma once

#if __has_include(<catch2/catch_test_macros.hpp>)
#define PROF_CATCH_VERSION 3
#include <catch2/catch_session.hpp>
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <catch2/matchers/catch_matchers_vector.hpp>
#else
#define PROF_CATCH_VERSION 2
#include <catch2/catch.hpp>
#endif

#include <string>

namespace prof {

// Matches a string that contains `part`.
inline auto HasText(const std::string& part) {
#if PROF_CATCH_VERSION == 3
  return Catch::Matchers::ContainsSubstring(part);
#else
  return Catch::Matchers::Contains(part);
#endif
}

}  // namespace prof
