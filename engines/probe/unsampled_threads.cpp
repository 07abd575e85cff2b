#include "engines/probe/unsampled_threads.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <string>
#include <utility>

namespace prof {
namespace {

constexpr const char* kUnsampledReasons[] = {
    "our signal does not reach them, as when they block it",
    "they have no CPU timer (see ulimit -i)",
    "they wait where /proc does not say",
};
static_assert(std::size(kUnsampledReasons) == UnsampledThreads::kReasonCount);

}  // namespace

void UnsampledThreads::Add(pid_t tid, Reason reason) {
  const std::lock_guard lock(mutex_);
  Group& group = groups_[reason];
  if (group.count < group.tids.size()) group.tids[group.count] = tid;
  ++group.count;
}

UnsampledThreads::Groups UnsampledThreads::Take() {
  const std::lock_guard lock(mutex_);
  return std::exchange(groups_, {});
}

void UnsampledThreads::Tend(int64_t now_ns) {
  if (now_ns < next_report_ns_) return;
  const Groups groups = Take();
  if (std::none_of(groups.begin(), groups.end(), [](auto& group) { return group.count > 0; })) {
    return;
  }
  threads_.RefreshNames();
  Report(groups);
  next_report_ns_ = now_ns + pause_ns_;
  pause_ns_ = std::min(4 * pause_ns_, 86'400 * kSecond);
}

void UnsampledThreads::Finish() {
  if (MonotonicNanos() >= silent_until_ns_) Report(Take());
}

void UnsampledThreads::Report(const Groups& groups) const {
  for (size_t reason = 0; reason < groups.size(); ++reason) {
    const Group& group = groups[reason];
    if (group.count == 0) continue;
    std::string who;
    const size_t named = std::min(group.count, group.tids.size());
    for (size_t i = 0; i < named; ++i) {
      const ThreadNames names = threads_.Describe(group.tids[i]);
      const std::string& name = names.java_name.empty() ? names.os_name : names.java_name;
      absl::StrAppend(&who, i == 0 ? "[" : ", [", name, name.empty() ? "" : " ",
                      "tid=", group.tids[i], "]");
    }
    if (group.count > named) absl::StrAppend(&who, " and ", group.count - named, " more");
    log_.Warn(absl::StrCat(engine_, ": some threads show as [unsampled] because ",
                           kUnsampledReasons[reason], ": ", who));
  }
}

}  // namespace prof
