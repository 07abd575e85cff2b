#include "control/page_options.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <cmath>
#include <utility>

#include "base/service_labels.h"
#include "control/option_values.h"

namespace prof {
namespace {

constexpr size_t kLongestLabel = 256;

Applied SetPageSwitch(absl::string_view value, bool& field) {
  const StatusOr<bool> on = ParseSwitch(value);
  if (!on.ok()) return on.status();
  field = *on;
  return *on ? "" : "false";
}

}  // namespace

Applied SetTitle(absl::string_view value, Draft& draft) {
  return draft.config.page.title = std::string(value);
}

Applied SetMinWidth(absl::string_view value, Draft& draft) {
  double percent = 0;
  if (!absl::SimpleAtod(absl::StripSuffix(value, "%"), &percent) || std::isnan(percent) ||
      percent < 0 || percent > 100) {
    return Failure("must be a percentage from 0 to 100, such as 0.5");
  }
  draft.config.page.min_width_percent = percent;
  return absl::StrCat(percent);
}

Applied SetReverse(absl::string_view value, Draft& draft) {
  return SetPageSwitch(value, draft.config.page.reverse);
}

Applied SetInverted(absl::string_view value, Draft& draft) {
  return SetPageSwitch(value, draft.config.page.inverted);
}

Applied SetSourceUrl(absl::string_view value, Draft& draft) {
  constexpr absl::string_view kExample = "https://example.com/shop/blob/{commit}/{file}#L{line}";
  if (!absl::StartsWithIgnoreCase(value, "https://") &&
      !absl::StartsWithIgnoreCase(value, "http://")) {
    return Failure(absl::StrCat("must be an http or https address, such as ", kExample));
  }
  // A name in a profile must not choose the server, and a page must not carry a password.
  const absl::string_view rest = value.substr(value.find("//") + 2);
  const absl::string_view host = rest.substr(0, rest.find_first_of("/?#"));
  if (host.empty() || host.find_first_of("{@\\") != host.npos) {
    return Failure(absl::StrCat("must name its host plainly, as in ", kExample));
  }
  const std::string bare =
      absl::StrReplaceAll(value, {{"{file}", ""}, {"{line}", ""}, {"{commit}", ""}});
  if (!absl::StrContains(value, "{file}") || absl::StrContains(bare, '{')) {
    return Failure(
        absl::StrCat("must have {file}, and may have {line} and {commit}, as in ", kExample));
  }
  return draft.config.page.source_url = std::string(value);
}

Applied SetService(absl::string_view value, Draft& draft) {
  return draft.config.labels["service"] = std::string(value);
}

Applied AddLabel(absl::string_view value, Draft& draft) {
  constexpr size_t kMostLabels = 32;
  const std::pair<std::string, std::string> label = absl::StrSplit(value, absl::MaxSplits(':', 1));
  if (label.first.empty() || label.second.empty()) return Failure("write it as KEY:VALUE");
  if (value.size() > kLongestLabel)
    return Failure(absl::StrCat("is longer than ", kLongestLabel, " bytes"));
  draft.config.labels[label.first] = label.second;
  if (draft.config.labels.size() > kMostLabels)
    return Failure(absl::StrCat("a process has at most ", kMostLabels, " labels"));
  return std::string(value);
}

Applied SetCommit(absl::string_view value, Draft& draft) {
  return draft.config.labels["commit"] = std::string(value);
}

std::map<std::string, std::string> ServiceLabels(const Config& config,
                                                 const Environment& environment) {
  std::map<std::string, std::string> labels = config.labels;
  const auto offer = [&](absl::string_view label, absl::string_view value) {
    if (!value.empty()) labels.emplace(label, value.substr(0, kLongestLabel));
  };
  offer("service", FirstSet(environment, {"OTEL_SERVICE_NAME"}));
  auto attributes = OtelPairs(FirstSet(environment, {"OTEL_RESOURCE_ATTRIBUTES"}));
  for (const auto& [name, label] : kServiceLabels) offer(label, attributes[std::string(name)]);
  for (const PlaceLabel& place : kPlaceLabels) {
    offer(place.label, attributes[place.attribute]);
    offer(place.label, FirstSet(environment, {place.variable}));
  }
  return labels;
}

}  // namespace prof
