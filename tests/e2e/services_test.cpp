// JMH, Spring Boot and async-profiler's Java class, as .ci/services.sh builds them.

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <nlohmann/json.hpp>

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

Words Service(const Words& arguments) {
  return BuildJdk().Java(Words{"-cp", SecondTierPath("PROF_TEST_SERVICES")} + arguments);
}

TEST_CASE("JMH's async profiler option works with our library", "[.][readers]") {
  const TempFolder folder;
  const std::string profiler = absl::StrCat(
      "async:libPath=", kLibrary, ";dir=out;interval=1000000;output=text,flamegraph,collapsed,jfr");
  const Outcome run = Run(
      folder, Service({"-Djmh.ignoreLock=true", "org.openjdk.jmh.Main", "-f", "1", "-wi", "1", "-w",
                       "300ms", "-i", "1", "-r", "600ms", "-foe", "true", "-prof", profiler}));
  REQUIRE(run.status == 0);
  CHECK_THAT(run.out, HasText("jmh/Hashing.mix"));
  const std::string results = FilesIn(folder / "out").at(0);
  const Stacks stacks = Stacks::Read(results + "/collapsed-cpu.csv").With("jmh/Hashing.measure");
  CHECK(stacks.Share("jmh/Hashing.mix") > 0.9);
  CHECK(stacks.total() < 700);  // The warm-up is left out.
  CHECK(
      JfrFile(BuildJdk(), results + "/jfr-cpu.jfr").CpuStacks().With("jmh.Hashing.mix:*").total() ==
      stacks.With("jmh/Hashing.mix").total());
  for (const char* page : {"/flame-cpu-forward.html", "/flame-cpu-reverse.html"})
    CHECK(absl::StartsWithIgnoreCase(ReadFile(results + page), "<!doctype html"));
}

TEST_CASE("a program that was written for async-profiler's Java class works", "[.][readers]") {
  CHECK(RunWorkload(TempFolder(), Service({"shop.PeerApi", kLibrary})).Value("samples") > 50);
}

TEST_CASE("a list that grows in Spring Boot shows Arrays.copyOf, and a diff shows it gone",
          "[.][readers]") {
  const TempFolder folder;
  RunWorkload(folder, Service({"-XX:TieredStopAtLevel=1", absl::StrCat("-agentpath:", kLibrary),
                               "shop.Shop"}));
  const auto copying = [&](const char* file) {
    return Convert(folder, {"-e", "alloc", "--total", "--label", "endpoint=/items"}, file)
        .Share("java/util/Arrays.copyOf");
  };
  CHECK(copying("before.jfr") > 0.9);
  CHECK(copying("after.jfr") == 0);

  const Outcome text = Run(folder, {kProf, "diff", "before.jfr", "after.jfr", "-e", "alloc"});
  CHECK_THAT(text.out, HasText("java/util/Arrays.copyOf is gone from here"));
  // Not const, so that a missing finding fails a check rather than crashes.
  auto diff = nlohmann::json::parse(
      Run(folder, {kProf, "diff", "before.jfr", "after.jfr", "-e", "alloc", "--json"}).out);
  CHECK(diff["events"][0]["findings"][0]["function"] == "shop/Shop.listItems");
  nlohmann::json& cost = diff["operations"][0]["costs"][0];
  CHECK(cost["each"]["after"].get<double>() == WithinPercent(25, 800'000));
  CHECK(cost["mostly_in"] == "shop/Shop.listItems");
}

}  // namespace
}  // namespace prof
