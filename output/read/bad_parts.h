// Counts the lines or samples that a reader skips, for one message about them all.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/str_cat.h>
#include <absl/strings/string_view.h>

#include <cstddef>
#include <string>

#include "base/status.h"

namespace prof {

class BadParts {
 public:
  explicit BadParts(absl::string_view noun) : noun_(noun) {}

  // Does nothing if `status` is ok.
  void Note(size_t number, const Status& status) {
    if (status.ok() || ++count_ > kMostNamed) return;
    absl::StrAppend(&numbers_, count_ == 1 ? "" : ", ", number);
    if (count_ == 1) first_ = absl::StrCat(noun_, " ", number, ": ", status.message());
  }

  bool empty() const { return count_ == 0; }

  // "skipped 2 lines (3, 8); line 3: CAUSE"
  std::string Describe() const {
    if (count_ <= 1) return empty() ? "" : absl::StrCat("skipped ", first_);
    return absl::StrCat("skipped ", count_, " ", noun_, "s (", numbers_,
                        count_ > kMostNamed ? " and more" : "", "); ", first_);
  }

 private:
  static constexpr size_t kMostNamed = 5;

  absl::string_view noun_;
  size_t count_ = 0;
  std::string numbers_;
  std::string first_;
};

}  // namespace prof
