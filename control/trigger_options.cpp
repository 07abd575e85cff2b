#include "control/trigger_options.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <cmath>

#include "base/text.h"
#include "base/units.h"
#include "control/option_values.h"

namespace prof {
namespace {

// The help states these.
constexpr int64_t kUsualLookback = 30 * kSecond;
constexpr int64_t kLongestLookback = 3600 * kSecond;
constexpr int64_t kUsualNeighbourPeriod = 30 * kSecond;
constexpr int64_t kLongestIncidentFile = 60 * kSecond;

// Each sets the trigger's limit, and returns that in normal form.
Applied ReadLoadLimit(absl::string_view text, Trigger& trigger) {
  double percent = 0;
  if (!absl::ConsumeSuffix(&text, "%") || !absl::SimpleAtod(text, &percent) ||
      !(percent >= 0.1 && percent <= 99.9)) {
    return Failure(
        "must be a share of all the CPU time that the process may use, from 0.1% to 99.9%");
  }
  trigger.above = std::llround(percent * 10);
  return absl::StrCat(static_cast<double>(trigger.above) / 10, "%");
}

Applied ReadSizeLimit(absl::string_view text, Trigger& trigger) {
  const StatusOr<uint64_t> bytes = ParseSize(text);
  if (!bytes.ok()) return bytes.status();
  if (*bytes < 1 << 20) return Failure("must be at least 1m; write a unit, as in 2g");
  trigger.above = static_cast<int64_t>(*bytes);
  return FormatSize(*bytes);
}

Applied ReadPauseLimit(absl::string_view text, Trigger& trigger) {
  const StatusOr<int64_t> nanos = ParseInterval(text, 10 * kMicrosecond);
  if (!nanos.ok()) return nanos.status();
  trigger.above = *nanos;
  return FormatDuration(*nanos);
}

struct TriggerMeasure {
  absl::string_view name;
  Trigger::Measure measure;
  Applied (*read_limit)(absl::string_view text, Trigger& trigger);
};
constexpr TriggerMeasure kTriggerMeasures[] = {{"cpu", Trigger::kCpu, ReadLoadLimit},
                                               {"rss", Trigger::kResident, ReadSizeLimit},
                                               {"heap", Trigger::kHeap, ReadSizeLimit},
                                               {"gc", Trigger::kGcPause, ReadPauseLimit}};

// A bare number is seconds.
StatusOr<int64_t> ParseSeconds(absl::string_view text) {
  const StatusOr<Deadline> time = ParseDeadline(text, kSecond);
  if (!time.ok()) return time.status();
  if (time->is_time_of_day) return Failure("must be a duration, such as 30s");
  return time->nanos;
}

}  // namespace

Applied AddTrigger(absl::string_view value, Draft& draft) {
  const size_t sign = value.find('>');
  const std::string name = absl::AsciiStrToLower(absl::StripAsciiWhitespace(value.substr(0, sign)));
  const TriggerMeasure* const measure = FindRow(kTriggerMeasures, name);
  if (sign == value.npos) {
    return Failure(absl::StrCat("write it as cpu>80%, rss>2g, heap>1g or gc>200ms",
                                measure != nullptr ? ", in quotes for a shell" : ""));
  }
  if (measure == nullptr) {
    return Failure(absl::StrCat("unknown measure \"", Excerpt(name), "\"; ",
                                SuggestWord(name, NamesOf(kTriggerMeasures))));
  }
  Trigger trigger{.measure = measure->measure};
  const Applied limit =
      measure->read_limit(absl::StripAsciiWhitespace(value.substr(sign + 1)), trigger);
  if (!limit.ok()) return limit.status();
  trigger.text = absl::StrCat(name, ">", *limit);
  return draft.config.triggers.emplace_back(trigger).text;
}

Applied SetLookback(absl::string_view value, Draft& draft) {
  const StatusOr<int64_t> nanos = ParseSeconds(value);
  if (!nanos.ok()) return nanos.status();
  if (*nanos > kLongestLookback)
    return Failure(absl::StrCat("must be at most ", FormatDuration(kLongestLookback)));
  draft.config.lookback_ns = *nanos;
  return FormatDuration(*nanos);
}

Applied SetNeighbourPeriod(absl::string_view value, Draft& draft) {
  const StatusOr<int64_t> nanos = value.empty() ? kUsualNeighbourPeriod : ParseSeconds(value);
  if (!nanos.ok()) return nanos.status();
  draft.config.neighbours_ns = *nanos;
  return value.empty() ? "" : FormatDuration(*nanos);
}

Status SettleTriggers(Draft& draft) {
  Config& config = draft.config;
  if (config.action != Action::kStart && config.action != Action::kResume) return OkStatus();
  if (!config.triggers.empty()) {
    config.lookback_ns = config.lookback_ns.value_or(kUsualLookback);
    if (!config.loop) config.loop = Deadline{.nanos = kLongestIncidentFile};
  }
  if (config.lookback_ns && config.jfr.sync) {
    return Failure(
        "jfrsync cannot be held back for trigger or lookback; leave one out, and give the JVM's "
        "recorder a maxage of its own");
  }
  return OkStatus();
}

}  // namespace prof
