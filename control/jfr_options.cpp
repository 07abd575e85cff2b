#include "control/jfr_options.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include "base/units.h"
#include "control/option_values.h"

namespace prof {
namespace {

// Each chunk repeats the metadata, and the names and stacks that it uses.
constexpr uint64_t kLeastChunkBytes = uint64_t{256} << 10;
constexpr int64_t kShortestChunk = 2 * kSecond;

Status CheckEventList(absl::string_view list) {
  for (const absl::string_view item : absl::StrSplit(list.substr(1), '+')) {
    const size_t mark = item.find('#');
    const size_t equals = item.find('=');
    const bool is_whole =
        mark == item.npos ? equals == item.npos : equals > mark + 1 && equals < item.size() - 1;
    if (item.empty() || mark == 0 || !is_whole)
      return Failure("write events as +jdk.FileRead+jdk.SocketRead#threshold=1ms");
  }
  return OkStatus();
}

// Without a file, a dump may yet ask for it.
bool MayWriteJfr(const Config& config) {
  if (!config.format.empty()) return config.format == "jfr";
  return config.file.empty() || absl::EndsWithIgnoreCase(config.file, ".jfr");
}

}  // namespace

// async-profiler raises a value that is too low, so its users' options must not be refused.
Applied SetChunkSize(absl::string_view value, Draft& draft) {
  const StatusOr<uint64_t> bytes = ParseSize(value);
  if (!bytes.ok()) return bytes.status();
  const bool is_low = *bytes > 0 && *bytes < kLeastChunkBytes;
  if (is_low) {
    draft.warnings.push_back(
        absl::StrCat("chunksize is raised to its least value, ", FormatSize(kLeastChunkBytes)));
  }
  return FormatSize(draft.config.jfr.chunk_bytes = is_low ? kLeastChunkBytes : *bytes);
}

Applied SetChunkTime(absl::string_view value, Draft& draft) {
  const StatusOr<int64_t> nanos = ParseDuration(value, kSecond);
  if (!nanos.ok()) return nanos.status();
  const bool is_low = *nanos > 0 && *nanos < kShortestChunk;
  if (is_low) {
    draft.warnings.push_back(
        absl::StrCat("chunktime is raised to its least value, ", FormatDuration(kShortestChunk)));
  }
  return FormatDuration(draft.config.jfr.chunk_ns = is_low ? kShortestChunk : *nanos);
}

Applied SetJfrClock(absl::string_view value, Draft& draft) {
  constexpr absl::string_view kClocks[] = {"monotonic", "tsc"};
  std::string name = absl::AsciiStrToLower(value);
  if (name != kClocks[0] && name != kClocks[1]) return Failure(SuggestWord(name, kClocks));
  draft.config.jfr.clock = name == kClocks[0] ? JfrClock::kMonotonic : JfrClock::kOwn;
  if (name == kClocks[1]) {
    draft.warnings.emplace_back(
        "clock=tsc has no effect: a tick is always a nanosecond, and under jfrsync the JVM's "
        "events "
        "are put on that clock");
  }
  return name;
}

Applied SetNoBatch(absl::string_view value, Draft& draft) {
  const StatusOr<bool> on = ParseSwitch(value);
  if (!on.ok()) return on.status();
  draft.config.jfr.no_batch = *on;
  return *on ? "" : "false";
}

Applied SetJfrSync(absl::string_view value, Draft& draft) {
  if (absl::StartsWith(value, "+")) {
    if (Status status = CheckEventList(value); !status.ok()) return status;
  }
  draft.config.jfr.sync = value.empty() ? "default" : std::string(value);
  return std::string(value);
}

bool NamesJfcFile(absl::string_view settings) {
  return !absl::StartsWith(settings, "+") && settings.find_first_of("./") != settings.npos;
}

Status SettleJfr(Draft& draft) {
  Config& config = draft.config;
  // JMH repeats the options of its start with each dump.
  const bool starts = config.action == Action::kStart || config.action == Action::kResume;
  if (!starts || !config.jfr.sync || MayWriteJfr(config)) return OkStatus();
  config.jfr.sync.reset();
  draft.warnings.emplace_back(
      "jfrsync has no effect: only JFR holds the JVM's own events; write a .jfr file");
  return OkStatus();
}

}  // namespace prof
