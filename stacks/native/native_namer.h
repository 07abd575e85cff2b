// Names native frames from their modules' ELF symbols, which it loads on first need, along
// with any unwind rules that only the files have.
// Context: allocates and reads files; never in a signal handler. Needs the fault guard.
// Threads: one at a time.
#pragma once

#include <memory>

#include "host/modules.h"
#include "profile/dictionary.h"
#include "profile/raw_frame.h"

namespace prof {

class NativeNamer {
 public:
  explicit NativeNamer(Modules& modules);
  ~NativeNamer();

  // For a kNative frame, once the modules have been refreshed after it was sampled. Does not cache
  // by address; its caller does. A frame in no module or JIT map is "[unknown code]", and one whose
  // module came and went unseen is "[unloaded]".
  FrameId Name(const RawFrame& frame, Dictionary& dictionary);

  // Heap and private pages in use, roughly.
  size_t bytes() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace prof
