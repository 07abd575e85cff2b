#include "agent/container.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "base/proc_text.h"

namespace prof {
namespace {

constexpr size_t kContainerIdDigits = 64;
constexpr size_t kLongestNamespace = 63;
constexpr char kNamespaceFile[] = "/var/run/secrets/kubernetes.io/serviceaccount/namespace";

std::string LastIdIn(absl::string_view path) {
  std::string id;
  for (const absl::string_view word : absl::StrSplit(path, absl::ByAnyChar("/-.: \n"))) {
    if (word.size() == kContainerIdDigits && std::ranges::all_of(word, absl::ascii_isxdigit)) {
      id = std::string(word);
    }
  }
  return id;
}

}  // namespace

void AddPodLabels(const Surroundings& surroundings, Labels& labels) {
  if (!surroundings.environment.contains("KUBERNETES_SERVICE_HOST")) return;
  labels.emplace("pod", surroundings.host);
  if (labels.contains("namespace")) return;
  const std::string text = ReadProcFile(kNamespaceFile).value_or("");
  const absl::string_view name = absl::StripAsciiWhitespace(text).substr(0, kLongestNamespace);
  if (!name.empty()) labels.emplace("namespace", name);
}

void AddContainerId(Labels& labels) {
  const std::string id = ContainerIdIn(ReadProcFile("/proc/self/cgroup").value_or(""),
                                       ReadProcFile("/proc/self/mountinfo").value_or(""));
  if (!id.empty()) labels.emplace("container_id", id);
}

std::string ContainerIdIn(absl::string_view cgroups, absl::string_view mounts) {
  if (std::string id = LastIdIn(cgroups); !id.empty()) return id;
  // In a cgroup namespace the path is "/", but Docker and Podman mount this file from a folder of
  // the container's. In Kubernetes the folder is the pod's.
  if (absl::StrContains(mounts, "/kubelet/")) return "";
  for (const absl::string_view line : absl::StrSplit(mounts, '\n')) {
    if (absl::StrContains(line, " /etc/hostname ") && absl::StrContains(line, "containers/")) {
      return LastIdIn(line.substr(0, line.find(" /etc/hostname ")));
    }
  }
  return "";
}

}  // namespace prof
