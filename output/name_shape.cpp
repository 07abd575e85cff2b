#include "output/name_shape.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <algorithm>

#include "control/option_table.h"
#include "control/option_values.h"
#include "output/file_pattern.h"
#include "output/files.h"
#include "profile/event.h"

namespace prof {
namespace {

constexpr size_t kPidDigits = 7;
constexpr size_t kSequenceDigits = 20;

// In `form`, 0 stands for any digit.
bool ConsumeForm(absl::string_view& text, absl::string_view form) {
  const auto fits = [](char wanted, char c) {
    return wanted == '0' ? absl::ascii_isdigit(c) : c == wanted;
  };
  if (!std::ranges::equal(form, text.substr(0, form.size()), fits)) return false;
  text.remove_prefix(form.size());
  return true;
}

// Takes "-123" from the end.
bool DropNumber(absl::string_view& stem) {
  const size_t dash = stem.find_last_not_of("0123456789");
  if (dash == stem.npos || stem[dash] != '-') return false;
  const size_t digits = stem.size() - dash - 1;
  if (digits == 0 || digits > kPidDigits) return false;
  stem = stem.substr(0, dash);
  return true;
}

bool IsDottedEvent(absl::string_view text) {
  return absl::ConsumePrefix(&text, ".") &&
         (FindRow(EventSpecs(), text) != nullptr || FindRow(kKindSpecs, text) != nullptr);
}

// Of the field at the start of `pattern`.
size_t FieldLength(absl::string_view pattern) {
  const bool has_braces = absl::StartsWith(pattern, "%{") || absl::StartsWith(pattern, "%n{");
  return std::min(has_braces ? pattern.find('}') : 1, pattern.size() - 1) + 1;
}

}  // namespace

NameShape::NameShape(absl::string_view part, const Surroundings& surroundings) : pieces_(1) {
  while (!part.empty()) {
    const absl::string_view next =
        part.substr(0, part.front() == '%' ? FieldLength(part) : part.find('%'));
    part.remove_prefix(next.size());
    if (next == "%p" || next == "%t" || absl::StartsWith(next, "%n")) {
      pieces_.back().then = next == "%p"   ? Field::kPid
                            : next == "%t" ? Field::kTime
                                           : Field::kSequence;
      pieces_.emplace_back();
    } else {
      pieces_.back().text += ExpandPattern(next, surroundings, {}).value_or({}).path;
    }
  }
}

std::optional<std::string> NameShape::fixed_name() const {
  return pieces_.size() == 1 ? std::optional(pieces_.front().text) : std::nullopt;
}

bool NameShape::FitsFrom(size_t piece, absl::string_view name) const {
  const Field field = pieces_[piece].then;
  if (!absl::ConsumePrefix(&name, pieces_[piece].text)) return false;
  if (field == Field::kNone) return name.empty();
  if (field == Field::kTime) {
    return ConsumeForm(name, "00000000-000000") &&
           (FitsFrom(piece + 1, name) || (ConsumeForm(name, "_000") && FitsFrom(piece + 1, name)));
  }
  // Digits may follow the number too. After another number they are shared out in one way only,
  // or a row of fields would take exponential time.
  const bool is_followed_by_number = pieces_[piece + 1].text.empty() &&
                                     pieces_[piece + 1].then != Field::kNone &&
                                     pieces_[piece + 1].then != Field::kTime;
  if (is_followed_by_number) return ConsumeForm(name, "0") && FitsFrom(piece + 1, name);
  const bool is_in_row = piece > 0 && pieces_[piece].text.empty();
  for (size_t left = field == Field::kPid && !is_in_row ? kPidDigits : kSequenceDigits;
       left > 0 && ConsumeForm(name, "0"); --left) {
    if (FitsFrom(piece + 1, name)) return true;
  }
  return false;
}

std::optional<std::string> NameShape::WindowOf(absl::string_view name, bool by_event) const {
  const absl::string_view suffix = name.substr(SuffixAt(name));
  const absl::string_view whole_stem = name.substr(0, name.size() - suffix.size());
  absl::string_view stem = whole_stem;
  // A clash adds -PID or -PID-2.
  for (int numbers = 0; numbers == 0 || (numbers <= 2 && DropNumber(stem)); ++numbers) {
    if (Fits(absl::StrCat(stem, suffix))) return std::string(name);
    if (!by_event) continue;
    // Where the pattern has no suffix, the event takes its place.
    if (IsDottedEvent(suffix) && Fits(stem)) return std::string(whole_stem);
    const size_t dot = stem.rfind('.');
    if (dot != stem.npos && IsDottedEvent(stem.substr(dot)) &&
        Fits(absl::StrCat(stem.substr(0, dot), suffix))) {
      return absl::StrCat(stem.substr(0, dot), name.substr(stem.size()));
    }
  }
  return std::nullopt;
}

}  // namespace prof
