#include "output/formats.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <string>

#include "base/text.h"
#include "output/collapsed.h"
#include "output/jfr/jfr_writer.h"

namespace prof {
namespace {

constexpr Format kFormats[] = {
    {kJfrFormat, {".jfr"}, /*is_text=*/false, /*holds_one_event=*/false, WriteJfr},
    {kCollapsedFormat,
     {".collapsed", ".folded"},
     /*is_text=*/true,
     /*holds_one_event=*/true,
     WriteCollapsed},
};

// "jfr (.jfr), collapsed (.collapsed, .folded)"
std::string ListFormats() {
  std::string list;
  for (const Format& format : kFormats) {
    const auto& [usual, other] = format.suffixes;
    absl::StrAppend(&list, list.empty() ? "" : ", ", format.name, " (", usual,
                    other.empty() ? "" : ", ", other, ")");
  }
  return list;
}

}  // namespace

StatusOr<const Format*> FormatNamed(absl::string_view name) {
  for (const Format& format : kFormats) {
    if (absl::EqualsIgnoreCase(name, format.name)) return &format;
  }
  return Failure(absl::StrCat("there is no format '", ToPrintable(name), "'; the formats are ",
                              ListFormats()));
}

StatusOr<const Format*> FormatOfFile(absl::string_view path) {
  for (const Format& format : kFormats) {
    for (const absl::string_view suffix : format.suffixes) {
      if (!suffix.empty() && absl::EndsWithIgnoreCase(path, suffix)) return &format;
    }
  }
  return Failure(
      absl::StrCat("no format has this suffix; change it, or name one of ", ListFormats()));
}

}  // namespace prof
