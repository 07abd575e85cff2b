#include "output/formats.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <string>

#include "base/text.h"
#include "output/collapsed.h"
#include "output/files.h"
#include "output/html/page.h"
#include "output/jfr/jfr_writer.h"
#include "output/proto/otlp_writer.h"
#include "output/proto/pprof_writer.h"
#include "output/text_report.h"

namespace prof {
namespace {

constexpr Format kFormats[] = {
    {kJfrFormat, {".jfr"}, /*is_text=*/false, /*holds_one_event=*/false, WriteJfr},
    {kCollapsedFormat,
     {".collapsed", ".folded"},
     /*is_text=*/true,
     /*holds_one_event=*/true,
     WriteCollapsed},
    {kPprofFormat,
     {".pb.gz", ".pprof"},
     /*is_text=*/false,
     /*holds_one_event=*/true,
     WritePprof,
     WritePprofOfAllEvents},
    {"otlp", {".otlp"}, /*is_text=*/false, /*holds_one_event=*/false, WriteOtlp},
    {kTextFormat, {".txt"}, /*is_text=*/true, /*holds_one_event=*/false, WriteTextReport},
    {"flamegraph",
     {".html"},
     /*is_text=*/true,
     /*holds_one_event=*/false,
     WriteFlameGraphPage,
     /*write_all_events=*/nullptr,
     TimeAxis::kKept},
    {"tree",
     {".html"},
     /*is_text=*/true,
     /*holds_one_event=*/false,
     WriteTreePage,
     /*write_all_events=*/nullptr,
     TimeAxis::kKept},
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

// Text in "out.jrf", "out.jfr.1" or "out.svg" would be found out only after the recording.
Status CheckIsMeantForText(absl::string_view path) {
  const absl::string_view name = BaseNameOf(path);
  const absl::string_view ending = absl::StripPrefix(name.substr(SuffixAt(name)), ".");
  const absl::string_view stem = name.substr(0, SuffixAt(name));
  const auto refuse = [](absl::string_view remedy) {
    return Failure(
        absl::StrCat("no format has this suffix; ", remedy, " or name one of ", ListFormats()));
  };
  for (const Format& format : kFormats) {
    for (const absl::string_view suffix : format.suffixes) {
      if (suffix.empty() || format.name == kTextFormat) continue;
      const absl::string_view word = suffix.substr(1);
      if (!NearestWord(ending, {&word, 1}).empty() || absl::EndsWithIgnoreCase(stem, suffix)) {
        return refuse(absl::StrCat("did you mean ", suffix, "? Change it,"));
      }
    }
  }
  for (const absl::string_view other : {"gz", "pb", "zip", "zst", "svg", "json", "png", "pdf"}) {
    if (absl::EqualsIgnoreCase(ending, other)) return refuse("change it,");
  }
  return OkStatus();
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
  if (Status status = CheckIsMeantForText(path); !status.ok()) return status;
  return FormatNamed(kTextFormat);
}

}  // namespace prof
