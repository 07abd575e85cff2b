// The labels that identify a service, and what OpenTelemetry calls them. Context: safe anywhere.
#pragma once

#include <absl/strings/string_view.h>

namespace prof {

struct ServiceLabel {
  absl::string_view attribute;
  absl::string_view label;
};

inline constexpr ServiceLabel kServiceLabels[] = {{"service.name", "service"},
                                                  {"service.version", "version"},
                                                  {"vcs.ref.head.revision", "commit"}};

}  // namespace prof
