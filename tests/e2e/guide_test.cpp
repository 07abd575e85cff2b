// The commands of docs/guide.md, as they stand there but for the pid and the times.
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "tests/e2e/harness/harness.h"

namespace prof {
namespace {

TEST_CASE("the guide's commands work on a JVM and on a native service") {
  const bool is_java = GENERATE(true, false);
  const std::string jar = PROF_EXAMPLES "/example-service.jar";
  const Words native = {PROF_EXAMPLES "/example-service"};
  const TempFolder folder;
  REQUIRE(Run(folder, Preloaded("start,loop=1s", native + Words{"--load", "3"})).status == 0);
  const Process host(folder,
                     (is_java ? BuildJdk().Java({"-jar", jar}) : native) + Words{"--load", "120"});
  host.Await("it served", [&] { return !OfThreadsNamed(host.pid(), "request-").empty(); });

  int commands = 0;
  const std::string guide = ReadFile(PROF_SOURCE_DIR "/docs/guide.md");
  for (const absl::string_view line : absl::StrSplit(guide, '\n')) {
    if (line.substr(0, 5) != "prof ") continue;
    Words words = absl::StrSplit(absl::StrReplaceAll(line, {{"4242", std::to_string(host.pid())},
                                                            {"-d 30", "-d 1"},
                                                            {"-d 10m", "-d 1"},
                                                            {"14:05", "-1s"}}),
                                 ' ');
    words[0] = kProf;
    CAPTURE(line);
    CHECK(Run(folder, words).status == 0);
    ++commands;
  }
  CHECK(commands == 10);
  for (const char* page : {"cpu.html", "wall.html", "locks.html", "alloc.html", "diff.html"})
    CHECK_THAT(ReadFile(folder / page), HasText("<script"));
}

}  // namespace
}  // namespace prof
