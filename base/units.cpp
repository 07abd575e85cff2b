#include "base/units.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "base/clock.h"
#include "base/text.h"

namespace prof {
namespace {

struct Unit {
  absl::string_view symbol;
  uint64_t scale;
  absl::string_view other_spellings;
};

struct Quantity {
  std::span<const Unit> units;  // Largest first, down to a scale of 1.
  absl::string_view valid_form;
};

constexpr Unit kTimeUnits[] = {
    {"d", 86400 * kSecond, "day days"},
    {"h", 3600 * kSecond, "hr hrs hour hours"},
    {"m", 60 * kSecond, "min mins minute minutes"},
    {"s", kSecond, "sec secs second seconds"},
    {"ms", kMillisecond, "msec millis milliseconds"},
    {"us", kMicrosecond, "\u00b5s \u03bcs usec micros microseconds"},
    {"ns", 1, "nsec nanos nanoseconds"},
};
constexpr Quantity kTime = {kTimeUnits, "write a number and ns, us, ms, s, m, h or d, as in 10ms"};

constexpr Unit kSizeUnits[] = {
    {"t", uint64_t{1} << 40, "tb ti tib"},
    {"g", uint64_t{1} << 30, "gb gi gib"},
    {"m", uint64_t{1} << 20, "mb mi mib"},
    {"k", uint64_t{1} << 10, "kb ki kib"},
    {"", 1, "b byte bytes"},
};
constexpr Quantity kSize = {kSizeUnits, "write a number and k, m, g or t, as in 64m"};

// Wide enough for any number that is not already too large, times any scale.
using Wide = __uint128_t;
constexpr Wide kLargest = INT64_MAX;

Status Refuse(absl::string_view cause, const Quantity& quantity) {
  return Failure(absl::StrCat(cause, "; ", quantity.valid_form));
}

bool IsPartOfNumber(char c) { return absl::ascii_isdigit(c) || c == '.'; }

// Takes the leading run of number characters, or of others, off `text`.
absl::string_view TakeRun(absl::string_view& text, bool of_number) {
  size_t length = 0;
  while (length < text.size() && IsPartOfNumber(text[length]) == of_number) ++length;
  const absl::string_view run = text.substr(0, length);
  text.remove_prefix(length);
  return absl::StripAsciiWhitespace(run);
}

// In integers, since a double would not keep every nanosecond. Saturates above kLargest.
Wide Multiply(absl::string_view number, uint64_t scale) {
  const size_t point = std::min(number.find('.'), number.size());
  Wide whole = 0;
  for (const char digit : number.substr(0, point)) {
    whole = std::min(whole * 10 + (digit - '0'), kLargest + 1);
  }
  Wide fraction = 0;
  Wide denominator = 1;
  for (const char digit : absl::ClippedSubstr(number, point + 1, /*n=*/18)) {
    fraction = fraction * 10 + (digit - '0');
    denominator *= 10;
  }
  return whole * scale + (fraction * scale + denominator / 2) / denominator;
}

StatusOr<uint64_t> ScaleOf(absl::string_view name, absl::string_view number,
                           const Quantity& quantity) {
  std::vector<absl::string_view> spellings;
  for (const Unit& unit : quantity.units) {
    if (absl::EqualsIgnoreCase(name, unit.symbol)) return unit.scale;
    spellings.push_back(unit.symbol);
    for (const absl::string_view spelling : absl::StrSplit(unit.other_spellings, ' ')) {
      if (absl::EqualsIgnoreCase(name, spelling)) return unit.scale;
      spellings.push_back(spelling);
    }
  }
  const std::string cause = absl::StrCat("unknown unit \"", Excerpt(name), "\"");
  const absl::string_view nearest = NearestWord(name, spellings);
  if (nearest.empty()) return Refuse(cause, quantity);
  return Failure(absl::StrCat(cause, "; did you mean ", Excerpt(number), nearest, "?"));
}

std::string Format(uint64_t value, const Quantity& quantity) {
  const Unit* unit = quantity.units.data();
  while (value % unit->scale != 0) ++unit;
  return absl::StrCat(value / unit->scale, unit->symbol);
}

// The sum of terms in ever smaller units, as in 1h30m.
StatusOr<uint64_t> Parse(absl::string_view text, uint64_t bare_scale, const Quantity& quantity) {
  text = absl::StripPrefix(absl::StripAsciiWhitespace(text), "+");
  if (absl::StartsWith(text, "-")) return Refuse("cannot be negative", quantity);
  Wide sum = 0;
  uint64_t previous_scale = 0;
  do {
    const absl::string_view number = TakeRun(text, /*of_number=*/true);
    const absl::string_view unit = TakeRun(text, /*of_number=*/false);
    if (number.empty() || number == "." || number.find('.') != number.rfind('.')) {
      return Refuse("not a number", quantity);
    }
    const bool is_only_term = previous_scale == 0 && text.empty();
    if (unit.empty() && !is_only_term) return Refuse("a number lacks its unit", quantity);
    StatusOr<uint64_t> scale = unit.empty() ? bare_scale : ScaleOf(unit, number, quantity);
    if (!scale.ok()) return scale;
    if (previous_scale != 0 && *scale >= previous_scale) {
      return Refuse("larger units must come first", quantity);
    }
    previous_scale = *scale;
    sum += Multiply(number, *scale);
    if (sum > kLargest) {
      const Unit& largest = quantity.units.front();
      return Failure(
          absl::StrCat("too large; the limit is ", INT64_MAX / largest.scale, largest.symbol));
    }
  } while (!text.empty());
  return static_cast<uint64_t>(sum);
}

struct ReadableUnit {
  const char* symbol;
  double scale;
};

// `units` has the smallest first. Its amounts are whole numbers.
std::string Readable(double value, std::span<const ReadableUnit> units) {
  size_t at = 0;
  while (at + 1 < units.size() && std::abs(value) / units[at].scale >= 999.5) ++at;
  const double scaled = value / units[at].scale;
  const int decimals = at == 0 || std::abs(scaled) >= 99.95 ? 0 : std::abs(scaled) >= 9.995 ? 1 : 2;
  return absl::StrCat(WithDecimals(scaled, decimals), *units[at].symbol != '\0' ? " " : "",
                      units[at].symbol);
}

}  // namespace

StatusOr<int64_t> ParseDuration(absl::string_view text, int64_t bare_unit_ns) {
  const StatusOr<uint64_t> nanos = Parse(text, bare_unit_ns, kTime);
  if (!nanos.ok()) return nanos.status();
  return static_cast<int64_t>(*nanos);
}

StatusOr<uint64_t> ParseSize(absl::string_view text) { return Parse(text, 1, kSize); }

std::string FormatDuration(int64_t nanos) {
  if (nanos == 0) return "0s";
  if (nanos < 0) return absl::StrCat("-", Format(-static_cast<uint64_t>(nanos), kTime));
  return Format(nanos, kTime);
}

std::string FormatSize(uint64_t bytes) { return bytes == 0 ? "0" : Format(bytes, kSize); }

std::string WithDecimals(double value, int decimals) {
  double shifted = std::abs(value);
  for (int i = 0; i < decimals; ++i) shifted *= 10;
  const int64_t scaled = std::llround(std::min(shifted, 0x1p62));
  std::string digits = absl::StrCat(scaled);
  if (std::ssize(digits) <= decimals) digits.insert(0, decimals + 1 - digits.size(), '0');
  if (decimals > 0) digits.insert(digits.size() - decimals, 1, '.');
  return absl::StrCat(value < 0 && scaled != 0 ? "-" : "", digits);
}

std::string ReadableDuration(double nanos) {
  constexpr ReadableUnit kUnits[] = {{"ns", 1},  {"us", 1e3},   {"ms", 1e6},
                                     {"s", 1e9}, {"min", 60e9}, {"h", 3600e9}};
  return Readable(nanos, kUnits);
}

std::string ReadableCount(double count) {
  constexpr ReadableUnit kUnits[] = {{"", 1}, {"k", 1e3}, {"M", 1e6}, {"G", 1e9}, {"T", 1e12}};
  return Readable(count, kUnits);
}

std::string ReadableSize(double bytes) {
  constexpr ReadableUnit kUnits[] = {{"B", 1},       {"kB", 0x1p10}, {"MB", 0x1p20},
                                     {"GB", 0x1p30}, {"TB", 0x1p40}, {"PB", 0x1p50}};
  return Readable(bytes, kUnits);
}

}  // namespace prof
