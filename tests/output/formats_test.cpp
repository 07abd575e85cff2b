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

TEST_CASE("Classes read as in Java source") {
  BatchMaker maker;
  for (const char* type :
       {"java/lang/String", "[B", "[[I", "[Lp/A$1;", "p/A$$Lambda/0x7f03", "B"}) {
    maker.Add({Class(type)});
  }
  const Batch batch = maker.Take();
  CHECK(Collapsed(batch, {.annotate = true, .libraries = true}) ==
        "B 1\nbyte[] 1\nint[][] 1\njava.lang.String 1\np.A$$Lambda/0x7f03 1\np.A$1[] 1\n");
  CHECK(Collapsed(batch, {.simple = true, .normalize = true}) ==
        "A$$Lambda 1\nA$1[] 1\nB 1\nString 1\nbyte[] 1\nint[][] 1\n");
}

TEST_CASE("Idle stacks fold into one, which filters can still choose from") {
  BatchMaker maker;
  const Sample blocked{.count = 2, .kind = EventKind::kWall, .state = ThreadState::kBlocked};
  maker.Add(blocked, {Native("serve"), Native("accept")});
  maker.Add(blocked, {Native("sigwait")});
  maker.Add(blocked, {Native("read")});
  const Batch batch = maker.Take();
  TextStyle style{.event = EventKind::kWall, .fold_idle = true};
  CHECK(Collapsed(batch, style) == "read 2\n[idle] 4\n");
  style.exclude = {"serve"};
  CHECK(Collapsed(batch, style) == "read 2\n[idle] 2\n");
  style.exclude = {"[idle]"};
  CHECK(Collapsed(batch, style) == "read 2\n");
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
  FILE* const pipe = popen(line.c_str(), "r");  // NOLINT(bugprone-command-processor): our own line.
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

// The text of the only event of a type.
std::string EventIn(const std::string& text, const std::string& type) {
  INFO(type);
  REQUIRE(Occurrences(text, type + " {") == 1);
  const size_t start = text.find(type + " {");
  return text.substr(start, text.find("\n}", start) - start);
}

Batch EveryKind(BatchMaker& maker) {
  using enum EventKind;
  maker.SetEngines({TestEngine(kWall), TestEngine(kAlloc, true), TestEngine(kLock),
                    TestEngine(kNativeAlloc, true), TestEngine(kNativeLock)});
  const ThreadId holder = maker.IdOf({.tid = 8, .os_name = "refresher"});
  const std::vector<TestFrame> java = {Java("p/A", "f"), Class("p/Thing")};
  maker.Add(
      {.weight = 3 * kTestInterval, .count = 3, .kind = kWall, .state = ThreadState::kBlocked},
      {Native("f")});
  maker.Add({.weight = 900, .size = 30, .kind = kAlloc}, java);
  maker.Add({.weight = 900, .size = 30, .address = 0xab, .kind = kNativeAlloc}, {Native("f")});
  maker.Add({.address = 0xab, .kind = kNativeFree}, {});
  Sample wait{.weight = 9'000'000,
              .size = 3'000'000,
              .address = 0xcd,
              .holder = holder,
              .state = ThreadState::kBlocked};
  for (const EventKind kind : {kLock, kLockHolder, kNativeLock, kNativeLockHolder}) {
    wait.kind = kind;
    maker.Add(wait, java);
  }
  wait.kind = kLock;
  wait.state = ThreadState::kParked;
  maker.Add(wait, java);
  return maker.Take();
}

TEST_CASE("The JDK reads every kind of sample, one by one and aggregated") {
  JfrWindow window;
  const std::string aggregated = window.folder / "aggregated.jfr";
  WindowWriter without_file({.format = "collapsed"}, {}, 1 << 20, window.log);
  const Batch batch = EveryKind(window.maker);
  window.maker.RestartIds();
  window.maker.Add({.weight = 700, .size = 70, .kind = EventKind::kLive}, {Class("[B")});
  window.maker.Add({.weight = 700, .size = 70, .kind = EventKind::kNativeLive}, {Native("f")});
  Batch snapshot = window.maker.Take(0);
  snapshot.is_snapshot = true;
  for (WindowWriter* writer : {&window.writer, &without_file}) {
    writer->Add(batch);
    writer->Add(snapshot);
  }
  REQUIRE(window.writer.Rotate().ok());
  REQUIRE(without_file.Dump({.file = aggregated, .format = "jfr"}).ok());

  using Facts = std::vector<std::string>;
  const Facts wait = {"duration = 9.0", "waitTime = 3.0", "Class = p.Thing", "p.A.f("};
  const std::vector<std::pair<std::string, Facts>> expected = {
      {"profiler.WallClockSample", {"STATE_SLEEPING", "samples = 3"}},
      {"jdk.ObjectAllocationInNewTLAB", {"p.Thing", "allocationSize = 30 b", "tlabSize = 900 b"}},
      {"profiler.LiveObject", {"byte[]", "allocationSize = 700 b", "objectSize = 70 b"}},
      {"profiler.Malloc", {" size = 900 b", "objectSize = 30 b"}},
      {"profiler.Free", {}},
      {"libprof.NativeLiveBlock", {"weight = 700 b", "objectSize = 70 b"}},
      {"libprof.Snapshot", {}},
      {"jdk.JavaMonitorEnter", wait},
      {"jdk.ThreadPark", wait},
      {"profiler.NativeLock", wait},
      {"libprof.LockHolder", wait},
      {"libprof.NativeLockHolder", wait}};
  for (const std::string& tool : JfrTools()) {
    for (const std::string& file : {window.path, aggregated}) {
      INFO(tool << " " << file);
      const std::string text = RunJfr(tool, "print", file);
      for (const auto& [type, facts] : expected) {
        const std::string event = EventIn(text, type);
        for (const std::string& fact : facts) CHECK_THAT(event, HasText(fact));
      }
      if (file == aggregated) continue;
      CHECK(Occurrences(text, "previousOwner = \"refresher\"") == 5);
      CHECK(Occurrences(text, "address = 0x000000AB") == 2);
      CHECK(Occurrences(text, "address = 0x000000CD") == 5);
    }
  }
}

TEST_CASE("A JFR file holds only the latest snapshot") {
  JfrWindow window;
  const std::string dump = window.folder / "dump.jfr";
  const auto check = [](const std::string& file, const std::string& name, size_t cpu_samples) {
    const std::string text = RunJfr(PROF_JFR_TOOL, "print", file);
    CHECK_THAT(EventIn(text, "libprof.NativeLiveBlock"), HasText(name));
    CHECK(Occurrences(text, "event = \"nativelive\"") == 1);
    CHECK(Occurrences(text, "libapp.so.work()") == cpu_samples);
  };
  const auto add = [&](const std::string& name) {
    window.writer.Add(window.maker.Fresh("work"));
    window.writer.Add(window.maker.Snapshot(EventKind::kNativeLive, name));
  };
  add("first");
  REQUIRE(window.writer.Publish().ok());
  add("second");
  REQUIRE(window.writer.Dump({.file = dump, .format = "jfr"}).ok());
  check(window.path, "first", 1);
  check(dump, "second", 2);

  WriteFile(dump, ReadFile(window.folder / ".out.jfr.part"));
  CHECK(Occurrences(RunJfr(PROF_JFR_TOOL, "print", dump), "libapp.so.work()") == 2);
  add("third");
  window.writer.Add(window.maker.Fresh("work"));
  REQUIRE(window.writer.Rotate().ok());
  check(window.path, "third", 4);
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
