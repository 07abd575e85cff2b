#include "control/option_syntax.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include <algorithm>

namespace prof {
namespace {

constexpr absl::string_view kSeparators = ",\r\n";
constexpr absl::string_view kNameEnds = "=,\r\n";
// With the byte-order mark and the invisible spaces that come along with pasted text.
constexpr absl::string_view kSpaces[] = {" ", "\t", "\ufeff", "\u00a0", "\u200b"};

struct Quotes {
  absl::string_view open;
  absl::string_view close;
};
constexpr Quotes kQuotes[] = {{"\"", "\""}, {"'", "'"}, {"\u201c", "\u201d"}, {"\u2018", "\u2019"}};

void SkipSpaces(absl::string_view& text) {
  const auto skip = [&](absl::string_view space) { return absl::ConsumePrefix(&text, space); };
  while (std::any_of(std::begin(kSpaces), std::end(kSpaces), skip)) {
  }
}

absl::string_view Trim(absl::string_view text) {
  SkipSpaces(text);
  const auto drop = [&](absl::string_view space) { return absl::ConsumeSuffix(&text, space); };
  while (std::any_of(std::begin(kSpaces), std::end(kSpaces), drop)) {
  }
  return text;
}

absl::string_view TakeUntil(absl::string_view& text, absl::string_view ends) {
  const absl::string_view taken = text.substr(0, text.find_first_of(ends));
  text.remove_prefix(taken.size());
  return Trim(taken);
}

const Quotes* OpeningQuote(absl::string_view text) {
  for (const Quotes& quotes : kQuotes) {
    if (absl::StartsWith(text, quotes.open)) return &quotes;
  }
  return nullptr;
}

// Takes the quoted text, in which a doubled quote stands for one. Takes nothing if it never closes.
std::optional<std::string> TakeQuoted(absl::string_view& text, const Quotes& quotes) {
  absl::string_view rest = text.substr(quotes.open.size());
  std::string content;
  for (size_t end = 0; (end = rest.find(quotes.close)) != absl::string_view::npos;) {
    absl::StrAppend(&content, rest.substr(0, end));
    rest.remove_prefix(end + quotes.close.size());
    if (!absl::ConsumePrefix(&rest, quotes.close)) {
      text = rest;
      return content;
    }
    absl::StrAppend(&content, quotes.close);
  }
  return std::nullopt;
}

OptionItem TakeItem(absl::string_view& text) {
  OptionItem item{.name = absl::AsciiStrToLower(TakeUntil(text, kNameEnds))};
  if (!absl::ConsumePrefix(&text, "=")) return item;
  SkipSpaces(text);
  const Quotes* quotes = OpeningQuote(text);
  if (quotes != nullptr) item.value = TakeQuoted(text, *quotes);
  const absl::string_view unquoted = TakeUntil(text, kSeparators);
  if (!item.value) {
    item.value = std::string(unquoted);
    if (quotes != nullptr) {
      item.status =
          Failure(absl::StrCat("the quote is not closed; end the value with ", quotes->close));
    }
  } else if (!unquoted.empty()) {
    item.status = Failure("text follows the closing quote; put a comma there");
  }
  return item;
}

// Environment files and unit files often leave quotes around whole options, or the whole string.
void Split(absl::string_view text, bool within_quotes, std::vector<OptionItem>& items) {
  for (SkipSpaces(text); !text.empty(); SkipSpaces(text)) {
    if (absl::StrContains(kSeparators, text.front())) {
      text.remove_prefix(1);
      continue;
    }
    const Quotes* quotes = within_quotes ? nullptr : OpeningQuote(text);
    if (const auto quoted = quotes != nullptr ? TakeQuoted(text, *quotes) : std::nullopt) {
      Split(*quoted, /*within_quotes=*/true, items);
    } else {
      items.push_back(TakeItem(text));
    }
  }
}

}  // namespace

std::vector<OptionItem> SplitOptions(absl::string_view text) {
  std::vector<OptionItem> items;
  Split(text, /*within_quotes=*/false, items);
  return items;
}

std::string JoinOption(absl::string_view name, absl::string_view value) {
  if (value.empty()) return std::string(name);
  const bool is_plain = value.find_first_of(kSeparators) == absl::string_view::npos &&
                        Trim(value) == value && OpeningQuote(value) == nullptr;
  if (is_plain) return absl::StrCat(name, "=", value);
  return absl::StrCat(name, "=\"", absl::StrReplaceAll(value, {{"\"", "\"\""}}), "\"");
}

}  // namespace prof
