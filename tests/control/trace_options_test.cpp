// Java methods as `trace` and `event` take them.

#include "base/method_pattern.h"
#include "control/parse_options.h"
#include "tests/support/catch.h"

namespace prof {
namespace {

Config StartedWith(const std::string& options) {
  const ParsedOptions parsed = ParseOptions("start," + options);
  INFO(options << ": " << parsed.status.message());
  REQUIRE(parsed.status.ok());
  return parsed.config;
}

TEST_CASE("trace takes patterns with thresholds, and starts no other engine") {
  const Config config =
      StartedWith("trace=a/B.c:1500us,trace=*.<init>,trace=*.<init>,trace=B$C.d(La.B;[I)V:20");
  CHECK((config.traced == std::vector<TracedMethod>{
                              {"a.B.c", 1'500'000}, {"*.<init>", 0}, {"B$C.d(La/B;[I)V", 20}}));
  CHECK_FALSE(config.cpu);
  CHECK((ParseOptions(config.text).config.traced == config.traced));
}

TEST_CASE("event tells a Java method from perf events and native functions") {
  for (const std::string method : {"a.B.c", "Lock.run", "a.*.<init>", "a.B.c(La/B;)V"}) {
    const Config config = StartedWith("event=" + method + "+wall,interval=2k");
    CHECK((config.counter.value().name.form == CounterName::kJavaMethod));
    CHECK(config.counter.value().name.target == method);
    CHECK(config.counter.value().interval == 2000);
    CHECK(config.wall);
  }
  CHECK(StartedWith("event=shop/Cart.add,wall").counter.value().name.target == "shop.Cart.add");
  for (const std::string other : {"trace:7", "malloc", "ns::f", "function:main.work",
                                  "cpu/mem_load.l1_hit/", "cpu/INST.ANY/", "kprobe:f.isra.0"}) {
    CHECK((StartedWith("event=" + other).counter.value().name.form != CounterName::kJavaMethod));
  }
}

TEST_CASE("A misspelt Java method is refused with the right form") {
  for (const auto& [options, cause] : {std::pair("trace=run", "pkg.Class.method"),
                                       {"trace=a.B.", "pkg.Class.method"},
                                       {"trace=a..B.c", "pkg.Class.method"},
                                       {"trace=a.B::c", "pkg.Class.method"},
                                       {"trace=a.B.<new>", "pkg.Class.method"},
                                       {"trace=a.B.c(int)", "javap -s"},
                                       {"trace=a.B.c(I", "javap -s"},
                                       {"trace=a.B.c:soon", "ms"},
                                       {"event=a.B.c(String)", "javap -s"},
                                       {"event=a.B.c:1ms", "only trace= takes a threshold"},
                                       {"event=cpu.clock", "did you mean cpu-clock?"}}) {
    INFO(options);
    CHECK_THAT(ParseOptions(std::string("start,") + options).status.message(), HasText(cause));
  }
}

TEST_CASE("A pattern's descriptor may be left out, or end before the result") {
  const auto matches = [](const char* pattern) {
    return MethodPattern::Parse(pattern)->MatchesMethod("get", "(IJ)La/B;");
  };
  for (const char* yes : {"C.get", "C.*", "C.get(IJ)", "C.get(IJ)La/B;", "C.g*(I*)", "C.get(*;"})
    CHECK(matches(yes));
  for (const char* no : {"C.ge", "C.get()", "C.get(I)", "C.get(IJ)V"}) CHECK_FALSE(matches(no));
}

TEST_CASE("all looks at the machine's other processes every 30 s") {
  CHECK(StartedWith("all").neighbours_ns == 30 * kSecond);
}

}  // namespace
}  // namespace prof
