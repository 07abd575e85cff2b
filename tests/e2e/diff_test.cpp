// `prof diff` on real recordings of the example services.

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <filesystem>

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

constexpr char kOptions[] = "start,event=cpu+alloc+lock+wall,interval=2ms,loop=2s,file=out/%n.jfr";

// With its callers, which are on the next line.
std::string FirstFinding(const std::string& report) {
  const Words lines = absl::StrSplit(report, '\n');
  for (size_t i = 1; i + 2 < lines.size(); ++i) {
    if (lines[i].ends_with("  function")) return lines[i - 1] + lines[i + 1] + lines[i + 2];
  }
  return "";
}

// The load runs for 11 s, and the regression is in the last 4; or three times as long, if the
// machine was too busy to serve many searches. Times count from the end, since a JVM may be slow
// to start.
void CheckRegression(const TempFolder& folder, const Words& service,
                     const std::string& regression) {
  int scale = 1;
  const auto serve = [&] {
    std::filesystem::remove_all(folder / "out");
    const Outcome run = Run(folder, service + Words{"--load", absl::StrCat(11 * scale),
                                                    "--regress-after", absl::StrCat(7 * scale)});
    REQUIRE(run.status == 0);
    return std::stoi(run.out.substr(run.out.find(": ") + 2));
  };
  if (serve() < 80) {
    scale = 3;
    serve();
  }

  const Outcome regressed =
      Run(folder, {kProf, "diff", "out", absl::StrCat("--from=-", 9 * scale, "s"), "--to=-0.8s",
                   absl::StrCat("--at=-", 4 * scale + 0.6, "s"), "--fail-above=5%"});
  CHECK(regressed.status == 7);
  CHECK(Matches("cpu: * +*" + regression + "*called from *", FirstFinding(regressed.out)));
  for (const char* event : {"\nwall: ", "B/s -> ", "lock: "}) {
    CHECK(absl::StrContains(regressed.out, event));
  }
}

TEST_CASE("diff: the native service's regression is the first row, and it is otherwise steady") {
  const TempFolder folder;
  CheckRegression(folder, Preloaded(kOptions, {PROF_EXAMPLES "/example-service"}),
                  "RankByComparingAllPairs");

  // So few tries catch only a gross fault. The simulations in tests/output measure the rate.
  int alarms = 0;
  for (const char* at : {"+1.8s", "+3.8s", "+5.8s", "+9s"}) {
    const Outcome steady = Run(folder, {kProf, "diff", "out", "--at", at, "--window", "1s"});
    REQUIRE(steady.status == 0);
    alarms += FirstFinding(steady.out).empty() ? 0 : 1;
  }
  CHECK(alarms <= 1);

  const Outcome late = Run(folder, {kProf, "diff", "out", "--at", "+1h"});
  CHECK(late.status == 2);
  CHECK(absl::StrContains(late.err, "not within the inputs, which cover"));
}

TEST_CASE("diff: the Java service's regression is the first row") {
  const TempFolder folder;
  CheckRegression(folder,
                  BuildJdk().Java({AgentPath(kOptions), "-XX:TieredStopAtLevel=1", "-jar",
                                   PROF_EXAMPLES "/example-service.jar"}),
                  "Search.rankByComparingAllPairs");
}

}  // namespace
}  // namespace prof
