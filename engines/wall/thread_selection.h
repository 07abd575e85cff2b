// Which threads the user wants sampled. Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>
#include <sys/types.h>

#include <string>
#include <utility>
#include <vector>

#include "base/status.h"

namespace prof {

class ThreadSelection {
 public:
  // Takes WallSettings::threads.
  static StatusOr<ThreadSelection> Parse(const std::vector<std::string>& words);

  // Whether the thread is selected whatever its name.
  bool HasId(pid_t tid) const;
  bool HasName(absl::string_view name) const;
  bool HasVirtual(int64_t java_id) const;
  // Whether the threads that the program chooses are selected too.
  bool takes_chosen() const { return takes_chosen_; }
  bool uses_names() const { return !patterns_.empty(); }

 private:
  std::vector<std::pair<pid_t, pid_t>> ranges_;
  std::vector<std::string> patterns_;
  bool takes_chosen_ = false;
};

}  // namespace prof
