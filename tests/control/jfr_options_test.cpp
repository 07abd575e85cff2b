// The options for JFR files.

#include <absl/strings/str_join.h>

#include <string>

#include "control/parse_options.h"
#include "tests/support/catch.h"

namespace prof {
namespace {

// The error, or else the warnings.
std::string ComplaintsOf(const std::string& text) {
  const ParsedOptions parsed = ParseOptions(text);
  return parsed.status.ok() ? absl::StrJoin(parsed.warnings, "\n")
                            : "error: " + parsed.status.message();
}

JfrOptions JfrOptionsOf(const std::string& text) { return ParseOptions(text).config.jfr; }

TEST_CASE("chunks have a least size and time, and 0 is no limit") {
  CHECK(JfrOptionsOf("chunksize=256k,chunktime=2") == JfrOptions{256 << 10, 2 * kSecond});
  CHECK(ComplaintsOf("chunksize=256k,chunktime=2").empty());
  CHECK(JfrOptionsOf("chunksize=1,chunktime=1ms") == JfrOptions{256 << 10, 2 * kSecond});
  CHECK(ComplaintsOf("chunksize=1,chunktime=1ms") ==
        "chunksize is raised to its least value, 256k\nchunktime is raised to its least value, 2s");
  CHECK(JfrOptionsOf("chunksize=0,chunktime=0") == JfrOptions{0, 0});
  CHECK_THAT(ComplaintsOf("chunksize=big"), HasText("error: chunksize=big"));
}

TEST_CASE("of JFR's clocks, only the monotonic one changes anything") {
  CHECK(JfrOptionsOf("clock=monotonic,nobatch") ==
        JfrOptions{.clock = JfrClock::kMonotonic, .no_batch = true});
  CHECK(JfrOptionsOf("clock=tsc") == JfrOptions{});
  CHECK_THAT(ComplaintsOf("clock=tsc"), HasText("clock=tsc has no effect: "));
  CHECK_THAT(ComplaintsOf("clock=monotonc"), HasText("did you mean monotonic?"));
}

TEST_CASE("jfrsync takes settings or events, and needs JFR") {
  CHECK(JfrOptionsOf("start,jfrsync").sync == "default");
  CHECK(JfrOptionsOf("start,jfrsync=+a.B+C#period=1s,file=x.JFR").sync == "+a.B+C#period=1s");
  for (const std::string bad : {"+", "+A++B", "+A#", "+A#b", "+A#b=", "+A#=c", "+#b=c", "+A=c"})
    CHECK_THAT(ComplaintsOf("jfrsync=" + bad), HasText("error: ") && HasText("write events as"));

  CHECK(!JfrOptionsOf("start,jfrsync,file=x.html").sync);
  CHECK_THAT(ComplaintsOf("start,jfrsync,collapsed"), HasText("jfrsync has no effect"));
  CHECK_THAT(ComplaintsOf("start,strict,jfrsync,file=x.html"),
             HasText("error: jfrsync has no effect"));
  CHECK(ComplaintsOf("start,jfrsync,jfr,file=x.out").empty());
  CHECK(ComplaintsOf("flat,jfrsync,file=x.txt").empty());
}

}  // namespace
}  // namespace prof
