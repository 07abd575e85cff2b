#include "base/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <vector>

namespace prof {
namespace {

constexpr char32_t kReplacementCharacter = 0xFFFD;

struct Character {
  char32_t code = kReplacementCharacter;
  size_t bytes = 1;
};

bool IsContinuation(char byte) { return (static_cast<uint8_t>(byte) & 0xC0) == 0x80; }
bool IsHighSurrogate(char32_t code) { return code >= 0xD800 && code <= 0xDBFF; }
bool IsLowSurrogate(char32_t code) { return code >= 0xDC00 && code <= 0xDFFF; }

// The sequence at the start of `text`, surrogates included.
Character DecodeSequence(absl::string_view text) {
  if (text.empty()) return {};
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return {lead, 1};
  if (lead < 0xC0 || lead > 0xF4) return {};
  const size_t bytes = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  if (text.size() < bytes) return {};
  char32_t code = lead & (0x7FU >> bytes);
  for (size_t i = 1; i < bytes; ++i) {
    if (!IsContinuation(text[i])) return {};
    code = code << 6 | (static_cast<uint8_t>(text[i]) & 0x3FU);
  }
  constexpr char32_t kSmallestOfLength[] = {0, 0, 0x80, 0x800, 0x10000};
  if (code < kSmallestOfLength[bytes] || code > 0x10FFFF) return {};
  return {code, bytes};
}

Character DecodeCharacter(absl::string_view text) {
  const Character first = DecodeSequence(text);
  if (!IsHighSurrogate(first.code) && !IsLowSurrogate(first.code)) return first;
  const Character second = DecodeSequence(text.substr(first.bytes));
  if (IsHighSurrogate(first.code) && IsLowSurrogate(second.code)) {
    return {0x10000 + ((first.code - 0xD800) << 10) + (second.code - 0xDC00),
            first.bytes + second.bytes};
  }
  return {kReplacementCharacter, first.bytes};
}

void AppendUtf8(char32_t code, std::string& out) {
  const int tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr uint8_t kLeadBits[] = {0, 0xC0, 0xE0, 0xF0};
  out.push_back(static_cast<char>(kLeadBits[tail] | code >> (6 * tail)));
  for (int i = tail - 1; i >= 0; --i) {
    out.push_back(static_cast<char>(0x80 | (code >> (6 * i) & 0x3F)));
  }
}

void AppendPrintable(char32_t code, std::string& out) {
  const auto number = static_cast<uint32_t>(code);
  if (code < 0x20 || (code >= 0x7F && code < 0xA0)) {
    absl::StrAppend(&out, "\\x", absl::Hex(number, absl::kZeroPad2));
  } else if ((code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069)) {
    absl::StrAppend(&out, "\\u", absl::Hex(number, absl::kZeroPad4));
  } else {
    AppendUtf8(code, out);
  }
}

std::string Recode(absl::string_view text, void (*append)(char32_t, std::string&)) {
  // Nearly every name is plain ASCII.
  if (std::all_of(text.begin(), text.end(), [](char c) { return c >= ' ' && c <= '~'; })) {
    return std::string(text);
  }
  std::string out;
  out.reserve(text.size());
  while (!text.empty()) {
    const Character character = DecodeCharacter(text);
    append(character.code, out);
    text.remove_prefix(character.bytes);
  }
  return out;
}

// Insertions, deletions, replacements and swaps of neighbours count one each.
size_t EditDistance(absl::string_view a, absl::string_view b) {
  std::vector<size_t> two_above(b.size() + 1);
  std::vector<size_t> above(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replacement = a[i - 1] == b[j - 1] ? 0 : 1;
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + replacement});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string ToValidUtf8(absl::string_view text) { return Recode(text, AppendUtf8); }

std::string ToValidUtf8(absl::string_view text, size_t most_bytes) {
  std::string valid = ToValidUtf8(text);
  if (valid.size() <= most_bytes) return valid;
  while ((valid[most_bytes] & 0xc0) == 0x80) --most_bytes;
  valid.resize(most_bytes);
  return valid;
}

std::string ToPrintable(absl::string_view text) { return Recode(text, AppendPrintable); }

std::string Excerpt(absl::string_view text) {
  constexpr size_t kMaxBytes = 80;
  if (text.size() <= kMaxBytes) return ToPrintable(text);
  size_t end = kMaxBytes;
  while (end > kMaxBytes - 3 && IsContinuation(text[end])) --end;
  return ToPrintable(text.substr(0, end)) + "...";
}

absl::string_view NearestWord(absl::string_view word,
                              std::span<const absl::string_view> candidates) {
  const std::string lower = absl::AsciiStrToLower(word);
  absl::string_view nearest;
  size_t nearest_distance = SIZE_MAX;
  for (const absl::string_view candidate : candidates) {
    // One slip in three letters; more than that is another word.
    const size_t allowed = std::max(word.size(), candidate.size()) / 3;
    const size_t distance = EditDistance(lower, absl::AsciiStrToLower(candidate));
    if (distance <= allowed && distance < nearest_distance) {
      nearest = candidate;
      nearest_distance = distance;
    }
  }
  return nearest;
}

// Only the latest star need be tried again: whatever an earlier one could take, it can take too.
bool MatchesStars(absl::string_view pattern, absl::string_view name) {
  size_t after_star = absl::string_view::npos;
  size_t star_end = 0;
  size_t at = 0;
  for (size_t in_name = 0; in_name < name.size();) {
    if (at < pattern.size() && pattern[at] == '*') {
      after_star = ++at;
      star_end = in_name;
    } else if (at < pattern.size() && pattern[at] == name[in_name]) {
      ++at;
      ++in_name;
    } else if (after_star != absl::string_view::npos) {
      at = after_star;
      in_name = ++star_end;
    } else {
      return false;
    }
  }
  return pattern.find_first_not_of('*', at) == absl::string_view::npos;
}

}  // namespace prof
