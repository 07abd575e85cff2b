#include "control/window_options.h"

#include <string>
#include <utility>

#include "control/parse_options.h"
#include "tests/support/catch.h"

namespace prof {
namespace {

TEST_CASE("windows and rate limits are read, and read the same from their normal form") {
  const Config config =
      ParseOptions("start,ttsp,nostop,ratelimit=CPU:1000;alloc:200+span:1").config;
  CHECK(config.window == WindowConfig{kSafepointBegin, kSafepointReached, true});
  CHECK(config.rate_limits ==
        decltype(config.rate_limits){{"cpu", 1000}, {"alloc", 200}, {"span", 1}});
  CHECK(ParseOptions(config.text).config == config);
}

TEST_CASE("bad windows and rate limits are refused with their cause") {
  const auto [options, cause] = GENERATE(
      std::pair("begin=f,end=f", "different functions"), std::pair("ttsp,end=f", "ttsp sets both"),
      std::pair("begin=pkg.Class.method", "C, C++ or Rust"), std::pair("ratelimit=100", "EVENT:N"),
      std::pair("ratelimit=;", "EVENT:N"), std::pair("ratelimit=cpu:0", "from 1 to"),
      std::pair("ratelimit=aloc:5", "did you mean alloc?"));
  CHECK_THAT(ParseOptions(std::string("start,") + options).status.message(), HasText(cause));
}

TEST_CASE("nostop, tlab and fdtransfer warn where they do nothing") {
  const std::string option = GENERATE("nostop", "tlab", "fdtransfer");
  const ParsedOptions parsed = ParseOptions("start," + option);
  REQUIRE(parsed.warnings.size() == 1);
  CHECK_THAT(parsed.warnings.front(), HasText(option));
}

}  // namespace
}  // namespace prof
