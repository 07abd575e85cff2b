// What a writer leaves when it ends suddenly or its disk fails, as convert and recover see it.
// A copy of a live writer's folder is what a kill would leave: the same bytes, and no locks.

#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <sys/resource.h>

#include <csignal>
#include <set>

#include "output/files.h"
#include "output/read/reader.h"
#include "output/window_writer.h"
#include "tests/output/batch_maker.h"
#include "tests/support/captured_log.h"
#include "tests/support/captured_terminal.h"
#include "tests/support/catch.h"
#include "tests/support/temp_folder.h"

namespace prof {
namespace {

namespace fs = std::filesystem;
using Names = std::set<std::string>;

class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) {
    getrlimit(RLIMIT_FSIZE, &usual_);
    const rlimit limit{bytes, usual_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &usual_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  rlimit usual_{};
  sighandler_t handler_ = std::signal(SIGXFSZ, SIG_IGN);
};

// Permissions do not hold root back.
class OrdinaryUser {
 public:
  explicit OrdinaryUser(const fs::path& home) {
    if (was_root_) REQUIRE((chown(home.c_str(), kNobody, kNobody) == 0 && seteuid(kNobody) == 0));
  }
  ~OrdinaryUser() {
    if (was_root_ && seteuid(0) != 0) abort();
  }

 private:
  static constexpr uid_t kNobody = 65534;
  bool was_root_ = geteuid() == 0;
};

struct Site {
  WindowWriter Writer(const std::string& file, const std::string& subfolder = "live",
                      size_t memory_limit = 1 << 20) {
    const Surroundings surroundings{.pid = 77, .start_folder = folder / subfolder};
    return {*ResolveOutput({.file = file}, surroundings), surroundings, memory_limit, log};
  }
  void Kill() const {
    fs::copy(folder / "live", folder / "dead",
             fs::copy_options::recursive | fs::copy_options::overwrite_existing);
  }
  std::string Cpu(const std::string& subfolder) const {
    return RunCommand({"convert", folder / subfolder, "-e", "cpu", "-o", "collapsed"}).out;
  }
  CommandResult Recover(const std::string& subfolder = "dead") const {
    return RunCommand({"recover", folder / subfolder});
  }
  Names List(const std::string& subfolder) const {
    Names names;
    for (const auto& entry : fs::directory_iterator(folder / subfolder)) {
      names.insert(entry.path().filename());
    }
    return names;
  }
  // Of every file in live/, journals too.
  Tally CpuTally() {
    Tally sum;
    for (const std::string& name : List("live")) {
      if (fs::is_empty(folder / ("live/" + name))) continue;
      const auto add = [&](Batch& batch) { sum += batch.tallies[0]; };
      CHECK(ReadProfileFile(folder / ("live/" + name), add, log).ok());
    }
    return sum;
  }

  TempFolder folder;
  CapturedLog log;
  BatchMaker maker;
};

TEST_CASE_METHOD(Site, "a journal is read after each batch, and recovered as it was meant to be") {
  const std::string file = GENERATE("a.jfr", "a.folded", "a.pb.gz", "a.txt", "a.html", "a.otlp");
  INFO(file);
  maker.SetEngines({TestEngine(EventKind::kCpu), TestEngine(EventKind::kWall)});
  WindowWriter writer = Writer(file);
  writer.Add(maker.Fresh("a"));
  CHECK(Cpu("live") == "a 1\n");
  writer.Add(maker.Fresh("b"));
  Kill();
  CHECK(Cpu("dead") == "a 1\nb 1\n");

  const Names while_alive = List("live");
  CHECK(Recover("live").out.empty());
  CHECK(List("live") == while_alive);
  REQUIRE(writer.Rotate().ok());
  const CommandResult result = Recover();
  CHECK(result.code == 0);
  CHECK(result.err.empty());
  REQUIRE(List("dead") == List("live"));
  for (const std::string& name : List("live")) {
    CHECK_THAT(result.out, HasText(folder / ("dead/" + name + "\n")));
    const bool is_same = ReadFile(folder / ("dead/" + name)) == ReadFile(folder / ("live/" + name));
    CHECK((is_same || file == "a.jfr"));
  }
  if (file == "a.jfr") CHECK(Cpu("dead") == "a 1\nb 1\n");
  CHECK(Recover().out.empty());
}

TEST_CASE_METHOD(Site, "recover keeps to the style that the options asked for") {
  Batch batch = maker.Fresh("a");
  Source source = *batch.source;
  source.options = "start,total,threads";
  batch.source = std::make_shared<Source>(source);
  WindowWriter writer = Writer("a.folded");
  writer.Add(batch);
  Kill();
  Recover();
  CHECK(ReadFile(folder / "dead/a.folded") == "[main tid=100];a 10000000\n");
}

TEST_CASE_METHOD(Site, "a window counts once when its journal and its files are both there") {
  const std::string file = GENERATE("a.jfr", "a.folded", "a.pb.gz");
  INFO(file);
  maker.SetEngines({TestEngine(EventKind::kCpu), TestEngine(EventKind::kWall)});
  WindowWriter writer = Writer(file);
  writer.Add(maker.Fresh("a"));
  const std::string expected = "a 1\nb 1\n";
  SECTION("after a dump") {
    REQUIRE(writer.Publish().ok());
    writer.Add(maker.Fresh("b"));
    Kill();
  }
  SECTION("but the window before it under a fixed name counts too") {
    REQUIRE(writer.Rotate().ok());
    writer.Add(maker.Fresh("b"));
    Kill();
  }
  SECTION("when the end comes just before the journal is removed") {
    writer.Add(maker.Fresh("b"));
    const std::string journal = file == "a.jfr" ? ".a.jfr.part" : "." + file + ".journal.part";
    fs::create_hard_link(folder / ("live/" + journal), folder / "kept");
    REQUIRE(writer.Rotate().ok());
    Kill();
    fs::copy(folder / "kept", folder / ("dead/" + journal));
  }
  CHECK(Cpu("dead") == expected);
  CHECK(Recover().code == 0);
  CHECK(Cpu("dead") == expected);
  for (const std::string& name : List("dead"))
    CHECK((name[0] != '.' || fs::is_empty(folder / ("dead/" + name))));
}

TEST_CASE_METHOD(Site, "later runs keep the journals that they find, and say so") {
  const std::string file = GENERATE("a.jfr", "%n.jfr", "a.folded");
  INFO(file);
  for (const char* function : {"a", "b"}) {
    {
      WindowWriter killed = Writer(file);
      killed.Add(maker.Fresh(function));
      fs::remove_all(folder / "dead");
      Kill();
    }
    fs::remove_all(folder / "live");
    fs::copy(folder / "dead", folder / "live");
  }
  {
    WindowWriter last = Writer(file, "dead");
    last.Add(maker.Fresh("c"));
    REQUIRE(last.Rotate().ok());
  }
  CHECK_THAT(log.text(), HasText("prof recover " + folder / "dead"));
  CHECK(Cpu("dead") == "a 1\nb 1\nc 1\n");
  CHECK(Recover().code == 0);
  CHECK(List("dead").size() == 3);
  CHECK(Cpu("dead") == "a 1\nb 1\nc 1\n");
  CHECK(Cpu("dead/" + (file[0] == '%' ? "0.jfr" : file)) == "c 1\n");
}

TEST_CASE_METHOD(Site, "recover copes with torn, foreign and missing input, and with live") {
  maker.SetEngines({TestEngine(EventKind::kCpu), TestEngine(EventKind::kAlloc, /*live=*/true)});
  WindowWriter writer = Writer("a.folded");
  writer.Add(maker.Fresh("a"));
  Kill();
  const std::string journal = folder / "dead/.a.folded.journal.part";
  WriteFile(journal, ReadFile(journal) + "half a batch");
  WriteFile(folder / "dead/.b.jfr.part", "another program's");
  const CommandResult result = Recover();
  CHECK(result.code == 0);
  CHECK_THAT(result.err, HasText("unfinished") && HasText("no snapshot") && HasText("left alone"));
  CHECK(result.out == folder / "dead/a.jfr\n");
  CHECK(Cpu("dead/a.jfr") == "a 1\n");
  CHECK(ReadFile(folder / "dead/.b.jfr.part") == "another program's");

  CHECK(Recover("missing").code == 5);
  CHECK_THAT(Recover("dead/a.jfr").err, HasText("not a folder or a journal"));
  CHECK(RunCommand({"recover"}).code == 2);
}

TEST_CASE_METHOD(Site, "a deleted folder is back with the next batch, with the whole window") {
  WindowWriter writer = Writer(GENERATE("a.jfr", "a.folded"));
  writer.Add(maker.Fresh("a"));
  fs::remove_all(folder / "live");
  writer.Add(maker.Fresh("b"));
  CHECK(Cpu("live") == "a 1\nb 1\n");
  CHECK(log.text().empty());
}

TEST_CASE_METHOD(Site, "windows wait for a read-only folder, and keep their names") {
  const std::string suffix = GENERATE(".jfr", ".folded");
  const bool is_fixed = GENERATE(false, true);
  const OrdinaryUser user(folder.path());
  WindowWriter writer = Writer((is_fixed ? "x" : "%n") + suffix);
  writer.Add(maker.Fresh("a"));
  fs::permissions(folder / "live", fs::perms::owner_write, fs::perm_options::remove);
  CHECK_FALSE(writer.Rotate().ok());
  writer.Add(maker.Fresh("b"));
  CHECK_FALSE(writer.Publish().ok());
  CHECK_FALSE(writer.Retry().ok());
  CHECK(writer.counts().waiting_windows == (is_fixed ? 1 : 2));
  CHECK(writer.counts().is_failing);

  fs::permissions(folder / "live", fs::perms::owner_all);
  REQUIRE(writer.Retry().ok());
  Names names = List("live");
  std::erase_if(names, [&](const auto& name) { return fs::is_empty(folder / ("live/" + name)); });
  CHECK(names == (is_fixed ? Names{"x" + suffix} : Names{"0" + suffix, "1" + suffix}));
  CHECK(Cpu("live") == (is_fixed ? "b 1\n" : "a 1\nb 1\n"));
  CHECK_FALSE(writer.counts().is_failing);
  CHECK(std::ranges::count(log.text(), '\n') == 2);
  CHECK_THAT(log.text(), HasText("Permission denied") && HasText("\nwriting works again: "));
}

TEST_CASE_METHOD(Site, "what does not fit while the disk fails is counted as dropped") {
  const auto [file, rotates] = GENERATE(table<std::string, bool>(
      {{"%n.jfr", true}, {"%n.jfr", false}, {"%n.folded", true}, {"%n.folded", false}}));
  CAPTURE(file, rotates);
  constexpr size_t kMemory = 128 << 10;
  constexpr int kBatches = 100;
  constexpr int kSamples = 200;
  WindowWriter writer = Writer(file, "live", kMemory);
  const auto add = [&](int number) {
    maker.Add({Native(absl::StrCat("f", number))}, kSamples);
    writer.Add(maker.Take());
  };
  add(0);
  size_t most_bytes = 0;
  {
    const FileSizeLimit limit(0);
    for (int number = 1; number < kBatches; ++number) {
      add(number);
      most_bytes = std::max(most_bytes, writer.counts().bytes);
      if (!rotates) continue;
      writer.Rotate().IgnoreError();
      maker.RestartIds();
    }
  }
  writer.Retry().IgnoreError();
  // It is defined by a batch that may have been given up.
  add(kBatches - 1);
  add(kBatches - 1);
  REQUIRE(writer.Rotate().ok());

  CHECK(most_bytes < kMemory * 5 / 4);
  const uint64_t dropped = writer.counts().dropped[0];
  CHECK((dropped > 0) == (rotates || file == "%n.jfr"));
  const std::string text = Cpu("live");
  CHECK_THAT(text, HasText("f0 200\n") && HasText("f99 "));
  if (dropped > 0) CHECK_THAT(text, HasText(absl::StrCat("[dropped] ", dropped, "\n")));
  const Tally tally = CpuTally();
  CHECK(tally.taken == (kBatches + 2) * kSamples);
  CHECK(tally.dropped == dropped);
  if (file == "%n.jfr") CHECK(tally.dropped_weight == dropped * kTestInterval);
  CHECK(std::ranges::count(log.text(), '\n') == 2);
}

TEST_CASE_METHOD(Site, "a window too large for the limit holds up no other") {
  WindowWriter writer = Writer("%n.jfr");
  {
    const FileSizeLimit limit(64 << 10);
    for (int window = 0; window < 6; ++window) {
      maker.RestartIds();
      maker.Add({Native("a")}, window % 2 == 0 ? 10'000 : 1);
      writer.Add(maker.Take());
      writer.Rotate().IgnoreError();
    }
  }
  CHECK(Cpu("live") == "a 3\n");
  CHECK(std::ranges::count(log.text(), '\n') == 1);
  REQUIRE(writer.Retry().ok());
  CHECK(Cpu("live") == "a 30003\n");
}

}  // namespace
}  // namespace prof
