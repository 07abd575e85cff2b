#include "cli/input/times.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <optional>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"

namespace prof {
namespace {

// Both ends leave room to add or subtract days without an overflow.
constexpr int64_t kEarliestSecond = 0;
constexpr int64_t kLatestSecond = 7'258'118'400;  // The year 2200.
constexpr int64_t kHalfDay = kSecond * 12 * 3600;

Status UnknownForm() {
  return Failure("write 14:05, 14:05:30, 2026-03-01T14:05, -10m, or seconds since the epoch");
}
Status NoTimes() { return Failure("the inputs do not say when they were recorded"); }

StatusOr<int64_t> ToNanos(absl::Time time) {
  if (time < absl::FromUnixSeconds(kEarliestSecond) ||
      time > absl::FromUnixSeconds(kLatestSecond)) {
    return Failure("it is not between 1970 and 2200");
  }
  return absl::ToUnixNanos(time);
}

std::optional<absl::Time> ParseAs(absl::string_view format, absl::string_view text,
                                  absl::TimeZone zone) {
  absl::Time time;
  if (!absl::ParseTime(format, text, zone, &time, nullptr)) return std::nullopt;
  return time;
}

// The time since midnight.
std::optional<absl::Duration> ParseClock(absl::string_view text) {
  if (text.find(':') > 2) return std::nullopt;
  for (const char* format : {"%H:%M", "%H:%M:%E*S"}) {
    if (const auto time = ParseAs(format, text, absl::UTCTimeZone())) {
      return *time - absl::UnixEpoch();
    }
  }
  return std::nullopt;
}

// Of the moments within a day of `near_ns` at which the clock shows `clock`, the cheapest.
template <typename Cost>
int64_t BestOccurrence(absl::Duration clock, int64_t near_ns, absl::TimeZone zone, Cost cost) {
  const absl::CivilDay day = absl::ToCivilDay(absl::FromUnixNanos(near_ns), zone);
  absl::Duration fraction;
  const int64_t seconds = absl::IDivDuration(clock, absl::Seconds(1), &fraction);
  std::optional<int64_t> best;
  for (const int days : {1, 0, -1}) {
    // On the night when clocks go back, a time comes twice.
    const absl::TimeZone::TimeInfo info = zone.At(absl::CivilSecond(day + days) + seconds);
    const bool is_repeated = info.kind == absl::TimeZone::TimeInfo::REPEATED;
    for (const absl::Time time : {is_repeated ? info.post : info.pre, info.pre}) {
      const int64_t candidate = absl::ToUnixNanos(time + fraction);
      if (!best || cost(candidate) < cost(*best)) best = candidate;
    }
  }
  return *best;
}

// Seconds, milliseconds, microseconds or nanoseconds, as its size shows.
std::optional<absl::Time> ParseEpoch(absl::string_view text) {
  const bool is_marked = absl::ConsumePrefix(&text, "@");
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  if (digits < (is_marked ? 1 : 9)) return std::nullopt;
  const char* const unit = digits < 12 ? "s" : digits < 15 ? "ms" : digits < 18 ? "us" : "ns";
  absl::Duration since;
  if (text.find_first_not_of("0123456789.") != text.npos ||
      !absl::ParseDuration(absl::StrCat(text, unit), &since)) {
    return std::nullopt;
  }
  return absl::UnixEpoch() + since;
}

std::optional<absl::Time> ParseDate(absl::string_view text, absl::TimeZone zone) {
  for (const char* clock : {"%ET%H:%M:%E*S", "%ET%H:%M", " %H:%M:%E*S", " %H:%M"}) {
    for (const char* offset : {"", " %Ez"}) {
      if (auto time = ParseAs(absl::StrCat("%E4Y-%m-%d", clock, offset), text, zone)) return time;
    }
  }
  if (auto day = ParseAs("%E4Y-%m-%d", text, zone)) return day;
  return ParseAs("%E4Y%m%d-%H%M%S", text, zone);  // As %t in a file's name.
}

StatusOr<int64_t> ParseRelative(absl::string_view text, const TimeRange& covered) {
  if (absl::ascii_isdigit(text.back())) return Failure("add a unit, as in -10m or -30s");
  const StatusOr<int64_t> length = ParseDuration(text.substr(1), kSecond);
  if (!length.ok()) return length.status();
  if (covered.is_everything()) return NoTimes();
  return ToNanos(text.front() == '-'
                     ? absl::FromUnixNanos(covered.end_ns) - absl::Nanoseconds(*length)
                     : absl::FromUnixNanos(covered.start_ns) + absl::Nanoseconds(*length));
}

Status Refusal(absl::string_view flag, absl::string_view text, absl::string_view cause) {
  return Failure(absl::StrCat(flag, " ", Excerpt(text), ": ", cause));
}

}  // namespace

void TimeRange::Widen(const TimeRange& other) {
  if (other.is_everything()) return;
  *this = is_everything()
              ? other
              : TimeRange{std::min(start_ns, other.start_ns), std::max(end_ns, other.end_ns)};
}

StatusOr<int64_t> ParseMoment(absl::string_view text, const TimeRange& covered,
                              absl::TimeZone zone) {
  text = absl::StripAsciiWhitespace(text);
  if (text.empty()) return UnknownForm();
  if (text.front() == '-' || text.front() == '+') return ParseRelative(text, covered);
  if (const std::optional<absl::Duration> clock = ParseClock(text)) {
    if (covered.is_everything()) return NoTimes();
    return BestOccurrence(*clock, covered.end_ns, zone, [&](int64_t time_ns) {
      const absl::Time time = absl::FromUnixNanos(time_ns);
      return std::max({absl::FromUnixNanos(covered.start_ns) - time,
                       time - absl::FromUnixNanos(covered.end_ns), absl::ZeroDuration()});
    });
  }
  std::optional<absl::Time> time = ParseEpoch(text);
  if (!time) time = ParseDate(text, zone);
  if (!time) return UnknownForm();
  return ToNanos(*time);
}

StatusOr<TimeRange> ParseTimeRange(absl::string_view from, absl::string_view to,
                                   const TimeRange& covered, absl::TimeZone zone) {
  TimeRange range;
  if (!from.empty()) {
    const StatusOr<int64_t> start = ParseMoment(from, covered, zone);
    if (!start.ok()) return Refusal("--from", from, start.status().message());
    range.start_ns = *start;
  }
  if (to.empty()) return range;
  if (const std::optional<absl::Duration> clock = ParseClock(to); clock && !from.empty()) {
    const auto wait = [&](int64_t time_ns) {
      return time_ns > range.start_ns ? time_ns - range.start_ns : INT64_MAX;
    };
    range.end_ns = BestOccurrence(*clock, range.start_ns, zone, wait);
    // 23:50 to 00:10 crosses midnight, but 14:10 to 14:05 is a slip, unless there is such a day.
    const auto day_of = [&](int64_t time_ns) {
      return absl::ToCivilDay(absl::FromUnixNanos(time_ns), zone);
    };
    if (day_of(range.end_ns) != day_of(range.start_ns) && wait(range.end_ns) > kHalfDay &&
        range.end_ns > covered.end_ns) {
      range.end_ns = range.start_ns;
    }
  } else {
    const StatusOr<int64_t> end = ParseMoment(to, covered, zone);
    if (!end.ok()) return Refusal("--to", to, end.status().message());
    range.end_ns = *end;
  }
  if (range.end_ns > range.start_ns) return range;
  return Refusal("--to", to, absl::StrCat("it is not after --from ", Excerpt(from)));
}

std::string DescribeTimeRange(const TimeRange& range, absl::TimeZone zone) {
  const absl::Time start = absl::FromUnixNanos(range.start_ns);
  const absl::Time end = absl::FromUnixNanos(range.end_ns);
  const bool is_one_day = absl::ToCivilDay(start, zone) == absl::ToCivilDay(end, zone);
  return absl::StrCat(absl::FormatTime("%F %T", start, zone), " to ",
                      absl::FormatTime(is_one_day ? "%T %Z" : "%F %T %Z", end, zone));
}

}  // namespace prof
