// What `prof serve` answers, without the HTTP around it.

#include <absl/strings/str_cat.h>
#include <absl/time/time.h>
#include <fcntl.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "cli/parse_arguments.h"
#include "cli/serve/addresses.h"
#include "cli/serve/routes.h"
#include "output/gzip.h"
#include "output/jfr/jfr_writer.h"
#include "tests/output/batch_maker.h"
#include "tests/output/traced_service.h"
#include "tests/support/captured_log.h"
#include "tests/support/captured_terminal.h"
#include "tests/support/catch.h"
#include "tests/support/temp_folder.h"

namespace prof {
namespace {

using Catch::Matchers::StartsWith;
using Amounts = std::map<std::string, std::pair<uint64_t, uint64_t>>;  // Samples and weight.
using Column = std::vector<uint64_t>;

constexpr int64_t kStartMs = kTestStart / kMillisecond;
constexpr int64_t kMinuteMs = 60'000;
constexpr const char* kEvents[] = {"cpu", "wall", "lock", "live"};

// One side of the report's data, read as docs/report-data.md says.
class Decoded {
 public:
  explicit Decoded(const HttpReply& reply) {
    REQUIRE(reply.status == 200);
    bytes_ = *Gunzip(*reply.body, 1 << 28);
    REQUIRE(Number() == 1);
    REQUIRE(Json()["sides"] == 1);
    side = Json();
    const Column functions = Numbers(Number());
    Numbers(2 * functions.size());
    const Column shared = Numbers(Number());
    std::vector<std::string> leaves;
    Column stack;
    for (const uint64_t added : Numbers(shared.size())) {
      stack.resize(shared[leaves.size()]);
      for (const uint64_t frame : Numbers(added)) stack.push_back(frame);
      leaves.push_back(stack.empty() ? "" : side["functions"][functions[stack.back()]][0]);
    }
    for (const auto& event : side["events"]) ReadEvent(event, leaves);
    REQUIRE(at_ == bytes_.size());
  }

  nlohmann::json side;
  std::map<std::string, Amounts> self;                       // By event and function.
  std::map<std::string, std::map<int64_t, uint64_t>> slots;  // Samples, by event and ms.

 private:
  void ReadEvent(const nlohmann::json& event, const std::vector<std::string>& leaves) {
    const Column steps = Numbers(Number());
    const size_t rows = steps.size();
    Numbers(4 * rows);
    const Column amounts = Numbers(2 * rows);
    for (size_t row = 0, stack = 0; row < rows; ++row) {
      auto& [samples, weight] = self[event["kind"]][leaves.at(stack += steps[row])];
      samples += amounts[row];
      weight += amounts[rows + row];
    }
    Numbers(2 * side["processes"].size());
    const int64_t slot_ms = event["slotMs"];
    if (slot_ms == 0) return;
    std::vector<int64_t> times;
    for (const uint64_t cells : Numbers(rows)) {
      int64_t slot = side["startMs"].get<int64_t>() / slot_ms;
      for (const uint64_t step : Numbers(cells)) {
        slot += static_cast<int64_t>(step);
        times.push_back(slot * slot_ms);
      }
    }
    for (const int64_t time : times) slots[event["kind"]][time] += Number();
    Numbers(times.size());
  }

  uint64_t Number() {
    uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
      const uint8_t byte = bytes_.at(at_++);
      value |= uint64_t{byte & 127U} << shift;
      if (byte < 128) return value;
    }
  }
  Column Numbers(size_t count) {
    Column column(count);
    for (uint64_t& value : column) value = Number();
    return column;
  }
  nlohmann::json Json() {
    const size_t size = Number();
    at_ += size;
    return nlohmann::json::parse(bytes_.substr(at_ - size, size));
  }

  std::string bytes_;
  size_t at_ = 0;
};

// Windows of a minute. Its waits and wall samples reach back into the window before.
class Service {
 public:
  explicit Service(uint32_t pid) : maker_(pid) {
    maker_.SetEngines({TestEngine(EventKind::kCpu), TestEngine(EventKind::kWall),
                       TestEngine(EventKind::kAlloc, /*live=*/true), TestEngine(EventKind::kLock)});
  }

  std::string NextWindow(int threads = 1) {
    const std::string phase = absl::StrCat("phase", ++windows_ % 7);
    maker_.RestartIds();
    for (uint32_t tid = 1; tid <= static_cast<uint32_t>(threads); ++tid) {
      maker_.Add({Native("main"), Native(phase)}, 2, {.tid = tid}).time_ns += 40 * kSecond;
    }
    maker_.Add({.weight = 50 * kTestInterval, .count = 50, .kind = EventKind::kWall},
               {Native("main"), Native("wait")});
    maker_.Add({.weight = 9 * kSecond, .size = 9 * kSecond, .kind = EventKind::kLock},
               {Native("main"), Class(phase)});
    const Batch batch = maker_.Take(60 * kSecond);
    JfrWriter writer(batch.start_ns);
    std::string body;
    const auto append = [&](absl::string_view bytes) { absl::StrAppend(&body, bytes); };
    writer.Add(batch, append);
    writer.Add(maker_.Snapshot(EventKind::kLive, phase, 1000 + windows_), append);
    const JfrWriter::Ending ending = writer.End();
    return ending.header + body + ending.last_bytes;
  }

 private:
  BatchMaker maker_;
  uint64_t windows_ = 0;
};

class Served {
 public:
  explicit Served(const TempFolder& profiles, size_t memory_limit = size_t{128} << 20)
      : path_(profiles.path()),
        folder_(Descriptor(open(path_.c_str(), O_RDONLY)), path_, log),
        archive_(folder_, {}, memory_limit),
        routes_(settings_, folder_, archive_) {}

  HttpReply Get(const std::string& route, int64_t from_ms = 0, int64_t to_ms = 0,
                bool is_abandoned = false) const {
    HttpRequest request{.method = "GET", .path = "/api/v1/" + route, .host = "localhost"};
    if (to_ms > 0) request.query = {{"from", absl::StrCat(from_ms)}, {"to", absl::StrCat(to_ms)}};
    return routes_.Answer(request, [&] { return is_abandoned; });
  }

  Decoded WholeTimeline() const {
    while (Get("timeline").headers.at(0).second != "true") {
    }
    return Decoded(Get("timeline"));
  }

  void AwaitFiles(int files) const {
    const int64_t deadline_ns = MonotonicNanos() + 60 * kSecond;
    while (nlohmann::json::parse(*Get("status").body)["files"] != files) {
      REQUIRE(MonotonicNanos() < deadline_ns);
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
  }

  void CheckAgainstTop(int64_t from_ms = 0, int64_t to_ms = 0) const {
    CAPTURE(from_ms - kStartMs, to_ms - kStartMs);
    Decoded served(Get("stacks", from_ms, to_ms));
    for (const char* event : kEvents) {
      CAPTURE(event);
      CHECK(served.self[event] == Top(event, from_ms, to_ms));
    }
  }

  Amounts Top(const char* event, int64_t from_ms = 0, int64_t to_ms = 0) const {
    const auto spell = [](int64_t ms) {
      return absl::FormatTime(absl::FromUnixMillis(ms), absl::UTCTimeZone());
    };
    std::vector<std::string> words = {"top", path_, "--json", "--limit", "0", "-e", event};
    if (to_ms > 0) words.insert(words.end(), {"--from", spell(from_ms), "--to", spell(to_ms)});
    const CommandResult top = RunCommand(words);
    Amounts amounts;
    if (top.code == static_cast<int>(ExitCode::kNoSamples)) return amounts;
    const nlohmann::json json = nlohmann::json::parse(top.out);
    for (const auto& row : json["events"][0]["rows"]) {
      const auto& self = row["self"];
      if (self["samples"] > 0) amounts[row["name"]] = {self["samples"], self["weight"]};
    }
    return amounts;
  }

  CapturedLog log;

 private:
  const std::string path_;
  const ServeSettings settings_;
  Folder folder_;
  Archive archive_;
  Routes routes_;
};

void WriteWindows(const TempFolder& folder, Service& service, const char* prefix, int first,
                  int end) {
  for (int i = first; i < end; ++i) {
    WriteFile(folder / absl::StrCat(prefix, i, ".jfr"), service.NextWindow());
  }
}

TEST_CASE("serve: the lengths of calls and the context survive being added up") {
  constexpr int kWindows = 130;
  const TempFolder folder;
  TracedService service;
  for (int i = 0; i < kWindows; ++i) {
    WriteFile(folder / absl::StrCat(i, ".jfr"),
              TracedService::JfrOf({service.NextSecond(60 * kSecond)}));
  }
  const Served served(folder);
  const Decoded stacks(served.Get("stacks"));
  uint64_t timed = 0;
  uint64_t longest_ns = 0;
  uint64_t in_buckets = 0;
  for (const Column row : stacks.side["events"][1]["lengths"]["rows"]) {
    timed += row.at(0);
    longest_ns = std::max(longest_ns, row.at(1));
    for (size_t at = 3; at < row.size(); at += 2) in_buckets += row[at];
  }
  CHECK(timed == uint64_t{kWindows} * 110);
  CHECK(in_buckets == timed);
  CHECK(longest_ns == 200 * kMillisecond);

  const nlohmann::json context = served.WholeTimeline().side["context"];
  CHECK(context["vitals"].size() == kWindows);
  CHECK(context["gcPauses"].size() == kWindows);
  CHECK(context["triggers"].dump() == R"([[0,419000,2000,1,2000000000,2000000000,"cpu>70%"]])");
}

TEST_CASE("serve: a range has what prof top selects, whatever is cached") {
  const TempFolder folder;
  Service one(1);
  Service other(2);
  WriteWindows(folder, one, "one-", 0, 130);
  std::filesystem::create_directory(folder / "below");
  WriteWindows(folder, other, "below/", 0, 12);
  const Served served(folder);
  CHECK(served.Get("stacks", kStartMs + 1, kStartMs + 2, /*is_abandoned=*/true).status == 503);
  served.CheckAgainstTop();
  // A block's first window starts at minute 2, and an hour's at minute 47.
  for (const auto& [from, to] : {std::pair(0, 130 * 60),
                                 {120 - 3, 47 * 60 - 2},
                                 {47 * 60, 107 * 60},
                                 {47 * 60 - 10, 107 * 60 + 1},
                                 {70, 75},
                                 {9000, 9001}}) {
    served.CheckAgainstTop(kStartMs + from * 1000LL, kStartMs + to * 1000LL);
  }
  CHECK(served.Get("stacks").body == served.Get("stacks").body);
  CHECK(served.log.text().empty());
}

TEST_CASE("serve: a timeline adds up to the samples, in slots that suit its length") {
  const TempFolder folder;
  Service service(1);
  const auto [windows, slot_ms] =
      GENERATE(std::pair(3, 20), std::pair(130, 1000), std::pair(400, 10000));
  WriteWindows(folder, service, "", 0, windows);
  const Served served(folder);
  Decoded timeline = served.WholeTimeline();
  CHECK(timeline.side["startMs"] == kStartMs);
  CHECK(timeline.side["endMs"] == kStartMs + windows * kMinuteMs);
  CHECK(timeline.side["events"][0]["slotMs"] == slot_ms);
  std::map<int64_t, uint64_t> expected;
  for (int i = 0; i < windows; ++i) expected[kStartMs + i * kMinuteMs + 40'000] = 2;
  CHECK(timeline.slots["cpu"] == expected);
  CHECK(timeline.self["wall"][""].first == uint64_t{50} * windows);
  CHECK(timeline.self["live"][""].second == 1000U + windows);

  Decoded closer(served.Get("timeline", kStartMs + 61'000, kStartMs + 62'000));
  CHECK(closer.side["events"][0]["slotMs"] == 20);
  CHECK(closer.slots["cpu"].size() == 1);
}

TEST_CASE("serve: too many threads for a timeline, or too little memory, lose no sample") {
  const TempFolder folder;
  Service service(1);
  WriteFile(folder / "wide.jfr", service.NextWindow(/*threads=*/3000));
  WriteWindows(folder, service, "", 1, 3);
  Decoded timeline = Served(folder).WholeTimeline();
  CHECK(timeline.side["threads"].size() < 3000);
  CHECK(timeline.slots["cpu"][kStartMs + 40'000] == 6000);

  Decoded stacks(Served(folder, /*memory_limit=*/1).Get("stacks"));
  CHECK(stacks.self["cpu"]["[overflow]"].first == 6004);
}

TEST_CASE("serve: windows come, grow, are renamed and go") {
  const TempFolder folder;
  const Served served(folder);
  CHECK(Decoded(served.Get("stacks")).self.empty());
  CHECK(served.WholeTimeline().side["events"].empty());
  Service service(1);
  WriteWindows(folder, service, "", 0, 12);
  WriteFile(folder / ".12.jfr.part", service.NextWindow());
  served.AwaitFiles(13);
  served.CheckAgainstTop();

  // The listing may be older than this rename.
  std::filesystem::rename(folder / ".12.jfr.part", folder / "12.jfr");
  served.CheckAgainstTop(kStartMs + 12 * kMinuteMs, kStartMs + 13 * kMinuteMs);
  const HttpReply early = served.Get("stacks", kStartMs + 5 * kMinuteMs, kStartMs + 6 * kMinuteMs);
  std::filesystem::remove(folder / "0.jfr");
  std::filesystem::remove(folder / "3.jfr");
  WriteWindows(folder, service, "", 13, 14);
  served.AwaitFiles(12);
  served.CheckAgainstTop();
  CHECK(served.WholeTimeline().side["startMs"] == kStartMs + kMinuteMs);
  CHECK(served.Get("stacks", kStartMs + 5 * kMinuteMs, kStartMs + 6 * kMinuteMs).body ==
        early.body);
  CHECK(served.log.text().empty());
}

TEST_CASE("serve: a pprof file stands at its middle, and one with no time is left out") {
  const TempFolder source;
  const TempFolder folder;
  Service service(1);
  WriteWindows(source, service, "", 0, 1);
  REQUIRE(RunCommand({"convert", source / "0.jfr", "-e", "cpu", "-f", folder / "a.pb.gz"}).code ==
          0);
  WriteFile(folder / "b.collapsed", "main;work 3\n");
  const Served served(folder);
  const auto [time_ms, samples] = *served.WholeTimeline().slots["cpu"].begin();
  CHECK(samples == 2);
  CHECK(Decoded(served.Get("stacks", time_ms, time_ms + kMinuteMs)).self["cpu"]["phase1"].first ==
        2);
  CHECK_THAT(served.log.text(), StartsWith(folder / "b.collapsed: it does not say when"));
}

TEST_CASE("serve: host names") {
  for (const char* host : {"localhost", "LocalHost:80", "127.0.0.1:9", "[::1]:7763", "prof.test"}) {
    CHECK(IsAllowedHost(host, "127.0.0.1", {"prof.test"}));
  }
  for (const char* host : {"", "other.test", "localhost.other.test:80", "127.0.0.1.other.test",
                           "localhost:80@other.test", "192.0.2.1", "prof.test.other.test"}) {
    CHECK_FALSE(IsAllowedHost(host, "127.0.0.1", {"prof.test"}));
  }
  CHECK(IsAllowedHost("192.0.2.1:7763", "0.0.0.0", {}));
  CHECK_FALSE(IsAllowedHost("other.test", "0.0.0.0", {}));
  CHECK(UrlOf("::1", 80) == "http://[::1]:80/");
}

TEST_CASE("serve: flags") {
  const auto complaint = [](std::vector<std::string> words) {
    CapturedLog log;
    const auto settings = ServeSettingsFrom(*ParseArguments(kServeCommand, std::move(words)), log);
    return log.text() + settings.status().message();
  };
  CHECK(complaint({"dir", "--bind", "::1", "--title", "Shop"}).empty());
  CHECK_THAT(complaint({"dir", "--bind", "0.0.0.0"}), StartsWith("anyone who can reach 0.0.0.0"));
  CHECK_THAT(complaint({"dir", "--bind", "web-1"}), StartsWith("--bind web-1: write an IP"));
  CHECK_THAT(complaint({"dir", "--port", "65536"}), StartsWith("--port 65536: "));
  CHECK_THAT(complaint({"dir", "--memlimit", "1m"}), StartsWith("--memlimit 1m: "));
  CHECK_THAT(complaint({"dir", "--allow-host", "a:80"}), StartsWith("--allow-host a:80: "));
  CHECK(complaint({}) == "name one folder of profiles");
}

}  // namespace
}  // namespace prof
