#include "host/java_probe_ledger.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>

namespace prof {
namespace {

constexpr size_t kMostNamedForOneCause = 5;
constexpr size_t kMostCountedAsLeftAlone = 1000;

std::string CountLeftAlone(size_t count) {
  return absl::StrCat(count, count == kMostCountedAsLeftAlone ? " or more" : "");
}

}  // namespace

void ProbeLedger::NoteMatch(size_t pattern) {
  const std::lock_guard lock(mutex_);
  findings_[pattern].has_matched = true;
}

bool ProbeLedger::HasMatched(size_t pattern) const {
  const std::lock_guard lock(mutex_);
  return findings_[pattern].has_matched;
}

bool ProbeLedger::TakeTurnToHint(size_t pattern) {
  const std::lock_guard lock(mutex_);
  return !findings_[pattern].has_matched && !std::exchange(findings_[pattern].was_hinted, true);
}

void ProbeLedger::LeaveAlone(const std::string& what, absl::string_view cause) {
  {
    const std::lock_guard lock(mutex_);
    if (left_alone_.size() == kMostCountedAsLeftAlone || !left_alone_.insert(what).second) return;
    if (++causes_[std::string(cause)] > kMostNamedForOneCause) return;
  }
  log_.Warn(absl::StrCat(option_, ": ", what, " is left alone: ", cause));
}

bool ProbeLedger::Admit(const std::string& class_name, size_t methods) {
  {
    const std::lock_guard lock(mutex_);
    const auto known = admitted_.find(class_name);
    const size_t before = known == admitted_.end() ? 0 : known->second;
    if (methods <= before) return true;
    if (!is_full_ && methods_ + methods - before <= kMostMethods) {
      methods_ += methods - before;
      admitted_[class_name] = methods;
      return true;
    }
    if (std::exchange(is_full_, true) || !is_open_) return false;
  }
  log_.Warn(absl::StrCat(option_, ": the limit of ", kMostMethods,
                         " methods is reached, so classes that are loaded from now on are left "
                         "alone; narrow the pattern"));
  return false;
}

bool ProbeLedger::IsClosedTo(const std::string& class_name) const {
  const std::lock_guard lock(mutex_);
  return is_full_ && !admitted_.contains(class_name);
}

bool ProbeLedger::is_full() const {
  const std::lock_guard lock(mutex_);
  return is_full_;
}

bool ProbeLedger::WasAdmitted(const std::string& class_name) const {
  const std::lock_guard lock(mutex_);
  return admitted_.contains(class_name);
}

void ProbeLedger::Open() {
  const std::lock_guard lock(mutex_);
  is_open_ = true;
}

void ProbeLedger::Close(const std::vector<std::string>& never_matched) {
  size_t left_alone = 0;
  {
    const std::lock_guard lock(mutex_);
    never_matched_ = never_matched;
    left_alone = left_alone_.size();
    const auto has_unnamed = [](const auto& cause) { return cause.second > kMostNamedForOneCause; };
    if (std::ranges::none_of(causes_, has_unnamed)) return;
  }
  log_.Warn(absl::StrCat(option_, ": ", CountLeftAlone(left_alone),
                         " methods or classes were left alone in all"));
}

std::string ProbeLedger::note() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> parts;
  if (!never_matched_.empty())
    parts.push_back(absl::StrCat("nothing matched ", absl::StrJoin(never_matched_, " or ")));
  if (left_alone_.size() == 1) parts.push_back(*left_alone_.begin() + " was left alone");
  if (left_alone_.size() > 1) {
    parts.push_back(CountLeftAlone(left_alone_.size()) + " methods or classes were left alone");
  }
  if (is_full_)
    parts.push_back(absl::StrCat("the limit of ", kMostMethods, " methods was reached"));
  return absl::StrJoin(parts, "; ");
}

}  // namespace prof
