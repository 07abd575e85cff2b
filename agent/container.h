// Finds out in which pod and container this process runs, where no variable says so.
// Context: opens files, so only on a thread with private descriptors; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <string>

#include "output/settings.h"
#include "profile/definitions.h"

namespace prof {

// Adds `pod` and `namespace` in Kubernetes, unless they are there.
void AddPodLabels(const Surroundings& surroundings, Labels& labels);
// Adds `container_id`, if /proc shows one.
void AddContainerId(Labels& labels);

// From the texts of /proc/self/cgroup and /proc/self/mountinfo; empty if they show none.
std::string ContainerIdIn(absl::string_view cgroups, absl::string_view mounts);

}  // namespace prof
