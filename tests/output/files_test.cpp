// Where windows go: patterns, renames, locks, failures and the default folder's cap.
// A lock belongs to an open file, so two writers in this process behave as two processes do.

#include "output/files.h"

#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <set>
#include <string>

#include "output/file_pattern.h"
#include "output/window_writer.h"
#include "profile/profile.h"
#include "tests/output/batch_maker.h"
#include "tests/support/captured_log.h"
#include "tests/support/catch.h"
#include "tests/support/temp_folder.h"

namespace prof {
namespace {

namespace fs = std::filesystem;
using Names = std::set<std::string>;

struct Place {
  OutputSettings Resolve(const OutputSettings& settings) const {
    const StatusOr<OutputSettings> resolved = ResolveOutput(settings, surroundings);
    INFO(resolved.status().message());
    REQUIRE(resolved.ok());
    return *resolved;
  }
  std::string Refusal(const OutputSettings& settings) const {
    return std::string(ResolveOutput(settings, surroundings).status().message());
  }
  WindowWriter Writer(const OutputSettings& settings, uint32_t pid = 77) {
    surroundings.pid = pid;
    return {Resolve(settings), surroundings, 1 << 20, log};
  }
  void WriteWindow(WindowWriter& writer, const std::string& function, int64_t length = kSecond) {
    writer.Add(maker.Fresh(function, length));
    REQUIRE(writer.Rotate().ok());
  }
  Names List(const std::string& subfolder = "") const {
    Names names;
    for (const auto& entry : fs::directory_iterator(folder / subfolder)) {
      names.insert(entry.path().filename());
    }
    return names;
  }
  std::string Read(const std::string& name) const { return ReadFile(folder / name); }

  TempFolder folder;
  Surroundings surroundings{.pid = 77,
                            .program = "shop",
                            .host = "web-1",
                            .start_folder = folder.path(),
                            .environment = {{"POD", "../x/%p"}, {"UP", ".."}, {"EMPTY", ""}}};
  CapturedLog log;
  BatchMaker maker;
};

TEST_CASE_METHOD(Place, "Patterns expand once, and values stay inside the folder") {
  const auto expand = [&](const char* pattern) {
    return ExpandPattern(pattern, surroundings, {.time_ns = kTestStart, .sequence = 7})->path;
  };
  CHECK(expand("%e-%h-%p-%t-%n-%n{4}-%%p") == "shop-web-1-77-20231114-221320-7-3-%p");
  CHECK(expand("%{POD}/%{UP}/.%{EMPTY}.") == "___x_%p/__/._.");
}

TEST_CASE_METHOD(Place, "Bad output settings are refused with their cause") {
  const std::string formats = "jfr (.jfr), collapsed (.collapsed, .folded)";
  CHECK_THAT(Refusal({.file = "a.jrf"}), HasText("file=a.jrf: ") && HasText(formats));
  CHECK_THAT(Refusal({.file = "a.jfr", .format = "svg"}), HasText("'svg'") && HasText(formats));
  CHECK_THAT(Refusal({.format = "jfr"}), HasText("needs a file"));
  CHECK_THAT(Refusal({.file = "%q.jfr"}), HasText("'%q' stands for nothing"));
  CHECK_THAT(Refusal({.file = "%n{0}.jfr"}), HasText("above 0"));
  CHECK_THAT(Refusal({.file = "%{POD.jfr"}), HasText("no closing }"));
  CHECK_THAT(Refusal({.file = "%{NONE}.jfr"}), HasText("'NONE' is not set"));
  CHECK_THAT(Refusal({.file = std::string(250, 'a') + ".jfr"}), HasText("longer than 220"));
  CHECK_THAT(Refusal({.file = "out/", .format = "jfr"}), HasText("names a folder"));
  CHECK_THAT(Refusal({.file = folder.path(), .format = "jfr"}), HasText("not a file"));
  WriteFile(folder / "plain", "");
  CHECK_THAT(Refusal({.file = "plain/a/b.jfr"}), HasText("Not a directory"));
}

TEST_CASE_METHOD(Place, "Resolving fills in defaults and creates nothing") {
  CHECK(Resolve({.file = "a/b.FOLDED"}).format == "collapsed");
  CHECK(Resolve({}).file.empty());
  CHECK(Resolve({.rotates = true}).file == folder / "profiles/%e-%p-%t.jfr");
  CHECK(Resolve({.rotates = true}).folder_limit == 1 << 30);
  CHECK(Resolve({.file = "%t.jfr", .rotates = true}).folder_limit == 0);
  CHECK(List().empty());

  WriteFile(folder / "profiles", "in the way");
  surroundings.environment["TMPDIR"] = folder / "100%";
  CHECK(Resolve({.rotates = true}).file == folder / "100%%/profiles/%e-%p-%t.jfr");
}

TEST_CASE_METHOD(Place, "A window appears when it is finished, closed to other users") {
  WindowWriter writer = Writer({.file = "a/b/%n.folded", .rotates = true});
  writer.Add(maker.Fresh("first"));
  CHECK(List("a/b") == Names{".0.folded.part", ".0.folded.journal.part"});
  REQUIRE(writer.Rotate().ok());
  WriteWindow(writer, "second");
  REQUIRE(writer.Rotate().ok());

  CHECK(List("a/b") == Names{"0.folded", "1.folded"});
  CHECK(Read("a/b/1.folded") == "second 1\n");
  CHECK((fs::status(folder / "a/b/0.folded").permissions() & fs::perms::others_all) ==
        fs::perms::none);
  CHECK(writer.files_written() == 2);
  CHECK(log.text().empty());
}

TEST_CASE_METHOD(Place, "Windows of one second, or one instant, keep their own files") {
  WindowWriter writer = Writer({.file = "%t.folded", .rotates = true});
  WriteWindow(writer, "a", 250 * kMillisecond);
  WriteWindow(writer, "b", 0);
  WriteWindow(writer, "c", 750 * kMillisecond);
  WriteWindow(writer, "d");
  CHECK(List() == Names{"20231114-221320.folded", "20231114-221320_250.folded",
                        "20231114-221320_250-77.folded", "20231114-221321.folded"});
}

TEST_CASE_METHOD(Place, "A fixed name is replaced each time, with one warning") {
  WindowWriter writer = Writer({.file = "out.folded", .rotates = true});
  for (const char* function : {"a", "b", "c"}) WriteWindow(writer, function);
  CHECK(List() == Names{"out.folded"});
  CHECK(Read("out.folded") == "c 1\n");
  CHECK(log.text() == absl::StrCat("each window replaces ", folder / "out.folded",
                                   "; put %t or %n in file= to keep them all\n"));
}

TEST_CASE_METHOD(Place, "Two processes never share a file") {
  const OutputSettings settings{.file = "out.folded"};
  {
    WindowWriter first = Writer(settings, 1);
    first.Add(maker.Fresh("first"));
    WindowWriter during = Writer(settings, 2);
    WriteWindow(during, "during");
    REQUIRE(first.Rotate().ok());
    WindowWriter between = Writer(settings, 2);
    WriteWindow(between, "between");
  }
  CHECK(Read("out.folded") == "first 1\n");
  CHECK(Read("out-2.folded") == "during 1\n");
  CHECK(Read("out-2-2.folded") == "between 1\n");

  WriteFile(folder / ".out.folded.part", "left by a killed process");
  WindowWriter afterwards = Writer(settings, 3);
  WriteWindow(afterwards, "afterwards");
  CHECK(Read("out.folded") == "afterwards 1\n");
  CHECK(List().size() == 3);
}

TEST_CASE_METHOD(Place, "A later process stays out of a running sequence") {
  WindowWriter first = Writer({.file = "%n.folded"}, 1);
  for (int i = 0; i < 3; ++i) WriteWindow(first, "first");
  WindowWriter second = Writer({.file = "%n.folded"}, 2);
  for (int i = 0; i < 2; ++i) WriteWindow(second, "second");
  CHECK(List() == Names{"0.folded", "1.folded", "2.folded", "0-2.folded", "1-2.folded"});
}

TEST_CASE_METHOD(Place, "Publish and Dump keep the window") {
  WindowWriter writer = Writer({.file = "out.folded"});
  writer.Add(maker.Fresh("a"));
  REQUIRE(writer.Dump(Resolve({.file = "out.folded", .style = {.total = true}})).ok());
  CHECK(Read("out.folded") == "a 10000000\n");
  REQUIRE(writer.Publish().ok());
  CHECK(Read("out.folded") == "a 1\n");
  writer.Add(maker.Fresh("a"));
  CHECK(*writer.Dump(Resolve({})) == "a 2\n");
  REQUIRE(writer.Publish().ok());
  CHECK(Read("out.folded") == "a 2\n");
  CHECK(List() == Names{"out.folded"});
}

// One sample of each, in a function named after its kind.
void AddEveryKind(BatchMaker& maker, WindowWriter& writer) {
  for (size_t kind = 0; kind < kEventKindCount; ++kind) {
    const Sample sample{.kind = static_cast<EventKind>(kind)};
    if (!IsSnapshotKind(sample.kind)) maker.Add(sample, {Native(SpecOf(sample.kind).name)});
  }
  writer.Add(maker.Take());
  writer.Add(maker.Snapshot(EventKind::kNativeLive, "leak"));
}

TEST_CASE_METHOD(Place, "One engine writes the very file that was named") {
  maker.SetEngines({TestEngine(EventKind::kLock)});
  WindowWriter writer = Writer({.file = "x.folded"});
  AddEveryKind(maker, writer);
  REQUIRE(writer.Publish().ok());
  CHECK(List() == Names{"x.folded"});
  CHECK(Read("x.folded") == "lock 1\n");
  CHECK(*writer.Dump(Resolve({.style = {.holders = true}})) == "lockholder 1\n");
}

TEST_CASE_METHOD(Place, "Several engines write a file each, or a section each of one text") {
  EngineInfo native = TestEngine(EventKind::kNativeAlloc, /*live=*/true);
  native.event = "alloc";
  maker.SetEngines(
      {TestEngine(EventKind::kCpu), {.kind = EventKind::kWall, .event = "wall"}, native});
  WindowWriter writer = Writer({.file = "x.folded"});
  AddEveryKind(maker, writer);
  WindowWriter other = Writer({.file = "x.folded"}, 2);
  WriteWindow(other, "other");
  REQUIRE(writer.Dump(Resolve({.file = "dump", .format = "collapsed"})).ok());
  REQUIRE(writer.Publish().ok());

  CHECK(List() == Names{"x.cpu.folded", "x.alloc.folded", "x.cpu-2.folded", "x.alloc-2.folded",
                        "dump.cpu", "dump.alloc"});
  CHECK(Read("x.cpu.folded") == "cpu 1\n");
  CHECK(Read("x.alloc.folded") == "leak 1\n");
  CHECK(writer.files_written() == 4);

  const std::string sections = "# cpu\ncpu 1\n# alloc\nleak 1\n";
  CHECK(*writer.Dump(Resolve({})) == sections);
  WriteFile(folder / "log", "");
  const Descriptor stream(open((folder / "log").c_str(), O_WRONLY));
  const std::string name = absl::StrCat("/dev/fd/", stream.get());
  REQUIRE(writer.Dump(Resolve({.file = name, .format = "collapsed"})).ok());
  CHECK(Read("log") == sections);
}

TEST_CASE_METHOD(Place, "An engine that could not run, or runs no more, still counts in names") {
  maker.SetEngines({TestEngine(EventKind::kCpu), {.kind = EventKind::kAlloc, .event = "alloc"}});
  WindowWriter writer = Writer({.file = "x.folded"});
  writer.Add(maker.Fresh("a"));
  REQUIRE(writer.Publish().ok());
  CHECK(List() == Names{"x.cpu.folded"});
  maker.SetEngines({TestEngine(EventKind::kWall)});
  WriteWindow(writer, "a");
  CHECK(List() == Names{"x.cpu.folded", "x.wall.folded"});
  CHECK(Read("x.cpu.folded") == "a 2\n");
}

TEST_CASE_METHOD(Place, "A symlink is never followed to a file") {
  WriteFile(folder / "precious", "untouched");
  fs::create_symlink(folder / "precious", folder / ".out.folded.part");
  fs::create_symlink(folder / "precious", folder / "out.folded");
  WindowWriter writer = Writer({.file = "out.folded"});
  WriteWindow(writer, "a");
  CHECK(Read("precious") == "untouched");
  CHECK(Read("out.folded") == "a 1\n");
}

TEST_CASE_METHOD(Place, "A FIFO is written in place, and one without a reader is an error") {
  const std::string fifo = folder / "pipe.folded";
  REQUIRE(mkfifo(fifo.c_str(), 0600) == 0);
  WindowWriter writer = Writer({.file = fifo});
  writer.Add(maker.Fresh("lost"));
  CHECK_THAT(std::string(writer.Rotate().message()), HasText("cannot find a reader"));

  const Descriptor reader(open(fifo.c_str(), O_RDONLY | O_NONBLOCK));
  WriteWindow(writer, "a");
  std::string text(100, '\0');
  text.resize(std::max<ssize_t>(read(reader.get(), text.data(), text.size()), 0));
  CHECK(text == "a 1\n[dropped] 1\n");
  CHECK(fs::is_fifo(fifo));
}

TEST_CASE_METHOD(Place, "A descriptor's name is appended to, even if a file is behind it") {
  WriteFile(folder / "log", "earlier\n");
  const Descriptor file(open((folder / "log").c_str(), O_WRONLY));
  WindowWriter writer =
      Writer({.file = absl::StrCat("/dev/fd/", file.get()), .format = "collapsed"});
  WriteWindow(writer, "a");
  CHECK(Read("log") == "earlier\na 1\n");
}

TEST_CASE_METHOD(Place, "A window survives the deletion of its folder") {
  WindowWriter writer = Writer({.file = "out/a.jfr"});
  writer.Add(maker.Fresh("a"));
  const std::string written = Read("out/.a.jfr.part");
  fs::remove_all(folder / "out");
  REQUIRE(writer.Rotate().ok());
  CHECK(Read("out/a.jfr") == written);
}

TEST_CASE_METHOD(Place, "A failure to write is logged once, and its windows are written later") {
  WindowWriter writer = Writer({.file = "%n.jfr", .rotates = true});
  rlimit usual{};
  REQUIRE(getrlimit(RLIMIT_FSIZE, &usual) == 0);
  const rlimit tiny{100, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  REQUIRE(setrlimit(RLIMIT_FSIZE, &tiny) == 0);
  int failures = 0;
  for (int i = 0; i < 2; ++i) {
    writer.Add(maker.Fresh("waited"));
    failures += writer.Rotate().ok() ? 0 : 1;
  }
  writer.Add(maker.Fresh("rescued"));
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);

  CHECK(failures == 2);
  CHECK(log.text() ==
        absl::StrCat("cannot write ", folder / "0.jfr",
                     ": File too large; samples wait within memlimit until writing works again\n"));
  REQUIRE(writer.Rotate().ok());
  CHECK(List() == Names{"0.jfr", "1.jfr", "2.jfr"});
  CHECK_THAT(Read("0.jfr"), HasText("waited"));
  CHECK_THAT(Read("2.jfr"), HasText("rescued"));
}

TEST_CASE_METHOD(Place, "The default folder loses its oldest files, and only ours") {
  OutputSettings settings = Resolve({.rotates = true});
  {
    WindowWriter earlier_run = Writer(settings, 1);
    WriteWindow(earlier_run, "a");
  }
  const std::string ours = Read("profiles/shop-1-20231114-221320.jfr");
  WriteFile(folder / "profiles/keep-me.jfr", ours);
  WriteFile(folder / "profiles/other-2-20200101-000000.jfr", std::string(ours.size(), 'x'));

  settings.folder_limit = ours.size() * 5 / 2;
  WindowWriter writer = Writer(settings);
  for (int i = 0; i < 4; ++i) WriteWindow(writer, "a");
  CHECK(List("profiles") == Names{"keep-me.jfr", "other-2-20200101-000000.jfr",
                                  "shop-77-20231114-221323.jfr", "shop-77-20231114-221324.jfr"});
}

}  // namespace
}  // namespace prof
