#include "output/html/page.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

#include "output/gzip.h"
#include "output/html/data_stream.h"
#include "output/html/side.h"
#include "output/html/viewer_assets.h"

namespace prof {
namespace {

template <typename T>
JsonText PairOf(const BothSides<T>& both) {
  return std::vector<JsonText>{both.before, both.after};
}

JsonText Describe(const Finding& finding) {
  return JsonText::Object({{"name", finding.function},
                           {"isOwn", finding.is_own},
                           {"callers", finding.callers},
                           {"mostlyIn", finding.mostly_in},
                           {"amount", PairOf(finding.amount)},
                           {"share", PairOf(finding.share)},
                           {"grew", finding.excess > 0}});
}

const char* NameOf(DiffBasis basis) {
  if (basis == DiffBasis::kRate) return "rate";
  return basis == DiffBasis::kLevel ? "level" : "share";
}

JsonText Describe(const EventDiff& event) {
  std::vector<JsonText> findings;
  findings.reserve(event.findings.size());
  for (const Finding& finding : event.findings) findings.push_back(Describe(finding));
  return JsonText::Object({{"kind", SpecOf(event.kind).name},
                           {"basis", NameOf(event.basis)},
                           {"total", PairOf(event.total)},
                           {"tooLittleData", event.too_little_data},
                           {"findings", findings}});
}

JsonText Describe(const Diff& diff) {
  std::vector<JsonText> events;
  events.reserve(diff.events.size());
  for (const EventDiff& event : diff.events) events.push_back(Describe(event));
  const auto seconds = [](const DiffCoverage& coverage) {
    return static_cast<double>(coverage.covered_ns) / kSecond *
           static_cast<double>(coverage.processes);
  };
  const BothSides<double> covered{seconds(diff.coverage.before), seconds(diff.coverage.after)};
  return JsonText::Object(
      {{"events", events}, {"notes", diff.notes}, {"processSeconds", PairOf(covered)}});
}

JsonText Describe(const PageContents& contents, const TextStyle& style) {
  const JsonText options = JsonText::Object({{"title", style.page.title},
                                             {"tree", contents.opens_on_tree},
                                             {"minWidth", style.page.min_width_percent},
                                             {"reverse", style.page.reverse},
                                             {"inverted", style.page.inverted},
                                             {"samples", style.page.by_samples && !style.total},
                                             {"threads", style.threads},
                                             {"holders", style.holders},
                                             {"foldIdle", style.fold_idle},
                                             {"include", style.include},
                                             {"exclude", style.exclude},
                                             {"sourceUrl", style.page.source_url}});
  return JsonText::Object(
      {{"options", options},
       {"sides", contents.sides.size()},
       {"diff", contents.diff != nullptr ? Describe(*contents.diff) : JsonText()}});
}

void WriteViewer(absl::string_view more_policy, ByteSink sink) {
  sink(absl::StrCat(
      "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
      "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; ",
      more_policy, "script-src 'sha256-", kViewerScriptHash, "'; style-src 'sha256-",
      kViewerStyleHash,
      "'\">\n<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<meta name=\"referrer\" content=\"no-referrer\">\n"
      "<meta name=\"generator\" content=\"libprof " PROF_VERSION
      "\">\n"
      "<title>Profile</title>\n<style>",
      kViewerStyle,
      "</style>\n</head>\n<body>\n<noscript>This profile needs JavaScript to be drawn.</noscript>\n"
      "<script type=\"module\">",
      kViewerScript, "</script>\n"));
}

}  // namespace

void WritePageDataHead(const PageContents& contents, const TextStyle& style, DataStream& out) {
  out.Put(kPageDataVersion);
  out.PutJson(Describe(contents, style));
}

void WritePageData(const PageContents& contents, const TextStyle& style, ByteSink sink) {
  const auto write = [&](ByteSink plain) {
    DataStream out(plain);
    WritePageDataHead(contents, style, out);
    for (const PageSide& side : contents.sides) WriteSide(side, style, out);
    out.Flush();
  };
  Gzip(write, sink);
}

// No text from the profile or the options appears in the markup: all of it is in the data.
void WritePage(const PageContents& contents, const TextStyle& style, ByteSink sink) {
  WriteViewer("", sink);
  sink("<script type=\"application/octet-stream\" id=\"data\">");
  std::string pending;
  WritePageData(contents, style, [&](absl::string_view piece) {
    absl::StrAppend(&pending, piece);
    const size_t whole = pending.size() / 3 * 3;
    sink(absl::Base64Escape(absl::string_view(pending).substr(0, whole)));
    pending.erase(0, whole);
  });
  sink(absl::StrCat(absl::Base64Escape(pending), "</script>\n</body>\n</html>\n"));
}

void WriteServedPage(absl::string_view api, ByteSink sink) {
  WriteViewer("connect-src 'self'; ", sink);
  sink(absl::StrCat("<data id=\"api\" value=\"", api, "\"></data>\n</body>\n</html>\n"));
}

void WriteFlameGraphPage(const Profile& profile, const TextStyle& style, ByteSink sink) {
  WritePage({.sides = {{&profile}}}, style, sink);
}

void WriteTreePage(const Profile& profile, const TextStyle& style, ByteSink sink) {
  WritePage({.sides = {{&profile}}, .opens_on_tree = true}, style, sink);
}

}  // namespace prof
