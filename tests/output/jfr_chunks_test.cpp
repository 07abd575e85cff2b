// JFR files of several chunks, ours and the JVM's; and the options for their ticks and wall
// samples.

#include <absl/strings/str_replace.h>

#include <memory>
#include <string>
#include <vector>

#include "output/jfr/encoder.h"
#include "output/read/jfr/chunk.h"
#include "output/read/jfr_reader.h"
#include "output/window_writer.h"
#include "tests/output/batch_maker.h"
#include "tests/output/jfr_facts.h"
#include "tests/support/temp_folder.h"

namespace prof::jfr_facts {
namespace {

std::string ChunkedFile(const Batches& batches, const JfrOptions& options) {
  JfrWriter writer({batches[0].start_ns, batches[0].monotonic_zero_ns, options});
  std::string body;
  const auto append = [&](absl::string_view piece) { absl::StrAppend(&body, piece); };
  for (const Batch& batch : batches) {
    for (const PlacedChunk& chunk : writer.EndChunkBefore(batch)) chunk.WriteTo(append);
    writer.Add(batch, append);
  }
  REQUIRE(writer.size() == jfr::kChunkHeaderBytes + body.size());
  std::string file;
  const auto write_body = [&](ByteSink sink) {
    // Small pieces cut through headers.
    for (size_t at = 0; at < body.size(); at += 50) sink(body.substr(at, 50));
    return OkStatus();
  };
  REQUIRE(
      writer.End()
          .WriteFile(write_body, [&](absl::string_view piece) { absl::StrAppend(&file, piece); })
          .ok());
  return file;
}

std::vector<std::string> ChunksOf(const std::string& file) {
  std::vector<std::string> chunks;
  jfr_in::Input input(file);
  for (uint64_t offset = 0; offset < file.size(); offset += chunks.back().size()) {
    const StatusOr<jfr_in::ChunkHeader> header = jfr_in::ChunkHeader::Read(input, offset);
    REQUIRE((header.ok() && !header->is_cut));
    chunks.push_back(file.substr(offset, header->end - offset));
  }
  return chunks;
}

// Hands each event of a type to `visit`.
void VisitRecords(const std::string& bytes, const char* type,
                  absl::FunctionRef<void(const jfr_in::Record&)> visit) {
  jfr_in::Input input(bytes);
  jfr_in::Chunk chunk(input, *jfr_in::ChunkHeader::Read(input, 0));
  REQUIRE(chunk.Load().ok());
  chunk.ForEachRecord({type}, [&](const jfr_in::Record& record) {
    visit(record);
    return true;
  });
}

// One of ours that passes for the JDK's, with a tick of two nanoseconds.
std::string AsIfTheJvms(const Batches& batches) {
  std::string bytes = absl::StrReplaceAll(ToJfr(batches), {{"libprof.Format", "someone.Format"}});
  jfr::Encoder rate;
  rate.PutBigEndian(kSecond / 2, 8);
  return bytes.replace(56, 8, rate.bytes());
}

Batch Carrying(Batch batch, const std::string& chunk, std::vector<std::string> left_out = {}) {
  const auto bytes = std::make_shared<std::string>(chunk);
  batch.jvm_chunks = std::make_shared<JvmChunks>(JvmChunks{
      {{*bytes, bytes, false, std::make_shared<std::vector<std::string>>(std::move(left_out))}}});
  return batch;
}

TEST_CASE("Each chunk of a JFR file stands alone, and together they hold everything") {
  for (uint32_t seed = 0; seed < 20; ++seed) {
    INFO("seed " << seed);
    const Batches written = RandomBatches(seed).Stream(12, 10);
    const std::string file = ChunkedFile(written, {.chunk_bytes = 1});
    const std::vector<std::string> chunks = ChunksOf(file);
    CHECK(std::ssize(chunks) == std::ranges::count_if(written, [](const Batch& batch) {
            return batch.restarts_ids && !batch.is_snapshot;
          }));
    Batches apart;
    for (const std::string& chunk : chunks) {
      for (Batch& batch : Whole(ReadBytes(chunk))) apart.push_back(std::move(batch));
    }
    for (const Batches& read : {apart, Whole(ReadBytes(file))}) {
      REQUIRE(SamplesOf(read) == SamplesOf(written));
      REQUIRE(PeriodsOf(read) == PeriodsOf(written));
    }
  }
}

TEST_CASE("A key keeps its meaning from chunk to chunk") {
  BatchMaker maker;
  Batches batches;
  for (const char* name : {"one", "two", "one"}) {
    maker.RestartIds();
    maker.Add({Native(name)}, 1, {.tid = 100, .os_name = name});
    batches.push_back(maker.Take());
  }
  std::vector<uint64_t> threads;
  std::set<uint64_t> stacks;
  for (const std::string& chunk : ChunksOf(ChunkedFile(batches, {.chunk_bytes = 1}))) {
    VisitRecords(chunk, "jdk.ExecutionSample", [&](const jfr_in::Record& sample) {
      threads.push_back(sample.Number("sampledThread"));
      stacks.insert(sample.Number("stackTrace"));
    });
  }
  CHECK((threads.at(0) == 100 && threads.at(1) != 100 && threads.at(2) == 100));
  CHECK(stacks.size() == 3);
}

TEST_CASE("A JVM's chunk keeps its events and their times, on the file's clock") {
  for (uint32_t seed = 0; seed < 20; ++seed) {
    INFO("seed " << seed);
    const std::string original = AsIfTheJvms(RandomBatches(seed).Stream(1, 40));
    const Batch own = BatchMaker().Fresh("own");
    const std::string file = ChunkedFile({Carrying(own, original)}, {});
    const std::vector<std::string> chunks = ChunksOf(file);
    REQUIRE(chunks.size() == 2);
    CHECK(SamplesOf(Whole(ReadBytes(chunks[1]))) == SamplesOf(Whole(ReadBytes(original))));

    jfr_in::Input input(file);
    const jfr_in::ChunkHeader first = *jfr_in::ChunkHeader::Read(input, 0);
    const jfr_in::ChunkHeader second = *jfr_in::ChunkHeader::Read(input, first.end);
    CHECK(second.nanos_per_tick == 1);
    CHECK(first.TimeOf(second.start_ticks) == second.start_ns);

    // It is no second recording.
    CHECK(SamplesOf(Whole(ReadBytes(file))) == SamplesOf({own}));
    CHECK(PeriodsOf(Whole(ReadBytes(file))) == PeriodsOf({own}));
    CHECK(JfrTimeRange(input) == std::pair(own.start_ns, own.end_ns));
  }
}

TEST_CASE("A JVM's chunk loses what is left out, and survives being read and written") {
  BatchMaker jvm;
  jvm.Add({Native("secret")});
  jvm.Add({.weight = 9, .size = 9, .kind = EventKind::kAlloc}, {Native("kept")});
  const std::string original = AsIfTheJvms({jvm.Take()});
  BatchMaker maker;
  const Batches written = {Carrying(maker.Fresh("a"), original, {"jdk.ExecutionSample"}),
                           Carrying(maker.Fresh("b"), original.substr(0, 500)), maker.Fresh("c"),
                           maker.Snapshot(EventKind::kLive, "live")};
  const std::string file = ChunkedFile(written, {});
  const std::vector<std::string> chunks = ChunksOf(file);
  REQUIRE(chunks.size() == 4);  // The one that was cut short is gone.
  const Batches alone = Whole(ReadBytes(chunks[1]));
  CHECK(Folded(alone).empty());
  CHECK(Folded(alone, {.event = EventKind::kAlloc}) == "kept 1\n");

  const std::string again = ChunkedFile(Whole(ReadBytes(file, JvmEvents::kKept)), {});
  CHECK(SamplesOf(Whole(ReadBytes(again))) == SamplesOf(written));
  CHECK(SamplesOf(Whole(ReadBytes(ChunksOf(again).at(1)))) == SamplesOf(alone));

  const Reading cut = ReadBytes(file.substr(0, chunks[0].size() + 200), JvmEvents::kKept);
  CHECK(Folded(cut.batches) == "a 1\n");
  CHECK_THAT(cut.warnings, HasText("truncated"));
}

TEST_CASE("Beside the JVM's chunks, the first of ours declares their events, and none twice") {
  BatchMaker jvm;
  const std::string theirs =
      absl::StrReplaceAll(AsIfTheJvms({jvm.Fresh("f")}), {{"libprof.Span", "someone.Span"}});
  BatchMaker maker;
  Batches written = {Carrying(maker.Fresh("a"), theirs, {"jdk.MethodTrace"}), maker.Fresh("b")};
  maker.SetEngines({TestEngine(EventKind::kTrace)});
  maker.Add({.weight = 8, .size = 8, .kind = EventKind::kTrace}, {Native("traced")});
  written.push_back(maker.Take());
  const std::string file = ChunkedFile(written, {.sync = "default"});
  CHECK(SamplesOf(Whole(ReadBytes(file))) == SamplesOf(written));

  std::vector<std::string> declared;
  for (const std::string& bytes : ChunksOf(file)) {
    jfr_in::Input input(bytes);
    jfr_in::Chunk chunk(input, *jfr_in::ChunkHeader::Read(input, 0));
    REQUIRE(chunk.Load().ok());
    std::string& ids = declared.emplace_back();
    for (const char* name : {"someone.Span", "jdk.ThreadPark", "jdk.MethodTrace", "long"}) {
      const uint64_t id = chunk.schema().Named(name).id;
      ids += id == 0 ? "none " : id < 256 ? "ours " : "theirs ";
    }
  }
  CHECK(declared == std::vector<std::string>{"theirs theirs none ours ",
                                             "theirs theirs none theirs ", "none none ours ours "});
}

TEST_CASE("A journal of several chunks is whole after each batch, a dump and a copy") {
  const TempFolder folder;
  CapturedLog log;
  WindowWriter writer(
      {.file = folder / "out.jfr", .format = "jfr", .jfr = {.chunk_ns = 3 * kSecond}}, {},
      size_t{1} << 20, log);
  BatchMaker maker;
  const std::string jvms = AsIfTheJvms({BatchMaker().Fresh("theirs")});
  Batches written;
  bool was_asked = false;
  for (int second = 0; second < 12; ++second) {
    // As for the collector, what the writer wants comes a batch late.
    if (std::exchange(was_asked, writer.counts().wants_new_ids)) maker.RestartIds();
    maker.Add({Native("work")});
    written.push_back(second == 6 || second == 11 ? Carrying(maker.Take(), jvms) : maker.Take());
    writer.Add(written.back());
    REQUIRE(SamplesOf(Whole(ReadPath(folder / ".out.jfr.part"))) == SamplesOf(written));
    if (second != 4 && second != 6) continue;
    writer.Add(maker.Snapshot(EventKind::kLive, "early"));
    REQUIRE(writer.Publish().ok());
    CHECK(Folded(Whole(ReadPath(folder / "out.jfr")), {.event = EventKind::kLive}) == "early 1\n");
  }
  writer.Add(written.emplace_back(maker.Snapshot(EventKind::kLive, "late")));
  const WindowCopy copy = *writer.Copy();
  REQUIRE(writer.Dump({.file = folder / "dump.jfr", .format = "jfr"}).ok());
  REQUIRE(writer.Rotate().ok());

  const std::string file = ReadFile(folder / "out.jfr");
  CHECK(SamplesOf(Whole(ReadBytes(file))) == SamplesOf(written));
  std::vector<int64_t> seconds;
  for (const std::string& chunk : ChunksOf(file)) {
    jfr_in::Input input(chunk);
    const auto [start_ns, end_ns] = *JfrTimeRange(input);
    seconds.push_back(chunk.find("someone") != chunk.npos ? -1 : (end_ns - start_ns) / kSecond);
  }
  CHECK(seconds == std::vector<int64_t>{3, 3, 1, -1, 3, 2, -1});
  CHECK(ReadFile(folder / "dump.jfr") == file);

  std::string copied = *writer.ReadFile(copy.file, 0, copy.file_end);
  jfr::MendHeaders(copy.later_headers, 0, copied);
  copied += copy.last_bytes;
  copy.jvm_chunks.at(0).WriteTo([&](absl::string_view piece) { absl::StrAppend(&copied, piece); });
  CHECK(copied == file);
}

TEST_CASE("Under clock=monotonic, ticks are the monotonic clock's") {
  Batch batch = BatchMaker().Fresh("f");
  batch.monotonic_zero_ns = kTestStart - 1234 * kSecond;
  const std::string file = ChunkedFile({batch}, {.clock = JfrClock::kMonotonic});
  std::vector<int64_t> ticks;
  VisitRecords(file, "jdk.ExecutionSample", [&](const jfr_in::Record& sample) {
    ticks.push_back(static_cast<int64_t>(sample.Number("startTime")));
  });
  CHECK(ticks == std::vector{1234 * kSecond + 5 * kMillisecond});
  CHECK(SamplesOf(Whole(ReadBytes(file))) == SamplesOf({batch}));
}

TEST_CASE("Under nobatch, each wall sample is an execution sample, and the profile is the same") {
  BatchMaker maker;
  maker.SetEngines({TestEngine(EventKind::kCpu), TestEngine(EventKind::kWall)});
  maker.Add({.weight = 31, .count = 3, .kind = EventKind::kWall, .state = ThreadState::kBlocked},
            {Native("waits")});
  maker.Add({Native("runs")});
  maker.Add({.weight = kTestInterval, .kind = EventKind::kWall}, {Native("runs")});
  const Batch batch = maker.Take();
  const std::string file = ChunkedFile({batch}, {.no_batch = true});
  std::vector<std::string> events;
  VisitRecords(file, "profiler.WallClockSample", [](const jfr_in::Record&) { FAIL(); });
  VisitRecords(file, "jdk.ExecutionSample", [&](const jfr_in::Record& sample) {
    events.push_back(absl::StrCat(sample.Number("startTime") / kMillisecond, sample.Text("state")));
  });
  CHECK(events == std::vector<std::string>{"185STATE_SLEEPING", "195STATE_SLEEPING",
                                           "205STATE_SLEEPING", "205STATE_DEFAULT",
                                           "205STATE_RUNNABLE"});

  for (uint32_t seed = 0; seed < 20; ++seed) {
    const Batches written = RandomBatches(seed).Stream(3, 40);
    const Batches read = Whole(ReadBytes(ChunkedFile(written, {.no_batch = true})));
    for (const EventKind kind : {EventKind::kCpu, EventKind::kWall, EventKind::kCounter}) {
      for (const TextStyle& style : {TextStyle{kind}, TextStyle{kind, true, true}})
        REQUIRE(Folded(read, style) == Folded(written, style));
    }
    REQUIRE(PeriodsOf(read) == PeriodsOf(written));
  }
}

TEST_CASE("A traced call names its method, which the JDK leaves out of the stack") {
  BatchMaker maker;
  maker.Add({.weight = 8, .size = 8, .kind = EventKind::kTrace},
            {Java("A", "caller"), Java("A", "traced")});
  const Batches batches = {maker.Take()};
  CHECK(Folded(Whole(ReadBytes(ToJfr(batches))), {EventKind::kTrace}) == "A.caller;A.traced 1\n");
  CHECK(Folded(Whole(ReadBytes(AsIfTheJvms(batches))), {EventKind::kTrace}) ==
        "A.caller;A.traced;A.traced 1\n");
}

}  // namespace
}  // namespace prof::jfr_facts
