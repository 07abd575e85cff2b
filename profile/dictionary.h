// Gives each distinct function, frame, stack, thread and set of labels a small id.
// Context: allocates; never in a signal handler. Threads: one at a time.
// It has no limit of its own: its owner watches bytes().
#pragma once

#include <memory>
#include <span>

#include "profile/definitions.h"

namespace prof {

class Dictionary {
 public:
  Dictionary();
  Dictionary(Dictionary&&) noexcept;
  Dictionary& operator=(Dictionary&&) noexcept;
  ~Dictionary();

  FunctionId Intern(const Function& function);
  FrameId Intern(const Frame& frame);
  StackId Intern(std::span<const FrameId> stack);
  ThreadId Intern(const Thread& thread);
  // kNoLabels for an empty set.
  LabelsId Intern(const Labels& labels);
  // A bracketed frame, such as kOverflowFrame.
  FrameId InternSynthetic(const std::string& name);

  // Everything so far, indexed by id.
  const Definitions& all() const;
  // What has been interned since the last call, for the next Batch.
  Definitions TakeNew();

  // The memory in use, roughly.
  size_t bytes() const;

 private:
  struct Tables;
  std::unique_ptr<Tables> tables_;
};

}  // namespace prof
