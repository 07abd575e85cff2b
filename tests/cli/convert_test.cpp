// Inputs, selection, `prof convert` and `prof top`, on files whose contents are known.

#include <absl/strings/str_cat.h>
#include <sys/stat.h>

#include <filesystem>
#include <thread>

#include "cli/input/selector.h"
#include "cli/inputs.h"
#include "output/jfr/jfr_writer.h"
#include "tests/output/batch_maker.h"
#include "tests/support/captured_terminal.h"
#include "tests/support/catch.h"
#include "tests/support/temp_folder.h"

namespace prof {
namespace {

using Words = std::vector<std::string>;
using enum EventKind;
namespace fs = std::filesystem;

std::string Jfr(const std::vector<Batch>& batches) {
  JfrWriter writer(batches.front().start_ns);
  std::string body;
  for (const Batch& batch : batches) {
    writer.Add(batch, [&](absl::string_view piece) { absl::StrAppend(&body, piece); });
  }
  const JfrWriter::Ending ending = writer.End();
  return ending.header + body + ending.last_bytes;
}

// A time on the command line.
std::string At(double seconds) { return std::to_string(1'700'000'000 + seconds); }

CommandResult Convert(Words words) {
  words.insert(words.begin(), {"convert", "-o", "collapsed"});
  return RunCommand(words);
}

std::string Collapsed(const Words& words) {
  const CommandResult result = Convert(words);
  CHECK(result.err == "");  // NOLINT(readability-container-size-empty): shows the text.
  CHECK(result.code == 0);
  return result.out;
}

bool Has(const std::string& text, const std::string& part) {
  UNSCOPED_INFO(text);
  return text.find(part) != text.npos;
}

// Windows of 100 s, with a sample each in `a`, `b` and `c`.
struct ThreeWindows : TempFolder {
  ThreeWindows() {
    BatchMaker maker;
    for (const std::string name : {"a", "b", "c"}) {
      WriteFile(*this / (name + ".jfr"), Jfr({maker.Fresh(name, 100 * kSecond)}));
    }
  }
};

TEST_CASE("times are read as users write them") {
  const absl::TimeZone zone = absl::FixedTimeZone(3600);  // kTestStart is 23:13:20 there.
  const TimeRange hour{kTestStart, kTestStart + 3600 * kSecond};
  const auto [text, seconds] = GENERATE(table<std::string, double>({
      {"23:14", 40},
      {"23:14:30.5", 70.5},
      {"00:05", 3100},
      {"0:05", 3100},
      {"23:13", -20},
      {"00:20", 4000},
      {"-10m", 3000},
      {"+90s", 90},
      {"2023-11-14T23:14", 40},
      {"2023-11-14 23:14:01", 41},
      {"2023-11-14T22:14:00Z", 40},
      {"2023-11-14T17:14-05:00", 40},
      {"2023-11-15", 2800},
      {"20231114-231400", 40},
      {"1700000040", 40},
      {"1700000040500", 40.5},
      {"@1700000040.25", 40.25},
  }));
  CAPTURE(text);
  CHECK(ParseMoment(text, hour, zone).value_or(0) == kTestStart + int64_t(seconds * kSecond));
}

TEST_CASE("bad times are refused, and a range may cross midnight") {
  const absl::TimeZone utc = absl::UTCTimeZone();
  const TimeRange hour{kTestStart, kTestStart + 3600 * kSecond};
  for (const char* text : {"", "-", "-10", "25:00", "14", "1405", "soon", "2023-02-30",
                           "9999-01-01", "-99999d", "infinite-future", "99999999999999999999999"}) {
    CAPTURE(text);
    CHECK_FALSE(ParseMoment(text, hour, utc).ok());
  }
  CHECK_FALSE(ParseMoment("14:05", {}, utc).ok());
  CHECK_FALSE(ParseTimeRange("22:30", "22:20", hour, utc).ok());
  const TimeRange night = ParseTimeRange("23:00", "00:10", hour, utc).value_or({0, 0});
  CHECK(night.end_ns - night.start_ns == 4200 * kSecond);

  // The latest 22:12 is today's, and so must be the 22:20 after it, which is yet to come.
  const TimeRange days{kTestStart - 200'000 * kSecond, kTestStart};
  const TimeRange latest = ParseTimeRange("22:12", "22:20", days, utc).value_or({0, 0});
  CHECK(latest.start_ns == kTestStart - 80 * kSecond);
  CHECK(latest.end_ns == kTestStart + 400 * kSecond);
}

TEST_CASE("every file counts, and counts once") {
  const ThreeWindows folder;
  const std::string all = "a 1\nb 1\nc 1\n";
  CHECK(Collapsed({folder / ""}) == all);
  CHECK(Collapsed({folder / "c.jfr", folder / "a.jfr"}) == "a 1\nc 1\n");

  SECTION("by several paths") {
    fs::create_hard_link(folder / "a.jfr", folder / "hard.jfr");
    fs::create_directory_symlink(".", folder / "loop");
    const CommandResult result = Convert({folder / "", folder / "b.jfr", folder / "."});
    CHECK(result.out == all);
    CHECK(Has(result.err, "counts once"));
  }
  SECTION("below the folder, and unfinished") {
    fs::create_directory(folder / "old");
    fs::rename(folder / "a.jfr", folder / "old/a.jfr");
    fs::rename(folder / "c.jfr", folder / ".c.jfr.part");
    WriteFile(folder / "notes.txt", "not a profile");
    CHECK(Collapsed({folder / ""}) == all);
  }
  SECTION("when an unfinished file goes on from a dump") {
    BatchMaker maker;
    const Batch first = maker.Fresh("a");
    WriteFile(folder / "a.jfr", Jfr({first}));
    WriteFile(folder / ".a.jfr.part", Jfr({first, maker.Fresh("a")}));
    CHECK(Collapsed({folder / ""}) == "a 2\nb 1\nc 1\n");
  }
  SECTION("but a copy counts again, with a warning") {
    fs::copy(folder / "a.jfr", folder / "copy.jfr");
    CHECK(Has(Convert({folder / ""}).err, "count twice"));
  }
  SECTION("from a pipe") {
    REQUIRE(mkfifo((folder / "pipe").c_str(), 0600) == 0);
    const std::jthread writer([&] { WriteFile(folder / "pipe", ReadFile(folder / "b.jfr")); });
    CHECK(Collapsed({folder / "pipe", folder / "a.jfr"}) == "a 1\nb 1\n");
  }
}

TEST_CASE("files may be renamed and deleted after they are found") {
  const ThreeWindows folder;
  fs::rename(folder / "c.jfr", folder / ".b.jfr.part");
  CapturedTerminal log;
  StatusOr<Inputs> inputs = Inputs::Find({folder / ""}, log);
  REQUIRE(inputs.ok());
  fs::rename(folder / ".b.jfr.part", folder / "b.jfr");
  fs::remove(folder / "a.jfr");
  for (int pass = 0; pass < 2; ++pass) {
    size_t samples = 0;
    CHECK(inputs->Read(
              {}, [&](Batch& batch) { samples += batch.samples.size(); }, log) == ExitCode::kOk);
    CHECK(samples == 1);
    CHECK(log.err == folder / "a.jfr: it was deleted before it could be read\n" +
                         folder / "b.jfr: a later window has replaced it meanwhile\n");
  }
}

TEST_CASE("a bad input is named, and the others go on") {
  const ThreeWindows folder;
  WriteFile(folder / "b.jfr", std::string("\x7f"
                                          "ELF\0\1\2",
                                          7));
  const CommandResult result = Convert({folder / "", folder / "missing.jfr", "/dev/zero"});
  CHECK(result.code == 0);
  CHECK(result.out == "a 1\nc 1\n");
  for (const char* name : {"b.jfr: ", "missing.jfr: No such file", "/dev/zero: "}) {
    CHECK(Has(result.err, name));
  }
  CHECK(Convert({folder / "b.jfr"}).code == 5);
  CHECK(Convert({TempFolder() / ""}).code == 5);
}

TEST_CASE("output never destroys an input, and is not read as one") {
  const ThreeWindows folder;
  const std::string before = ReadFile(folder / "a.jfr");
  for (const std::string& input : {folder / "", folder / "./a.jfr"}) {
    const CommandResult result = RunCommand({"convert", input, "-f", folder / "a.jfr"});
    CHECK(result.code == 1);
    CHECK(Has(result.err, "it is one of the inputs"));
  }
  CHECK(ReadFile(folder / "a.jfr") == before);

  for (int run = 0; run < 2; ++run) {
    CHECK(RunCommand({"convert", folder / "", "-f", folder / "out.folded"}).code == 0);
    CHECK(ReadFile(folder / "out.folded") == "a 1\nb 1\nc 1\n");
  }
  CHECK(RunCommand({"convert", folder / "a.jfr", "-e", "wall", "-f", folder / "out.folded"}).code ==
        6);
  CHECK(RunCommand({"convert", folder / "a.jfr", "-e", "wall", "-f", folder / "new.jfr"}).code ==
        6);
  CHECK(ReadFile(folder / "out.folded") == "a 1\nb 1\nc 1\n");
  CHECK(std::distance(fs::directory_iterator(folder.path()), {}) == 4);

  CHECK(Has(RunCommand({"convert", folder / "a.jfr", "-o", "jfr"}, 80).err, "terminal"));
  CHECK(Has(RunCommand({"convert", folder / "a.jfr", "-o", "colapsed"}).err, "collapsed?"));
  CHECK(Has(RunCommand({"convert", folder / "a.jfr", "x.html"}).err, "-f x.html?"));
}

TEST_CASE("a selection holds in JFR too, which keeps its times") {
  const TempFolder folder;
  for (const uint32_t pid : {77, 78}) {
    BatchMaker maker(pid);
    std::vector<Batch> batches;
    for (int second = 0; second < 3; ++second) {
      maker.Add({Native("main"), Native(absl::StrCat("step", second))}, pid - 76);
      maker.Add({Native("secret")}, 1, {.tid = 101, .os_name = "pool", .java_name = "worker-1"});
      batches.push_back(maker.Take());
    }
    WriteFile(folder / absl::StrCat(pid, ".jfr"), Jfr(batches));
  }
  const auto [flags, expected] = GENERATE(table<Words, std::string>({
      {{"--thread", "worker*"}, "secret 6\n"},
      {{"--thread", "101", "--process", "78"}, "secret 3\n"},
      {{"--process", "sho*", "-I", "step1"}, "main;step1 3\n"},
      {{"-X", "secret", "--from", "-1s"}, "main;step2 3\n"},
      {{"--from", At(1), "--to", At(2)}, "main;step1 3\nsecret 2\n"},
  }));
  const auto with_flags = [&, &flags = flags](Words words) {
    words.insert(words.end(), flags.begin(), flags.end());
    return words;
  };
  CHECK(Collapsed(with_flags({folder / ""})) == expected);

  const TempFolder out;
  REQUIRE(RunCommand(with_flags({"convert", folder / "", "-f", out / "x.jfr"})).code == 0);
  CHECK(Collapsed({out / "x.jfr"}) == expected);
  CHECK(Has(ReadFile(out / "x.jfr"), "secret") == Has(expected, "secret"));
  CHECK(Convert({out / "x.jfr", "--from", At(2)}).out ==
        (flags.front() == "--thread" || flags.front() == "-X"
             ? Collapsed(with_flags({folder / "", "--from", At(2)}))
             : ""));
}

TEST_CASE("samples that span a boundary are split at it") {
  const TempFolder folder;
  BatchMaker maker;
  maker.SetEngines({TestEngine(kWall), TestEngine(kLock)});
  WriteFile(folder / "1.jfr", Jfr({maker.Take(10 * kSecond)}));
  maker.RestartIds();
  // Both ended 5 ms into the second file: one after 100 looks, and one after 4 s.
  maker.Add({.weight = kSecond, .count = 100, .kind = kWall, .state = ThreadState::kBlocked},
            {Native("read")});
  maker.Add({.weight = 4 * kSecond, .size = 4 * kSecond, .kind = kLock},
            {Native("wait"), Class("Lock")});
  WriteFile(folder / "2.jfr", Jfr({maker.Take(10 * kSecond)}));

  CHECK(Collapsed({folder / "", "-e", "wall", "--to", At(9.75)}) == "read 74\n");
  CHECK(Collapsed({folder / "", "-e", "offcpu", "--from", At(9.75)}) == "read 26\n");
  CHECK(Collapsed({folder / "", "-e", "lock", "--total", "--to", At(7)}) ==
        "wait;Lock 995000000\n");
  CHECK(Collapsed({folder / "", "-e", "lock", "--total", "--from", At(7)}) ==
        "wait;Lock 3005000000\n");
}

TEST_CASE("inputs with no times, or only totals, are not cut as if they had them") {
  const TempFolder folder;
  BatchMaker maker;
  Profile totals(1 << 20);
  totals.Add(maker.Fresh("total", 100 * kSecond));
  std::string bytes;
  WriteJfr(totals, {}, [&](absl::string_view piece) { absl::StrAppend(&bytes, piece); });
  WriteFile(folder / "a.jfr", bytes);
  WriteFile(folder / "b.collapsed", "untimed 5\n");

  const CommandResult most = Convert({folder / "a.jfr", folder / "b.collapsed", "--from", At(30)});
  CHECK(most.out == "total 1\n");
  CHECK(Has(most.err, "all of that time is selected"));
  CHECK(Has(most.err, "b.collapsed: it does not say when"));
  CHECK(Has(Convert({folder / "a.jfr", "--to", At(30)}).err, "none of that time is selected"));

  const std::string table = RunCommand({"top", folder / "b.collapsed", folder / "a.jfr"}).out;
  CHECK(Has(table, "(100 s)"));
  CHECK(Has(table, "cpu: 6 samples"));

  WriteFile(folder / "b.collapsed", "nanoseconds 5000000000000\n");
  CHECK(
      Has(RunCommand({"convert", folder / "b.collapsed", "-f", folder / "b.jfr"}).err, "too many"));
  CHECK(Collapsed({folder / "b.jfr"}) == "nanoseconds 5000000000000\n");
}

TEST_CASE("live keeps each process's latest snapshot, and alloc means what was recorded") {
  const TempFolder folder;
  for (const uint32_t pid : {1, 2}) {
    BatchMaker maker(pid);
    maker.SetEngines({TestEngine(kNativeAlloc, /*live=*/true)});
    for (const int window : {1, 2}) {
      maker.Add({.weight = 64, .size = 8, .kind = kNativeAlloc}, {Native("made")});
      const Batch batch = maker.Take(10 * kSecond);
      WriteFile(folder / absl::StrCat(pid, "-", 9 - window, ".jfr"),
                Jfr({batch, maker.Snapshot(kNativeLive, absl::StrCat("held", pid, window))}));
    }
  }
  CHECK(Collapsed({folder / "", "-e", "live"}) == "held12 1\nheld22 1\n");
  CHECK(Collapsed({folder / "", "-e", "live", "--to", At(15)}) == "held11 1\nheld21 1\n");
  CHECK(Collapsed({folder / "", "-e", "alloc"}) == "made 4\n");

  const TempFolder out;
  REQUIRE(RunCommand({"convert", folder / "", "-f", out / "all.jfr"}).code == 0);
  CHECK(Collapsed({out / "all.jfr", "-e", "live"}) == "held12 1\nheld22 1\n");
}

TEST_CASE("labels select, and tallies follow the selection") {
  BatchMaker maker;
  maker.SetEngines({TestEngine(kCpu), TestEngine(kWall)});
  maker.Add({Native("plain")});
  maker.Add({{{.name = "[broken: test]"}}, Native("tagged")}, 2).labels = 0;
  maker.Add({.kind = kWall}, {Native("tagged")}).labels = 0;
  maker.Drop(10);
  Batch batch = maker.Take();
  batch.added.labels.push_back({{"route", "/orders"}});
  Source source = *batch.source;
  source.labels = {{"service", "shop"}, {"route", "none"}};
  batch.source = std::make_shared<Source>(source);

  CapturedTerminal log;
  const Selection selection{.events = {"cpu"},
                            .time = {.end_ns = kTestStart + kSecond / 2},
                            .labels = {{"service", "shop"}, {"route", "/o*"}}};
  REQUIRE(Selector(selection, log).Apply(batch));
  REQUIRE(batch.samples.size() == 1);
  CHECK(batch.added.stacks.size() == 1);
  CHECK(batch.end_ns == selection.time.end_ns);
  CHECK(batch.source->engines == std::vector{TestEngine(kCpu)});
  CHECK(batch.tallies[0].dropped == 5);
  CHECK(batch.tallies[0].taken == 7);
  CHECK(batch.tallies[0].broken == 2);
  CHECK(batch.tallies[1].taken == 0);
}

TEST_CASE("an empty selection says what the inputs cover") {
  const ThreeWindows folder;
  const auto [flags, hint] = GENERATE(table<Words, std::string>({
      {{"--from", "2030-01-01"}, "time: 2023-11-1"},
      {{"-e", "alloc"}, "events with samples: cpu"},
      {{"--thread", "nobody"}, "threads: main"},
      {{"--process", "1"}, "processes: shop (pid 77)"},
      {{"--label", "a=b"}, "labels: none"},
      {{"-I", "part"}, "'*part*'"},
  }));
  const CommandResult result = RunCommand({"top", folder / "", flags[0], flags[1]});
  CHECK(result.code == 6);
  CHECK(result.out.empty());
  CHECK(Has(result.err, hint));
}

TEST_CASE("top ranks by self or total, in real units") {
  const TempFolder folder;
  BatchMaker maker;
  maker.SetEngines({TestEngine(kCpu), TestEngine(kLock)});
  const std::string long_name = "\x1b[2J" + std::string(100, 'x') + "end";
  maker.Add({Native("main"), Native("parse"), Native("parse")}, 150);
  maker.Add({Native("main"), Native(long_name)}, 50, {.tid = 101, .os_name = "io\x1b"});
  WriteFile(folder / "a.jfr", Jfr({maker.Take(4 * kSecond)}));
  const auto top = [&](Words flags, size_t width = 0) {
    flags.insert(flags.begin(), {"top", folder / "a.jfr"});
    std::string out = RunCommand(flags, width).out;
    CHECK_FALSE(Has(out, "\x1b"));
    return out;
  };

  CHECK(Has(top({}), "shop (pid 77)\n2023-11-1"));
  CHECK(Has(top({"--limit", "1"}),
            "cpu: 2.00 s in 200 samples\n"
            "            Self             Total  Function\n"
            "   1.50 s  75.0%     1.50 s  75.0%  parse\n"
            "                                    and 2 more\n"
            "\nlock: no samples\n"));
  CHECK(Has(top({"--sort", "total", "--samples"}),
            "Function\n        -               200 100.0%  main"));
  CHECK(Has(top({"--by", "thread"}), "   500 ms  25.0%  io\\x1b (tid 101)\n"));
  CHECK(Has(top({"--by", "process"}), "100.0%  shop (pid 77) on web-1\n"));
  CHECK(Has(top({"--by", "label=route"}), "100.0%  [none]\n"));
  CHECK(Has(top({}), long_name.substr(1)));
  const std::string narrow = top({}, 60);
  CHECK(Has(narrow, "  ..." + std::string(18, 'x') + "end\n"));

  std::string json = top({"--json", "--limit", "1"});
  std::erase_if(json, [](char c) { return c == ' ' || c == '\n'; });
  const std::string parse = R"({"samples":150,"weight":1500000000,"share":0.75})";
  CHECK(json ==
        R"({"version":1,"from":"2023-11-14T22:13:20.000Z","to":"2023-11-14T22:13:24.000Z",)"
        R"("processes":[{"program":"shop","pid":77,"host":"web-1"}],"context":null,)"
        R"("by":"function","events":[)"
        R"({"event":"cpu","unit":"ns","samples":200,"weight":2000000000,"dropped":0,"broken":0,)"
        R"("rows":[{"name":"parse","self":)" +
            parse + R"(,"total":)" + parse + R"(}],"rows_left_out":2}]})");

  for (const char* flag : {"--limit", "--sort", "--by", "--event", "--from", "--label"}) {
    CHECK(RunCommand({"top", folder / "a.jfr", flag, "nonsense"}).code == 2);
  }
}

}  // namespace
}  // namespace prof
