#include "control/parse_options.h"
#include "tests/support/catch.h"

namespace prof {
namespace {

TEST_CASE("triggers add up, and bring a lookback and a length for files") {
  const ParsedOptions parsed = ParseOptions("start,trigger= CPU > 12.5% ,trigger=rss>2GiB");
  REQUIRE(parsed.status.ok());
  CHECK(parsed.config.triggers == std::vector<Trigger>{{Trigger::kCpu, 125, "cpu>12.5%"},
                                                       {Trigger::kResident, 2LL << 30, "rss>2g"}});
  CHECK(parsed.config.lookback_ns == 30 * kSecond);
  CHECK(parsed.config.loop == Deadline{60 * kSecond});
  CHECK(ParseOptions(parsed.config.text).config == parsed.config);
  CHECK_FALSE(ParseOptions("start,lookback=5").config.loop);
  CHECK(ParseOptions("start,proc").config.neighbours_ns == 30 * kSecond);
  CHECK(ParseOptions("start,proc=2").config.neighbours_ns == 2 * kSecond);
}

TEST_CASE("a bad trigger, lookback or proc is refused with its cause") {
  const auto [option, cause] = GENERATE(table<std::string, std::string>(
      {{"trigger=cpu", "in quotes for a shell"},
       {"trigger=cpu<5%", "write it as cpu>80%"},
       {"trigger=cpu>80", "from 0.1% to 99.9%"},
       {"trigger=cpu>200%", "all the CPU time that the process may use"},
       {"trigger=cpu>nan%", "from 0.1% to 99.9%"},
       {"trigger=rs>1g", "did you mean rss?"},
       {"trigger=rss>2", "write a unit"},
       {"trigger=gc>200", "write a unit"},
       {"lookback=2h", "at most 1h"},
       {"lookback=500ms", "at least 1s"},
       {"proc=12:00:00", "must be a duration"},
       {"trigger=gc>1s,jfrsync", "jfrsync cannot be held back"}}));
  CHECK_THAT(std::string(ParseOptions("start," + option).status.message()), HasText(cause));
}

}  // namespace
}  // namespace prof
