// Turns a window into the requests that a backend takes, split and trimmed so that totals hold.
// Context: allocates; never in a signal handler. Threads: one at a time.
// The same batches always give the same requests, so a later run can go on where one has stopped.
// When full: further stacks count as [overflow].
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include "output/push/backends.h"
#include "output/settings.h"
#include "profile/profile.h"

namespace prof {

struct PackingPlan {
  Backend backend = Backend::kPyroscope;
  bool compresses = true;
  TextStyle style;  // Its labels replace a process's own.
  // For a process that lacks them. The second are only for a process of this host.
  Labels fallback_labels;
  Labels labels_here;
  std::string host;
  size_t memory_limit = 0;
};

// Sets the fallback labels from OpenTelemetry's variables and Datadog's.
void TakeLabelsFrom(const Surroundings& surroundings, PackingPlan& plan);

class Packer {
 public:
  // `plan` must outlive it.
  explicit Packer(const PackingPlan& plan);

  // Both change the batch. Of one that is skipped, later ones still need the definitions.
  void Add(Batch& batch);
  void Skip(Batch& batch);

  std::vector<HttpRequest> Pack() const;

 private:
  void Take(Batch& batch);
  std::shared_ptr<const Source> Relabelled(const Source& source) const;
  void PackKinds(uint32_t process, std::span<const EventKind> kinds,
                 std::vector<HttpRequest>& requests) const;
  ProtoPart PartFor(uint32_t process, std::span<const EventKind> kinds) const;

  const PackingPlan& plan_;
  const BackendRules& rules_;
  Profile profile_;
  std::shared_ptr<const Source> last_source_;
  std::shared_ptr<const Source> relabelled_;
  int64_t start_ns_ = INT64_MAX;
  int64_t end_ns_ = 0;
};

}  // namespace prof
