// Names kernel frames from /proc/kallsyms, which it loads on first need.
// Context: allocates and reads files; never in a signal handler. Threads: one at a time.
#pragma once

#include <memory>
#include <string>

#include "profile/dictionary.h"
#include "profile/raw_frame.h"

namespace prof {

// Reads a list that somebody with more rights has opened, for the next namer that needs one.
void OfferKernelSymbols(int descriptor);

class KernelNamer {
 public:
  explicit KernelNamer(std::string kallsyms_path = "/proc/kallsyms");
  ~KernelNamer();

  // For a kKernel frame. Where the kernel hides its addresses, every frame is "[kernel]".
  FrameId Name(const RawFrame& frame, Dictionary& dictionary);

  // Heap and private pages in use, roughly.
  size_t bytes() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace prof
