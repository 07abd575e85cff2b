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

// Where in a cluster it runs. By custom, a manifest passes these in such variables.
struct PlaceLabel {
  const char* attribute;
  const char* label;
  const char* variable;
};

inline constexpr PlaceLabel kPlaceLabels[] = {
    {"k8s.pod.name", "pod", "POD_NAME"},
    {"k8s.namespace.name", "namespace", "POD_NAMESPACE"},
    {"k8s.container.name", "container", "CONTAINER_NAME"}};

}  // namespace prof
