// Reading JFR: what our writer wrote, whole and damaged; other layouts; and files of other kinds.

#include <absl/strings/str_cat.h>
#include <sys/stat.h>

#include <algorithm>
#include <string>
#include <thread>
#include <vector>

#include "output/gzip.h"
#include "output/jfr/encoder.h"
#include "output/read/reader.h"
#include "tests/output/batch_maker.h"
#include "tests/output/context_batches.h"
#include "tests/output/jfr_facts.h"
#include "tests/support/catch.h"
#include "tests/support/temp_folder.h"

namespace prof::jfr_facts {
namespace {

TEST_CASE("JFR keeps every field of random batches") {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    INFO("seed " << seed);
    const Batches written = SeveralProcesses(seed);
    const Batches read = Whole(ReadBytes(ToJfr(written)));
    CHECK(read.front().restarts_ids);
    REQUIRE(SamplesOf(read) == SamplesOf(written));
    REQUIRE(PeriodsOf(read) == PeriodsOf(written));
    REQUIRE(AllOf(read, &Batch::vitals) == AllOf(written, &Batch::vitals));
    REQUIRE(AllOf(read, &Batch::neighbours) == AllOf(written, &Batch::neighbours));
  }
}

TEST_CASE("An aggregated JFR file keeps every total") {
  const auto rows_of = [](const Profile& profile) {
    Batches batches = {{.source = profile.processes()[0].source, .added = profile.definitions()}};
    for (const Profile::Row& row : profile.Rows()) {
      const Profile::Key& key = row.key;
      batches[0].samples.push_back({key.process, row.weight, row.count, 0, 0, kNoThread, key.stack,
                                    key.thread, key.kind, key.state, key.labels});
    }
    return SamplesOf(batches);
  };
  for (uint32_t seed = 0; seed < 30; ++seed) {
    INFO("seed " << seed);
    const Profile written = Sum(SeveralProcesses(seed));
    std::string file;
    WriteJfr(written, {}, [&](absl::string_view piece) { absl::StrAppend(&file, piece); });
    const Profile read = Sum(Whole(ReadBytes(file)));
    REQUIRE(rows_of(read) == rows_of(written));
    CHECK(read.TallyOf(EventKind::kLock).taken == written.TallyOf(EventKind::kLock).taken);
    CHECK(read.start_ns() == written.start_ns());
    CHECK(read.end_ns() == written.end_ns());
  }
}

TEST_CASE("A truncated JFR file gives only what it held, and every batch before the cut") {
  const Batches written = RandomBatches(7).Stream(5, 15);
  const std::string file = ToJfr(written);
  const Batches first_two(written.begin(), written.begin() + 2);
  const size_t first_two_end = ToJfr(first_two).size();
  REQUIRE(!SamplesOf(first_two).empty());
  // A cut between the events of one sample leaves it with a smaller count.
  const auto without_amounts = [](Batches batches) {
    for (Batch& batch : batches) {
      for (Sample& sample : batch.samples) sample.count = sample.weight = 0;
    }
    return SamplesOf(batches);
  };
  const Facts known = without_amounts(written);
  const Facts due = SamplesOf(first_two);
  for (size_t size = 1; size < file.size(); size += size < 100 ? 1 : 11) {
    INFO(size << " of " << file.size());
    const Reading reading = ReadBytes(file.substr(0, size));
    REQUIRE(reading.status.ok() != reading.batches.empty());
    REQUIRE_THAT(reading.status.message() + reading.warnings, HasText("truncated"));
    REQUIRE(std::ranges::includes(known, without_amounts(reading.batches)));
    if (size >= first_two_end) REQUIRE(std::ranges::includes(SamplesOf(reading.batches), due));
  }
}

TEST_CASE("Reading JFR goes on after damage, and stops at an unfinished batch") {
  BatchMaker maker;
  const Batches batches = {maker.Fresh("first"), maker.Fresh("second"), maker.Fresh("third")};
  const std::string file = ToJfr(batches);
  const std::string start = ToJfr({batches[0]});

  Reading reading = ReadBytes(std::string(file).replace(start.size(), 8, 8, '\0'));
  CHECK(Folded(reading.batches) == "first 1\nthird 1\n");
  CHECK_THAT(reading.warnings, HasText(absl::StrCat("corrupt at byte ", start.size())));

  // As a process leaves it that is killed before it can update the header.
  reading = ReadBytes(start + file.substr(start.size(), 50));
  CHECK(Folded(reading.batches) == "first 1\n");
  CHECK_THAT(reading.warnings, HasText("unfinished"));

  CHECK(Folded(Whole(ReadBytes(file + start))) == "first 2\nsecond 1\nthird 1\n");
}

TEST_CASE("A part of a snapshot does not pass for the whole") {
  BatchMaker maker;
  const std::string file = ToJfr({maker.Fresh("work"), maker.Snapshot(EventKind::kLive, "kept")});
  CHECK(Whole(ReadBytes(file)).back().is_snapshot);
  const Reading reading = ReadBytes(file.substr(0, file.size() - 30));
  CHECK(Folded(reading.batches) == "work 1\n");
  CHECK(std::ranges::none_of(reading.batches, &Batch::is_snapshot));
}

TEST_CASE("A large period comes in bounded batches that cover it once") {
  BatchMaker maker;
  maker.Add({Native("f")});
  Batch batch = maker.Take();
  for (int i = 1; i < 150'000; ++i) {
    batch.samples.push_back(batch.samples[0]);
    batch.samples.back().time_ns += i * kMicrosecond;
  }
  const TempFolder folder;
  WriteFile(folder / "large.jfr", ToJfr({batch}));
  const Batches read = Whole(ReadPath(folder / "large.jfr"));
  int64_t covered_to = batch.start_ns;
  for (const Batch& part : read) {
    CHECK(part.samples.size() < 10'000);
    CHECK(std::exchange(covered_to, part.end_ns) == part.start_ns);
  }
  CHECK(covered_to == batch.end_ns);
  CHECK(Folded(read) == "f 150000\n");
}

TEST_CASE("A huge count is kept in a small JFR file") {
  BatchMaker maker;
  maker.SetEngines(
      {{EventKind::kCpu, "file"}, {EventKind::kWall, "file"}, {EventKind::kAlloc, "file"}});
  for (const EventKind kind : {EventKind::kCpu, EventKind::kWall, EventKind::kAlloc}) {
    maker.Add({.count = uint64_t{1} << 60, .kind = kind}, {Native("huge")}).time_ns = 0;
    maker.Add({.weight = 5, .count = 0, .kind = kind}, {Native("uncounted")}).time_ns = 0;
    maker.Add({.count = 3, .kind = kind}, {Native("small")}).time_ns = 0;
  }
  Batch batch = maker.Take();
  batch.start_ns = batch.end_ns = 0;
  const std::string file = ToJfr({batch});
  CHECK(file.size() < 20'000);
  CHECK(SamplesOf(Whole(ReadBytes(file))) == SamplesOf({batch}));

  JfrWriter writer(0);
  writer.Add(batch, [](absl::string_view) {});
  CHECK(writer.uncounted() == 3 * ((uint64_t{1} << 60) - 1));
}

TEST_CASE("A small JFR file cannot expand without limit") {
  BatchMaker maker;
  const std::string owner(60'000, 'x');
  for (int i = 0; i < 1000; ++i) maker.Add({Java(owner, absl::StrCat("f", i))});
  const Reading reading = ReadBytes(ToJfr({maker.Take()}));
  CHECK_THAT(reading.warnings, HasText("over 64 times its size"));
  CHECK(Sum(reading.batches).bytes() < 40 << 20);
}

TEST_CASE("A stack past the depth limit keeps its top") {
  BatchMaker maker;
  maker.Add({Native("f")});
  Batch batch = maker.Take();
  batch.added.stacks = {};
  batch.added.stacks.Add(std::vector<FrameId>(70'000, 0));
  const std::string text = Folded(Whole(ReadBytes(ToJfr({batch}))));
  CHECK(text.starts_with("[truncated];f;"));
  CHECK(std::ranges::count(text, 'f') == 65536);
}

TEST_CASE("A newer format version is refused") {
  std::string file = ToJfr({BatchMaker().Fresh("f")});
  file[file.find("libprof\1") + 7] = 2;
  const Reading reading = ReadBytes(file);
  CHECK(reading.batches.empty());
  CHECK_THAT(reading.status.message(), HasText("format version 2"));
}

// A chunk as another tool might write it: its own ids, order and further fields, a slow clock,
// pooled and UTF-16 strings, and the metadata last.
std::string OddChunk() {
  struct Declared {
    std::string name;
    std::vector<std::string> fields;  // "name TYPE-ID", then ^ if pooled or * if an array.
  };
  const std::vector<Declared> types = {
      {"long"},
      {"double"},
      {"java.lang.String"},
      {"java.lang.Class", {"ratio 3", "name 4^"}},
      {"jdk.types.Method", {"descriptor 4", "name 4", "type 5^"}},
      {"jdk.types.StackFrame", {"lineNumber 2", "notes 4*", "method 6^"}},
      {"jdk.types.StackTrace", {"frames 7*", "truncated 2"}},
      {"jdk.JavaMonitorEnter",
       {"stackTrace 8^", "note 4", "duration 2", "monitorClass 5^", "startTime 2"}}};
  std::vector<std::string> strings;
  jfr::Encoder tree;
  const auto put = [&](const auto&... texts) {
    ((tree.Put(strings.size()), strings.emplace_back(texts)), ...);
  };
  put("root"), tree.Put(0, types.size());
  for (size_t i = 0; i < types.size(); ++i) {
    put("class"), tree.Put(2), put("id", absl::StrCat(i + 2), "name", types[i].name);
    tree.Put(types[i].fields.size());
    for (const std::string& field : types[i].fields) {
      const size_t space = field.find(' ');
      put("field"), tree.Put(3);
      put("class", field.substr(space + 1, 1), "name", field.substr(0, space));
      put(field.back() == '^' ? "constantPool" : field.back() == '*' ? "dimension" : "other", "1");
      tree.Put(0);
    }
  }

  jfr::Encoder body;
  body.PutEvent(9, /*stackTrace=*/1, "note", /*duration=*/250, /*monitorClass=*/1, /*start=*/1500);
  body.PutEvent(99, "of a type that is not declared");
  const size_t checkpoint = body.size();
  body.Put(1, 0, 0, 0, 0, /*pools=*/4);
  body.Put(8, 1, /*key=*/1, /*frames=*/1, /*line=*/7, /*notes=*/2, "a", "b", 1, /*truncated=*/1);
  body.Put(6, 1, /*key=*/1, "()V", /*UTF-16=*/4, 3, 0xe9, 0xd83d, 0xde00, /*type=*/1);
  body.Put(5, 1, /*key=*/1), body.PutBigEndian(~uint64_t{0}, 8), body.Put(/*name=*/3);
  body.Put(4, 2, /*key=*/3, /*pooled=*/2, 4, /*key=*/4, "p/Main");
  body.CloseEvent(checkpoint);
  const size_t metadata = body.size();
  body.Put(0, 0, 0, 0, strings.size());
  for (const std::string& text : strings) body.Put(text);
  body.PutRaw(tree.bytes());
  body.CloseEvent(metadata);

  jfr::Encoder header;
  header.PutRaw({"FLR\0\0\2\0\1", 8});
  for (const uint64_t value : std::initializer_list<uint64_t>{
           68 + body.size(), 68 + checkpoint, 68 + metadata, kTestStart, kSecond, 1000, 1000}) {
    header.PutBigEndian(value, 8);
  }
  header.PutBigEndian(1, 4);
  return header.bytes() + body.bytes();
}

TEST_CASE("JFR is read by its metadata") {
  const Batches read = Whole(ReadBytes(OddChunk()));
  CHECK(Folded(read, {.event = EventKind::kLock, .total = true}) ==
        "[truncated];p/Main.é😀;p.Main 250000000\n");
  CHECK(read.at(0).samples.at(0).time_ns == kTestStart + 750 * kMillisecond);
  CHECK(read[0].source->engines.at(0).kind == EventKind::kLock);
}

// What tests/output/stored/version-1.jfr was written from.
Batches StoredBatches() {
  using enum EventKind;
  BatchMaker maker;
  maker.SetEngines({TestEngine(kCpu), TestEngine(kWall), TestEngine(kAlloc, true),
                    TestEngine(kLock), TestEngine(kNativeAlloc, true), TestEngine(kNativeLock)});
  maker.Add({{{.name = kTruncatedFrame}},
             Java("p/Main", "run", FrameType::kInlined),
             {{FunctionKind::kNative, "libz.so", "z::Pack", "(int)", "ab12", 0, "z.cc"}},
             {{.kind = FunctionKind::kKernel, .name = "sys_read"}, FrameType::kKernel}},
            3, {5, "os", "java", 1});
  maker.Add({.weight = 7, .count = 1'000'000'000}, {Native("folded")}).labels = 0;
  maker.Add({.weight = 9, .count = 4, .kind = kWall, .state = ThreadState::kBlocked}, {});
  maker.Drop(2);
  const std::vector<TestFrame> stack = {Java("p/Main", "run"), Class("[B")};
  maker.Add({.weight = 900, .size = 30, .kind = kAlloc}, stack);
  maker.Add({.weight = 900, .size = 30, .address = 0xab, .kind = kNativeAlloc}, {Native("f")});
  maker.Add({.address = 0xab, .kind = kNativeFree}, {});
  Sample wait{.weight = 90, .size = 30, .address = 0xcd, .state = ThreadState::kBlocked};
  wait.holder = maker.IdOf({8, "holder"});
  for (const EventKind kind : {kLock, kLockHolder, kNativeLock, kNativeLockHolder}) {
    wait.kind = kind;
    maker.Add(wait, stack);
  }
  maker.Add({.weight = 90, .size = 30, .kind = kLock, .state = ThreadState::kParked}, stack);
  Batches batches = {maker.Take(), maker.Fresh("later")};
  batches[0].added.labels = {{{"endpoint", "/orders"}}};
  maker.RestartIds();
  maker.Add({.weight = 700, .size = 70, .kind = kLive}, stack);
  maker.Add({.weight = 700, .size = 70, .address = 0xef, .kind = kNativeLive}, {Native("f")});
  batches.emplace_back(maker.Take(0)).is_snapshot = true;
  Source source = *batches[0].source;
  source.labels = {{"env", "prod"}};
  for (Batch& batch : batches) batch.source = std::make_shared<Source>(source);
  return batches;
}

// Never write that file again: it stands for those that users have stored.
TEST_CASE("A stored file of format version 1 opens whole") {
  const Batches read = Whole(ReadPath(PROF_SOURCE_DIR "/tests/output/stored/version-1.jfr"));
  CHECK(SamplesOf(read) == SamplesOf(StoredBatches()));
  CHECK(PeriodsOf(read) == PeriodsOf(StoredBatches()));
}

TEST_CASE("A stored file with traced calls, vital signs and episodes opens whole") {
  const Batches read = Whole(ReadPath(PROF_SOURCE_DIR "/tests/output/stored/context.jfr"));
  const Batches written = ContextBatches();
  CHECK(SamplesOf(read) == SamplesOf(written));
  CHECK(PeriodsOf(read) == PeriodsOf(written));
  CHECK(AllOf(read, &Batch::vitals) == AllOf(written, &Batch::vitals));
  CHECK(AllOf(read, &Batch::neighbours) == AllOf(written, &Batch::neighbours));
}

std::string Zipped(const std::string& bytes) {
  std::string zipped;
  Gzip([&](ByteSink sink) { sink(bytes); },
       [&](absl::string_view piece) { absl::StrAppend(&zipped, piece); });
  return zipped;
}

TEST_CASE("A format is told from the contents, in a file, under gzip or in a pipe") {
  const TempFolder folder;
  BatchMaker maker;
  const std::string jfr = ToJfr({maker.Fresh("f"), maker.Fresh("f")});
  const std::string pipe = folder / "pipe";
  REQUIRE(mkfifo(pipe.c_str(), 0600) == 0);
  for (const std::string& bytes : {jfr, Zipped(jfr), std::string("f 2\n"), Zipped("f 2\n")}) {
    WriteFile(folder / "file.html", bytes);
    CHECK(Folded(Whole(ReadPath(folder / "file.html"))) == "f 2\n");
    CHECK(PeekTimeRange(folder / "file.html").has_value() == (bytes == jfr));
    CHECK(!PeekTimeRange(pipe));
    const std::jthread writer([&] { WriteFile(pipe, bytes); });
    CHECK(Folded(Whole(ReadPath(pipe))) == "f 2\n");
  }
}

TEST_CASE("A JFR header covers batches that come out of order") {
  const TempFolder folder;
  BatchMaker maker;
  const Batches batches = {maker.Fresh("a"), maker.Fresh("b"), maker.Fresh("c")};
  const std::string file = ToJfr({batches[1], batches[0]});
  CHECK(SamplesOf(Whole(ReadBytes(file))) == SamplesOf({batches[0], batches[1]}));
  WriteFile(folder / "two.jfr", ToJfr({batches[2]}) + file);
  CHECK(PeekTimeRange(folder / "two.jfr") == std::pair(kTestStart, kTestStart + 3 * kSecond));
}

TEST_CASE("A file that is no profile is refused with its cause") {
  const std::pair<std::string, const char*> cases[] = {
      {"", "empty"},
      {Zipped(""), "empty"},
      {"\177ELF\2\1\1", "ELF"},
      {"\n<!DOCTYPE html>\n<p>line 1\n", "HTML"},
      {Zipped("<html>"), "HTML"},
      {"PK\3\4", "zip"},
      {"PERFILE2h", "perf.data"},
      {std::string(100, '\0'), "blank"},
      {"{\"a\": true}", "JSON"},
      {"Dear reader,\n", "do not end in a count"},
      {Zipped(Zipped("f 1\n")), "twice"},
      {std::string("FLR\0\0\0\0\11", 8) + std::string(99, '\1'), "JFR 0.9"}};
  for (const auto& [bytes, cause] : cases) {
    CHECK_THAT(ReadBytes(bytes).status.message(), HasText(cause));
  }
  const TempFolder folder;
  CHECK_THAT(ReadPath(folder / "none").status.message(), HasText("No such file"));
  CHECK_THAT(ReadPath(folder.path()).status.message(), HasText("directory"));
  WriteFile(folder / "huge", "main;work 100000\n");
  std::filesystem::resize_file(folder / "huge", uint64_t{2} << 30);
  CHECK_THAT(ReadPath(folder / "huge").status.message(), HasText("over 1 GiB"));
}

}  // namespace
}  // namespace prof::jfr_facts
