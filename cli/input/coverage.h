// What the inputs hold, for the message that an empty selection gets.
// Context: allocates; never in a signal handler. It keeps a few names of each sort.
#pragma once

#include <memory>
#include <set>
#include <string>

#include "cli/input/selection.h"
#include "profile/batch.h"

namespace prof {

// "java (pid 4242)"; empty if the file did not say.
std::string DescribeProcess(const Source& source);

class Coverage {
 public:
  explicit Coverage(const TimeRange& known_time) : time_(known_time) {}

  void Add(const Batch& batch);
  // Several lines, on the things that `selection` goes by.
  std::string Describe(const Selection& selection) const;

 private:
  class Names {
   public:
    void Add(std::string name);
    std::string List() const;

   private:
    std::set<std::string> first_;
    bool has_more_ = false;
  };

  TimeRange time_;
  std::array<uint64_t, kEventKindCount> counts_{};
  std::shared_ptr<const Source> source_;
  Names events_;
  Names processes_;
  Names threads_;
  Names labels_;
};

}  // namespace prof
