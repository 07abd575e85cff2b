// Collapsed stacks against known text, and JFR against the JDK's own reader.

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "output/collapsed.h"
#include "output/jfr/encoder.h"
#include "output/window_writer.h"
#include "tests/output/batch_maker.h"
#include "tests/support/captured_log.h"
#include "tests/support/catch.h"
#include "tests/support/temp_folder.h"

namespace prof {
namespace {

std::string Collapsed(const Batch& batch, const TextStyle& style = {}) {
  Profile profile(1 << 20);
  profile.Add(batch);
  std::string text;
  WriteCollapsed(profile, style, [&](absl::string_view piece) { absl::StrAppend(&text, piece); });
  return text;
}

std::vector<TestFrame> MixedStack() {
  return {Java("a/b/Main", "run", FrameType::kInterpreted),
          {{FunctionKind::kNative, "libz.so", "z::Pack", "(int) const", "ab12"}, FrameType::kCpp},
          {{.kind = FunctionKind::kKernel, .name = "sys_read"}, FrameType::kKernel}};
}

TEST_CASE("Each style option changes how frames are spelled") {
  BatchMaker maker;
  maker.Add(MixedStack(), 3, {.tid = 5, .os_name = "pool-1-thr", .java_name = "pool-1-thread"});
  const Batch batch = maker.Take();
  CHECK(Collapsed(batch) == "a/b/Main.run;z::Pack;sys_read_[k] 3\n");
  CHECK(Collapsed(batch, {.total = true}) == "a/b/Main.run;z::Pack;sys_read_[k] 30000000\n");
  CHECK(Collapsed(batch, {.threads = true}) ==
        "[pool-1-thread tid=5];a/b/Main.run;z::Pack;sys_read_[k] 3\n");
  CHECK(Collapsed(batch, {.simple = true}) == "Main.run;z::Pack;sys_read_[k] 3\n");
  CHECK(Collapsed(batch, {.signatures = true}) ==
        "a/b/Main.run(Ljava/lang/String|I)V;z::Pack(int) const;sys_read_[k] 3\n");
  CHECK(Collapsed(batch, {.annotate = true}) == "a/b/Main.run_[0];z::Pack;sys_read_[k] 3\n");
  CHECK(Collapsed(batch, {.libraries = true}) == "a/b/Main.run;libz.so`z::Pack;sys_read_[k] 3\n");
  CHECK(Collapsed(batch, {.dotted = true}) == "a.b.Main.run;z::Pack;sys_read_[k] 3\n");
}

TEST_CASE("Stacks that read alike are merged, and sorted") {
  BatchMaker maker;
  maker.Add({Java("B", "f", FrameType::kC1)});
  maker.Add({Java("A", "f"), Java("A", "g", FrameType::kInlined)});
  maker.Add({Java("B", "f")}, 2, {.tid = 9});
  maker.Add({Java("A", "f")});
  const Batch batch = maker.Take();
  CHECK(Collapsed(batch) == "A.f 1\nA.f;A.g 1\nB.f 3\n");
  CHECK(Collapsed(batch, {.annotate = true}) ==
        "A.f_[j] 1\nA.f_[j];A.g_[i] 1\nB.f_[1] 1\nB.f_[j] 2\n");
}

TEST_CASE("norm gives one name to a lambda, however its JDK spells it") {
  BatchMaker maker;
  for (const char* type : {"p/A$$Lambda$1/1831932724", "p/A$$Lambda$14+0x00007f01",
                           "p/A$$Lambda.0x00007f02", "p/A$$Lambda/0x00007f03", "p/A$1"}) {
    maker.Add({Java(type, "run")});
  }
  const Batch batch = maker.Take();
  CHECK(Collapsed(batch, {.normalize = true}) == "p/A$$Lambda.run 4\np/A$1.run 1\n");
  CHECK_THAT(Collapsed(batch, {.simple = true}), HasText("\nA$$Lambda/0x00007f03.run 1\n"));
}

TEST_CASE("No name breaks a collapsed line") {
  BatchMaker maker;
  maker.Add({Native("a;b\nc\x1b\xff"), Native("")}, 1, {.tid = 1, .os_name = "x;\r"});
  maker.Add({}, 1, {.tid = 2});
  CHECK(Collapsed(maker.Take(), {.threads = true}) ==
        "[tid=2];[no stack] 1\n[x|\\x0d tid=1];a|b\\x0ac\\x1b\xef\xbf\xbd;[unnamed] 1\n");
}

TEST_CASE("Filters choose stacks, but never hide drops") {
  BatchMaker maker;
  maker.Add({Native("main"), Native("parse")});
  maker.Add({Native("main"), Native("print")}, 1, {.tid = 7, .os_name = "io"});
  maker.Add({Native("gc")});
  maker.Drop(4);
  const Batch batch = maker.Take();
  CHECK(Collapsed(batch, {.include = {"gc", "*rse"}}) == "gc 1\nmain;parse 1\n[dropped] 4\n");
  CHECK(Collapsed(batch, {.include = {"main"}, .exclude = {"pa*"}}) ==
        "main;print 1\n[dropped] 4\n");
  CHECK(Collapsed(batch, {.threads = true, .include = {"[io*"}}) ==
        "[io tid=7];main;print 1\n[dropped] 4\n");
  CHECK(Collapsed(batch, {.total = true, .exclude = {"*"}}) == "[dropped] 40000000\n");
}

TEST_CASE("A JFR event's size counts its own bytes") {
  for (const size_t body : {126, 127, 16381, 16382}) {
    jfr::Encoder out;
    out.PutRaw(std::string(body, 'x'));
    out.CloseEvent(0);
    size_t stated = 0;
    for (size_t i = out.size() - body; i-- > 0;) stated = stated << 7 | (out.bytes()[i] & 0x7f);
    CHECK(stated == out.size());
  }
}

// The build's own, and those of the JDK homes in the colon-separated PROF_TEST_JDKS.
std::vector<std::string> JfrTools() {
  std::vector<std::string> tools = {PROF_JFR_TOOL};
  const char* homes = std::getenv("PROF_TEST_JDKS");
  for (const auto home : absl::StrSplit(homes != nullptr ? homes : "", ':', absl::SkipEmpty())) {
    tools.push_back(absl::StrCat(home, "/bin/jfr"));
  }
  return tools;
}

std::string RunJfr(const std::string& tool, const std::string& command, const std::string& file) {
  const std::string line = absl::StrCat("TZ=UTC '", tool, "' ", command, " '", file, "' 2>&1");
  FILE* const pipe = popen(line.c_str(), "r");
  REQUIRE(pipe != nullptr);
  std::string output;
  for (int c = 0; (c = fgetc(pipe)) != EOF;) output += static_cast<char>(c);
  INFO(line << "\n" << output);
  REQUIRE(pclose(pipe) == 0);
  return output;
}

size_t Occurrences(const std::string& text, const std::string& part) {
  return std::vector<absl::string_view>(absl::StrSplit(text, part)).size() - 1;
}

struct JfrWindow {
  TempFolder folder;
  CapturedLog log;
  BatchMaker maker;
  std::string path = folder / "out.jfr";
  WindowWriter writer{{.file = path, .format = "jfr"}, {.pid = 77}, 1 << 20, log};
};

TEST_CASE("The JDK reads a file whose last new symbol comes first and is empty") {
  JfrWindow window;
  window.maker.Add({Native("main")});
  window.writer.Add(window.maker.Take());
  window.maker.Add({{{.name = kOverflowFrame}}}, 1, {.tid = 9});  // It has no owner.
  window.writer.Add(window.maker.Take());
  REQUIRE(window.writer.Rotate().ok());
  for (const std::string& tool : JfrTools()) {
    CHECK_THAT(RunJfr(tool, "print", window.path), HasText(kOverflowFrame));
  }
}

TEST_CASE("The JDK reads everything that a JFR window holds") {
  JfrWindow window;
  BatchMaker& maker = window.maker;
  maker.Add(MixedStack(), 3, {.tid = 5, .os_name = "os", .java_name = "before", .java_id = 1});
  window.writer.Add(maker.Take());
  window.writer.Add(maker.Take());
  // The same ids and the same tid, with new meanings.
  maker.RestartIds();
  maker.Add({{{.name = kTruncatedFrame}}, Native("later")}, 2, {.tid = 5, .os_name = "after"});
  maker.Add({Native("odd\xff")}).weight = 1234;
  maker.Add({}).time_ns = kTestStart - kSecond;
  maker.Drop(6);
  window.writer.Add(maker.Take());
  REQUIRE(window.writer.Rotate().ok());

  for (const std::string& tool : JfrTools()) {
    INFO(tool);
    const std::string summary = RunJfr(tool, "summary", window.path);
    CHECK_THAT(summary, HasText("Start: 2023-11-14 22:13:20"));
    CHECK_THAT(summary, HasText("Duration: 3 s"));

    const std::string text = RunJfr(tool, "print", window.path);
    CHECK(Occurrences(text, "jdk.ExecutionSample {") == 7);
    CHECK(Occurrences(text, "a.b.Main.run(String, int) line: 42") == 3);
    CHECK(Occurrences(text, "libapp.so.later()") == 2);
    CHECK(Occurrences(text, "sampledThread = \"before\"") == 3);
    CHECK(Occurrences(text, "sampledThread = \"after\"") == 2);
    CHECK(Occurrences(text, "libprof.SampleWeight {") == 1);
    for (const char* fact :
         {"version = 1", "aggregated = false", "program = \"shop\"", "pid = 77", "host = \"web-1\"",
          "jvmVersion = \"17.0.1\"", "options = \"start,event=cpu\"", "name = \"ctimer\"",
          "interval = 10000000", "note = \"perf is denied\"", "dropped = 6", "weight = 1234",
          "buildId = \"ab12\"", "signature = \"(int) const\"", "kind = \"synthetic\"",
          "startTime = 22:13:22.005", "startTime = 22:13:19.000"}) {
      CHECK_THAT(text, HasText(fact));
    }

    const std::string json = RunJfr(tool, "print --json", window.path);
    CHECK(Occurrences(json, "\"truncated\": true") == 2);
    CHECK(Occurrences(json, "\"type\": \"Kernel\"") == 3);
  }
}

TEST_CASE("A JFR window is a whole file after every batch, even with no samples") {
  JfrWindow window;
  const std::string growing = window.folder / "growing.jfr";
  for (size_t samples = 0; samples < 2; ++samples) {
    window.writer.Add(samples == 0 ? window.maker.Take() : window.maker.Fresh("work"));
    WriteFile(growing, ReadFile(window.folder / ".out.jfr.part"));
    for (const std::string& tool : JfrTools()) {
      const std::string text = RunJfr(tool, "print", growing);
      CHECK(Occurrences(text, "jdk.ExecutionSample {") == samples);
      CHECK_THAT(text, HasText("dropped = 0"));
    }
  }
}

TEST_CASE("A published JFR window goes on growing in a copy") {
  JfrWindow window;
  window.writer.Add(window.maker.Fresh("first"));
  REQUIRE(window.writer.Publish().ok());
  const std::string published = ReadFile(window.path);
  window.writer.Add(window.maker.Fresh("second"));
  CHECK(ReadFile(window.path) == published);
  REQUIRE(window.writer.Dump({.file = window.folder / "dump.jfr", .format = "jfr"}).ok());
  REQUIRE(window.writer.Publish().ok());

  CHECK(ReadFile(window.folder / "dump.jfr") == ReadFile(window.path));
  const std::string text = RunJfr(PROF_JFR_TOOL, "print", window.path);
  CHECK(Occurrences(text, "libapp.so.first()") == 1);
  CHECK(Occurrences(text, "libapp.so.second()") == 1);
}

TEST_CASE("A window without a JFR file can be dumped as JFR") {
  const TempFolder folder;
  CapturedLog log;
  WindowWriter writer({.format = "collapsed"}, {}, 1 << 20, log);
  const OutputSettings request{.file = folder / "dump.jfr", .format = "jfr"};
  REQUIRE(writer.Dump(request).ok());
  CHECK(Occurrences(RunJfr(PROF_JFR_TOOL, "print", request.file), "jdk.ExecutionSample {") == 0);

  BatchMaker maker;
  maker.Add(MixedStack(), 3);
  maker.Drop(2);
  writer.Add(maker.Take());
  REQUIRE(writer.Dump(request).ok());
  for (const std::string& tool : JfrTools()) {
    const std::string text = RunJfr(tool, "print", request.file);
    CHECK(Occurrences(text, "a.b.Main.run(") == 3);
    CHECK_THAT(text, HasText("aggregated = true"));
    CHECK_THAT(text, HasText("dropped = 2"));
  }
}

}  // namespace
}  // namespace prof
