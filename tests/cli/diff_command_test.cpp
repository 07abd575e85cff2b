// The flags, output and exit codes of `prof diff`.

#include <absl/strings/match.h>

#include <fstream>

#include "tests/support/captured_terminal.h"
#include "tests/support/catch.h"
#include "tests/support/temp_folder.h"

namespace prof {
namespace {

constexpr char kSteady[] = "main;parse 4000\nmain;render 3000\nmain;log 3000\n";

struct Files {
  std::string Write(const std::string& name, const std::string& text) const {
    std::ofstream(folder / name) << text;
    return folder / name;
  }

  TempFolder folder;
  std::string before = Write("a.collapsed", kSteady);
  std::string after =
      Write("b.collapsed", kSteady + std::string("main;rank;memcpy 2000\nmain;\x1b[2Jlog 500\n"));
};

TEST_CASE("diff: prints a ranked list, and says what it could not know") {
  const Files files;
  const CommandResult result = RunCommand({"diff", files.before, files.after, "--limit", "1"});
  CHECK(result.code == 0);
  CHECK(result.out == R"(before: time unknown
after:  time unknown

cpu: 10000 and 12500 samples
  change  before  after  function
  +16.0%    0.0%  16.0%  rank
      called from main
      mostly in memcpy
  1 more; --limit 0 shows all.
  Shares only, since a duration or the samples' weights are unknown.
  Noise is judged by the sample counts alone, so a burst may pass for a change.
)");
  const std::string all = RunCommand({"diff", files.before, files.after}).out;
  CHECK(absl::StrContains(all, "\\x1b[2Jlog"));
  CHECK(!absl::StrContains(all, '\x1b'));
  CHECK(absl::StrContains(RunCommand({"diff", files.before, files.before}).out,
                          "cpu: no clear change"));
}

TEST_CASE("diff: --fail-above is measured against the total before") {
  const Files files;
  const auto gate = [&](const std::string& a, const std::string& b, const char* percent) {
    return RunCommand({"diff", a, b, "--fail-above", percent});
  };
  const CommandResult failed = gate(files.before, files.after, "24%");
  CHECK(failed.code == 7);
  CHECK(failed.err == "cpu grew by 25.0%, which is above 24%\n");
  CHECK(gate(files.before, files.after, "26%").code == 0);
  CHECK(gate(files.after, files.before, "0").code == 0);
  const std::string tiny = files.Write("tiny.collapsed", "main;parse 4\n");
  CHECK(absl::StrContains(gate(tiny, tiny, "5%").err, "too few samples"));
}

TEST_CASE("diff: --json, and a selection for both sides") {
  const Files files;
  const std::string json =
      RunCommand({"diff", files.before, files.after, "--json", "-X", "rank"}).out;
  CHECK(json.starts_with("{\n  \"version\": 1,"));
  CHECK(absl::StrContains(json, R"("unit": "share")"));
  CHECK(absl::StrContains(json, R"("function": "\\x1b[2Jlog")"));
  CHECK(!absl::StrContains(json, "rank"));
}

TEST_CASE("diff: -f adds a page, and changes nothing else") {
  const Files files;
  std::vector<std::string> words = {"diff", files.before, files.after, "--fail-above", "5%"};
  const CommandResult plain = RunCommand(words);
  words.insert(words.end(), {"-f", files.folder / "diff.html"});
  const CommandResult with_page = RunCommand(words);
  CHECK(with_page.code == 7);
  CHECK(with_page.out == plain.out);
  CHECK(absl::StartsWith(ReadFile(files.folder / "diff.html"), "<!DOCTYPE html>"));
}

TEST_CASE("diff: counts that are really weights are not taken for millions of samples") {
  const Files files;
  CHECK(absl::StrContains(
      RunCommand({"diff", files.Write("c.collapsed", "main;a 10000000\nmain;b 50000000\n"),
                  files.Write("d.collapsed", "main;a 30000000\nmain;b 40000000\n")})
          .out,
      "too little data"));
}

TEST_CASE("diff: a mistake is named, and has its exit code") {
  const Files files;
  const auto fails = [&](std::vector<std::string> words, int code, const char* text) {
    words.insert(words.begin(), {"diff", files.before});
    const CommandResult result = RunCommand(words);
    CAPTURE(words, result.err);
    CHECK(result.code == code);
    CHECK(absl::StrContains(result.err, text));
    CHECK(result.out.empty());
  };
  fails({}, 2, "name two profiles");
  fails({files.after, "--window", "1m"}, 2, "--window needs --at");
  fails({files.after, "--fail-above", "0.05"}, 2, "such as 5%");
  fails({files.after, "--limit", "few"}, 2, "--limit few");
  fails({files.after, "-f", files.folder / "diff.txt"}, 2, "name a page, such as diff.html");
  fails({files.after, "--title", "Shop"}, 2, "--title needs -f");
  fails({files.after, "-f", files.before + "/diff.html"}, 1, "a.collapsed");
  fails({"--at", "teatime"}, 2, "--at teatime");
  fails({files.folder / "missing.jfr"}, 5, "missing.jfr");
  fails({files.after, "-I", "rank"}, 6, "before: no samples");
  fails({files.Write("c.alloc.collapsed", kSteady)}, 6, "no event in common");
}

}  // namespace
}  // namespace prof
