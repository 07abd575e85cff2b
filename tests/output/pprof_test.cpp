// pprof in both directions, and gzip. Other tools read our files in tests/e2e/export_test.cpp.

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <cmath>
#include <map>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <vector>

#include "output/gzip.h"
#include "output/proto/pprof_writer.h"
#include "output/read/collapsed_reader.h"
#include "output/read/pprof_reader.h"
#include "tests/output/random_profile.h"
#include "tests/output/read_back.h"
#include "tests/support/temp_folder.h"

namespace prof {
namespace {

using Numbers = std::vector<uint64_t>;

std::string Unzipped(const std::string& bytes) {
  const StatusOr<std::string> plain = Gunzip(bytes, kRoomyProfile);
  REQUIRE(plain.status().message().empty());
  return *plain;
}

std::string Zipped(const std::string& plain) {
  std::string bytes;
  Gzip([&](ByteSink sink) { sink(plain); },
       [&](absl::string_view piece) { absl::StrAppend(&bytes, piece); });
  return bytes;
}

ReadBack Read(const std::string& bytes) {
  return ReadBack([&](BatchSink sink, Log& log) { return ReadPprof(bytes, sink, log); });
}

// Everything that pprof keeps of the rows, whatever their ids.
std::string Contents(const Profile& profile) {
  const Definitions& all = profile.definitions();
  std::map<std::string, Profile::Row> sums;
  for (const Profile::Row& row : profile.Rows()) {
    const Thread& thread = all.threads[row.key.thread];
    std::string text = absl::StrCat(
        SpecOf(row.key.kind).name, " ", profile.processes()[row.key.process].source->pid, " ",
        thread.os_name, thread.tid, " ", static_cast<int>(row.key.state));
    if (row.key.labels != kNoLabels) {
      text += absl::StrJoin(all.labels[row.key.labels], ",", absl::PairFormatter("="));
    }
    for (const FrameId id : all.stacks[row.key.stack]) {
      const Frame& frame = all.frames[id];
      const Function& function = all.functions[frame.function];
      absl::StrAppend(&text, " <", static_cast<int>(function.kind), "|", function.owner, "|",
                      function.name, "|", function.signature, "|", function.build_id, "|",
                      function.file, ":", frame.line, "|", static_cast<int>(frame.type), ">");
    }
    sums[text].count += row.count;
    sums[text].weight += row.weight;
    sums[text].occurrences += row.occurrences;
  }
  std::string contents;
  for (const auto& [text, sum] : sums) {
    absl::StrAppend(&contents, text, " ", sum.count, " ", sum.weight, " ",
                    std::llround(sum.occurrences), "\n");
  }
  return contents;
}

TEST_CASE("Any profile comes back from pprof as it was") {
  for (uint32_t seed = 0; seed < 48; ++seed) {
    INFO("seed " << seed);
    const Profile profile = RandomProfile(seed).Make();
    const TextStyle style{.simple = seed % 3 == 0, .libraries = seed % 2 == 0};
    const std::string bytes = Written(profile, "pprof", style);
    REQUIRE((bytes == Written(RandomProfile(seed).Make(), "pprof", style)));
    REQUIRE(LooksLikePprof(Unzipped(bytes)));
    REQUIRE_FALSE(LooksLikeCollapsed(Unzipped(bytes)));

    const ReadBack back = Read(Unzipped(bytes));
    REQUIRE((back.error + back.warnings).empty());
    REQUIRE(Contents(back.profile) == Contents(profile));
    CHECK(back.profile.start_ns() == profile.start_ns());
    CHECK(back.profile.end_ns() == profile.end_ns());
    REQUIRE(back.profile.processes().size() == profile.processes().size());
    for (size_t i = 0; i < profile.processes().size(); ++i) {
      const Profile::Process& before = profile.processes()[i];
      const Profile::Process& after = back.profile.processes()[i];
      CHECK((*after.source == *before.source));
      CHECK((after.snapshot_ns == before.snapshot_ns));
      CHECK(after.tallies[0].taken == before.tallies[0].taken);
      CHECK(after.tallies[0].dropped_weight == before.tallies[0].dropped_weight);
    }
  }
}

TEST_CASE("A pprof file holds one engine, under the customary names where they are free") {
  BatchMaker maker;
  maker.Add({.weight = 4096, .size = 64, .kind = EventKind::kNativeAlloc}, {Native("grow")});
  maker.Add({Native("spin")});
  Batch batch = maker.Take();
  const auto file_with = [&](std::vector<EngineInfo> engines) {
    batch.source = std::make_shared<Source>(Source{.engines = std::move(engines)});
    std::string bytes;
    WritePprof(ProfileOf(batch), {.event = EventKind::kNativeAlloc},
               [&](absl::string_view piece) { absl::StrAppend(&bytes, piece); });
    const ReadBack back = Read(Unzipped(bytes));
    CHECK(back.Collapsed({.total = true}) == "grow 4096\n");
    CHECK(back.profile.Rows().at(0).key.kind == EventKind::kNativeAlloc);
    return Unzipped(bytes);
  };
  const EngineInfo native = TestEngine(EventKind::kNativeAlloc);
  CHECK_THAT(file_with({TestEngine(EventKind::kCpu), native}),
             HasText("alloc_space") && !HasText("native_") && !HasText("spin"));
  CHECK_THAT(file_with({TestEngine(EventKind::kAlloc), native}), HasText("native_alloc_space"));
}

TEST_CASE("Filters apply to pprof, and keep what was dropped") {
  BatchMaker maker;
  maker.Add({Native("a")}, 2);
  maker.Add({Native("b")}, 3);
  maker.Drop(4);
  const std::string bytes = Written(ProfileOf(maker.Take()), "pprof", {.exclude = {"a"}});
  CHECK(Read(Unzipped(bytes)).Collapsed() == "b 3\n[dropped] 4\n");
}

TEST_CASE("A pprof file of format version 1 still opens") {
  // Written by libprof 0.1.0. Never replace it: add another beside it.
  const ReadBack back = Read(Unzipped(ReadFile(PROF_SOURCE_DIR "/tests/output/fixtures/v1.pb.gz")));
  CHECK((back.error + back.warnings).empty());
  CHECK(Contents(back.profile) ==
        "alloc 77 main100 0 <4|[B||||:0|3> 2 4096 64\n"
        "cpu 77 main100 0endpoint=/orders,thread=mine <2||sys_read|||:0|5>"
        " <1|libz.so|z::Pack|(int) const|ab12|z.cc:7|4>"
        " <0|a/Cart|size|(Ljava/lang/String;I)V||:42|2>"
        " <0|a/Cart|add|(Ljava/lang/String;I)V||:42|1>"
        " <0|a/Main|run|(Ljava/lang/String;I)V||:42|0> 3 30000000 3\n"
        "live 77 main100 0 <1|libapp.so|leak|||:0|3> 1 1000 100\n"
        "lock 77 main100 2 <4|a/Lock||||:0|3> 1 9000 3\n"
        "lockholder 77 main100 0 <1|libapp.so|hold|||:0|3> 1 8000 1\n"
        "nativemem 77 main100 0 <1|libapp.so|malloc|||:0|3> 1 512 2\n");
  const Profile::Process& process = back.profile.processes().at(0);
  CHECK(process.source->host == "web-1");
  CHECK(process.source->engines.at(1) == TestEngine(EventKind::kAlloc, /*live=*/true));
  CHECK(process.snapshot_ns == kTestStart + kSecond);
  CHECK(process.tallies[0].dropped == 2);
}

// Builds what another profiler might write, from the field numbers in profile.proto.
class Foreign {
 public:
  explicit Foreign(std::initializer_list<std::pair<const char*, const char*>> types) {
    String("");
    for (const auto& [name, unit] : types) Add(1, {{1, String(name)}, {2, String(unit)}});
    Add(3, {{1, 7}, {2, 0x400000}, {4, 0x1000}, {5, String("/bin/app")}, {6, String("beef")}});
    Add(5, {{1, 10}, {2, String("main.main")}, {4, String("main.go")}});
    Add(5, {{1, 20}, {3, String("main.add")}});
    Add(4, {{1, kMain}, {2, 7}}, 4, {{{1, 10}, {2, 5}}});
    Add(4, {{1, kInlinedAdd}, {2, 7}}, 4, {{{1, 20}, {2, 9}}, {{1, 10}, {2, 6}}});
    Add(4, {{1, kNoSymbol}, {2, 7}, {3, 0x400234}});
    Add(4, {{1, kNoMapping}, {3, 0xabc}});
  }
  enum : uint64_t { kMain = 100, kInlinedAdd, kNoSymbol, kNoMapping };
  using Fields = std::vector<std::pair<uint32_t, uint64_t>>;

  uint64_t String(const std::string& text) {
    writer_.add_string(6, text);
    return strings_++;
  }
  void Add(uint32_t tag, const Fields& fields, uint32_t inner_tag = 0,
           const std::vector<Fields>& inner = {}) {
    protozero::pbf_writer message(writer_, tag);
    for (const auto& [field, value] : fields) message.add_uint64(field, value);
    for (const Fields& each : inner) {
      protozero::pbf_writer child(message, inner_tag);
      for (const auto& [field, value] : each) child.add_uint64(field, value);
    }
  }
  // With its numbers unpacked, which we never write.
  void Sample(const Numbers& locations, const Numbers& values,
              const std::vector<Fields>& labels = {}) {
    Fields fields;
    for (const uint64_t location : locations) fields.emplace_back(1, location);
    for (const uint64_t value : values) fields.emplace_back(2, value);
    Add(2, fields, 3, labels);
  }
  void Period(const std::string& type, const std::string& unit, uint64_t period) {
    Add(11, {{1, String(type)}, {2, String(unit)}});
    writer_.add_uint64(12, period);
  }
  void Time(uint64_t start_ns, uint64_t duration_ns) {
    writer_.add_uint64(9, start_ns);
    writer_.add_uint64(10, duration_ns);
  }
  void Comment(const std::string& text) { writer_.add_uint64(13, String(text)); }
  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
  protozero::pbf_writer writer_{bytes_};
  uint64_t strings_ = 0;
};

TEST_CASE("Another profiler's pprof gives inlined frames, addresses, threads and labels") {
  Foreign file({{"samples", "count"}, {"cycles", "count"}, {"cpu", "milliseconds"}});
  file.Sample({Foreign::kInlinedAdd}, {2, 99, 20},
              {{{1, file.String("thread name")}, {2, file.String("io")}},
               {{1, file.String("thread id")}, {3, 8}},
               {{1, file.String("shard")}, {3, 3}}});
  file.Sample({Foreign::kNoMapping, Foreign::kNoSymbol, Foreign::kMain}, {1, 99, 10});
  file.Sample({}, {1, 99, 10});
  const ReadBack back = Read(file.bytes());
  CHECK(back.warnings == "skipped the unknown sample types cycles/count\n");
  CHECK(back.Collapsed({.total = true, .threads = true, .annotate = true, .libraries = true}) ==
        "[io tid=8];app`main.main;app`main.add_[i] 20000000\n"
        "[no stack] 10000000\n"
        "app`main.main;app+0x1234;0xabc 10000000\n");
  CHECK_THAT(Contents(back.profile), HasText("shard=3") && HasText("|beef|main.go:6|"));
  CHECK(back.profile.processes().at(0).source->program == "app");
}

TEST_CASE("A heap profile gives allocations, a snapshot, and the samples behind them") {
  Foreign file({{"alloc_objects", "count"},
                {"alloc_space", "bytes"},
                {"inuse_objects", "count"},
                {"inuse_space", "bytes"}});
  file.Period("space", "bytes", 524288);
  // As Go scales 10 samples of 1024 bytes, and 1 of them.
  file.Sample({Foreign::kMain}, {5125, 5248001, 512, 524800});
  const ReadBack back = Read(file.bytes());
  const std::vector<Profile::Row> rows = back.profile.Rows();
  REQUIRE(rows.size() == 2);
  CHECK((rows[0].key.kind == EventKind::kAlloc && rows[1].key.kind == EventKind::kLive));
  CHECK(Numbers{rows[0].count, rows[0].weight, rows[1].count, rows[1].weight} ==
        Numbers{10, 5248001, 1, 524800});
  CHECK(rows[0].occurrences == 5125);
  CHECK(rows[1].occurrences == 512);
}

TEST_CASE("A pprof file with a time that JFR cannot hold is read as undated") {
  const auto read = [](uint64_t start_ns, uint64_t duration_ns) {
    Foreign file({{"samples", "count"}});
    file.Time(start_ns, duration_ns);
    file.Sample({Foreign::kMain}, {4});
    return Read(file.bytes());
  };
  const ReadBack latest = read(kLatestTime - 1, 1);
  CHECK(latest.warnings.empty());
  CHECK(latest.profile.end_ns() == kLatestTime);
  for (const ReadBack& back :
       {read(kLatestTime + 1, 0), read(1, kLatestTime), read(UINT64_MAX, 2)}) {
    CHECK_THAT(back.warnings, HasText("reading it as undated"));
    CHECK(back.profile.end_ns() == 0);
    CHECK(back.Collapsed({}) == "main.main 4\n");
  }
}

TEST_CASE("Bad pprof samples are named, and the rest are used") {
  Foreign file({{"samples", "count"}});
  file.Period("wall", "microseconds", 5);
  file.Sample({Foreign::kMain}, {4});
  file.Sample({999}, {1});
  file.Sample({Foreign::kMain}, {1, 2});
  file.Sample({Foreign::kMain}, {static_cast<uint64_t>(-3)});
  file.Sample({Foreign::kMain}, {INT64_MAX});
  file.Sample(Numbers(65537, Foreign::kMain), {1});
  const ReadBack back = Read(file.bytes());
  CHECK(back.warnings ==
        "skipped 5 samples (2, 3, 4, 5, 6); sample 2: it refers to location 999, which the file "
        "lacks\n");
  CHECK(back.Collapsed({.total = true}) == "main.main 20000\n");
  CHECK(back.profile.engines().at(0).kind == EventKind::kWall);
}

TEST_CASE("A pprof file that cannot be used is refused with its cause") {
  CHECK_THAT(Read(Foreign({{"goroutine", "count"}}).bytes()).error, HasText("goroutine/count"));
  CHECK_THAT(Read("").error, HasText("no sample types"));

  Foreign newer({{"samples", "count"}});
  newer.Comment("#libprof.format\tversion=2");
  CHECK_THAT(Read(newer.bytes()).error, HasText("version 2") && HasText("newer prof"));

  const std::string otlp = Written(RandomProfile(1).Make(), "otlp");
  CHECK(LooksLikePprof(otlp));
  BatchMaker maker;
  Batch batch = maker.Fresh("run");
  batch.source = std::make_shared<Source>(Source{.program = "p", .host = "like a stack 12"});
  CHECK_FALSE(LooksLikeCollapsed(Written(ProfileOf(batch), "otlp")));
  CHECK_THAT(Read(otlp).error, HasText("OTLP"));
  CHECK_FALSE(LooksLikePprof("\n\nmain;run 12\nmain;walk 3\n"));

  Foreign expanding({{"samples", "count"}});
  const uint64_t name = expanding.String(std::string(60000, 'x'));
  for (uint64_t id = 1000; id < 6000; ++id) {
    expanding.Add(5, {{1, id}, {2, name}});
    expanding.Add(4, {{1, id}}, 4, {{{1, id}}});
    expanding.Sample({id}, {1});
  }
  CHECK_THAT(Read(expanding.bytes()).error, HasText("expand to more than the limit"));
}

TEST_CASE("A pprof file that is cut short or damaged keeps to the contract") {
  const std::string whole = Unzipped(Written(RandomProfile(3).Make(), "pprof"));
  const ReadBack cut = Read(whole.substr(0, whole.size() - 1));
  CHECK_THAT(cut.warnings, HasText("cut short"));
  CHECK(cut.profile.Rows().size() + 1 >= Read(whole).profile.Rows().size());

  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 200; ++round) {
    std::string bytes =
        whole.substr(0, round % 4 == 0 ? 1 + random() % whole.size() : whole.size());
    bytes[random() % bytes.size()] = static_cast<char>(random());
    refused += Read(bytes).error.empty() ? 0 : 1;
  }
  CHECK(refused > 0);
  CHECK(refused < 200);
}

TEST_CASE("Gzip data comes back whole, or with the reason why not") {
  std::mt19937 random(1);
  std::string noise(300'000, '\0');
  for (char& byte : noise) byte = static_cast<char>(random());
  const std::string zipped = Zipped(noise);
  CHECK((Unzipped(zipped + Zipped("") + Zipped("more") + std::string(9, '\0')) == noise + "more"));
  CHECK(Gunzip(zipped, noise.size()).ok());
  CHECK_THAT(Gunzip(zipped, noise.size() - 1).status().message(), HasText("limit of 293 kB"));
  CHECK_THAT(Gunzip(zipped + "junk", kRoomyProfile).status().message(), HasText("damaged"));

  const std::string half = zipped.substr(0, zipped.size() / 2);
  CHECK_THAT(Gunzip(half, kRoomyProfile).status().message(), HasText("cut short"));
  CapturedLog log;
  const std::string start = Gunzip(half, kRoomyProfile, log).value_or("");
  CHECK((start.size() > 100'000 && noise.starts_with(start)));
  CHECK_THAT(log.text(), HasText("cut short"));
}

}  // namespace
}  // namespace prof
