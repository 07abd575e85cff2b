#include "output/file_pattern.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include <optional>

#include "base/clock.h"
#include "base/text.h"

namespace prof {
namespace {

constexpr size_t kMaxValueBytes = 100;

std::string AsPathPart(absl::string_view value) {
  std::string part(value.substr(0, kMaxValueBytes));
  for (char& c : part) {
    if (c == '/' || absl::ascii_iscntrl(c)) c = '_';
  }
  // Neither "." nor "..", whatever dots the pattern puts beside it.
  for (size_t i = 0; i < part.size() && part[i] == '.'; ++i) part[i] = '_';
  return part.empty() ? "_" : ToValidUtf8(part);
}

std::string SpellTime(const Occasion& occasion, absl::TimeZone zone) {
  std::string text = absl::FormatTime("%Y%m%d-%H%M%S", absl::FromUnixNanos(occasion.time_ns), zone);
  if (occasion.shows_milliseconds) {
    // An underscore sorts after the dot that ends the first name of that second.
    absl::StrAppend(&text, "_",
                    absl::Dec(occasion.time_ns % kSecond / kMillisecond, absl::kZeroPad3));
  }
  return text;
}

// Takes "{text}" from the front of `rest`.
std::optional<absl::string_view> ConsumeBraces(absl::string_view& rest) {
  const size_t end = rest.find('}');
  if (end == rest.npos) return std::nullopt;
  const absl::string_view text = rest.substr(1, end - 1);
  rest.remove_prefix(end + 1);
  return text;
}

StatusOr<std::string> ExpandVariable(absl::string_view& rest, const Surroundings& surroundings) {
  const std::optional<absl::string_view> name = ConsumeBraces(rest);
  if (!name) return Failure("%{ has no closing }");
  const auto variable = surroundings.environment.find(std::string(*name));
  if (variable == surroundings.environment.end()) {
    return Failure(absl::StrCat("the environment variable '", ToPrintable(*name), "' is not set"));
  }
  return AsPathPart(variable->second);
}

StatusOr<std::string> ExpandSequence(absl::string_view& rest, uint64_t sequence) {
  if (!absl::StartsWith(rest, "{")) return absl::StrCat(sequence);
  const std::optional<absl::string_view> text = ConsumeBraces(rest);
  uint64_t modulus = 0;
  if (!text || !absl::SimpleAtoi(*text, &modulus) || modulus == 0) {
    return Failure("%n{MAX} needs a whole number above 0, as in %n{10}");
  }
  return absl::StrCat(sequence % modulus);
}

// Takes what follows a % from the front of `rest`.
StatusOr<std::string> ExpandField(absl::string_view& rest, const Surroundings& surroundings,
                                  const Occasion& occasion) {
  if (absl::ConsumePrefix(&rest, "%")) return "%";
  if (absl::ConsumePrefix(&rest, "p")) return absl::StrCat(surroundings.pid);
  if (absl::ConsumePrefix(&rest, "t")) return SpellTime(occasion, surroundings.time_zone);
  if (absl::ConsumePrefix(&rest, "n")) return ExpandSequence(rest, occasion.sequence);
  if (absl::ConsumePrefix(&rest, "e")) return AsPathPart(surroundings.program);
  if (absl::ConsumePrefix(&rest, "h")) return AsPathPart(surroundings.host);
  if (absl::StartsWith(rest, "{")) return ExpandVariable(rest, surroundings);
  return Failure(
      absl::StrCat("'%", ToPrintable(rest.substr(0, 1)),
                   "' stands for nothing; use %p, %t, %n, %n{MAX}, %e, %h, %{ENV} or %%"));
}

}  // namespace

StatusOr<FileName> ExpandPattern(absl::string_view pattern, const Surroundings& surroundings,
                                 const Occasion& occasion) {
  FileName name;
  for (size_t at = 0; (at = pattern.find('%')) != pattern.npos;) {
    absl::StrAppend(&name.path, pattern.substr(0, at));
    pattern.remove_prefix(at + 1);
    name.has_time |= absl::StartsWith(pattern, "t");
    name.has_sequence |= absl::StartsWith(pattern, "n");
    const StatusOr<std::string> value = ExpandField(pattern, surroundings, occasion);
    if (!value.ok()) return value.status();
    name.path += *value;
  }
  absl::StrAppend(&name.path, pattern);
  return name;
}

std::string EscapePattern(absl::string_view text) {
  return absl::StrReplaceAll(text, {{"%", "%%"}});
}

StatusOr<FileName> FileSeries::Next(absl::string_view pattern, const Surroundings& surroundings,
                                    int64_t time_ns) {
  const int64_t second = time_ns / kSecond;
  const Occasion occasion{time_ns, second == previous_second_, sequence_++};
  previous_second_ = second;
  return ExpandPattern(pattern, surroundings, occasion);
}

}  // namespace prof
