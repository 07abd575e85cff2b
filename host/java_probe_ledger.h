// What has become of the methods that some patterns ask for, and the messages about it.
// Context: allocates; never in a signal handler. Threads: any.
#pragma once

#include <absl/strings/string_view.h>

#include <cstddef>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/log.h"

namespace prof {

class ProbeLedger {
 public:
  // A method counts once, in however many class loaders it is.
  static constexpr size_t kMostMethods = 2000;

  // Messages start with `option`.
  ProbeLedger(std::string option, size_t patterns, Log& log)
      : option_(std::move(option)), log_(log), findings_(patterns) {}

  void NoteMatch(size_t pattern);
  bool HasMatched(size_t pattern) const;
  // True the first time for a pattern, unless it has matched.
  bool TakeTurnToHint(size_t pattern);

  // `what` is a method or a class. Only the first few of each cause are told of.
  void LeaveAlone(const std::string& what, absl::string_view cause);

  // For that many methods of the class. False if that would pass the limit, and from then on for
  // every class that is not known yet.
  bool Admit(const std::string& class_name, size_t methods);
  bool IsClosedTo(const std::string& class_name) const;
  bool is_full() const;
  bool WasAdmitted(const std::string& class_name) const;

  // From now on reaching the limit is a warning, rather than for the caller to report.
  void Open();
  // Says how many were left alone, unless each has been named.
  void Close(const std::vector<std::string>& never_matched);
  // What a reader of the profile should know; may be empty.
  std::string note() const;

 private:
  struct Finding {
    bool has_matched = false;
    bool was_hinted = false;
  };

  const std::string option_;
  Log& log_;

  mutable std::mutex mutex_;  // Guards the rest.
  std::vector<Finding> findings_;
  std::map<std::string, size_t> admitted_;  // Methods, by class.
  size_t methods_ = 0;
  std::set<std::string> left_alone_;
  std::map<std::string, size_t> causes_;  // How many of those each has.
  std::vector<std::string> never_matched_;
  bool is_full_ = false;
  bool is_open_ = false;
};

}  // namespace prof
