// Gives the native frames of one input their functions, inlined calls and lines, after the event.
// Context: allocates; never in a signal handler. It holds the input's definitions, and no samples.
#pragma once

#include <vector>

#include "base/log.h"
#include "cli/input/symbol_store.h"
#include "profile/batch.h"
#include "profile/dictionary.h"

namespace prof {

class Symbolizer {
 public:
  Symbolizer(SymbolStore& store, Log& log) : store_(store), log_(log) {}

  // For each of the input's batches, in order.
  void Apply(Batch& batch);

 private:
  std::vector<FrameId> Expand(Frame frame);

  SymbolStore& store_;
  Log& log_;
  Dictionary dictionary_;
  // These three by the input's ids.
  std::vector<Function> functions_;
  std::vector<std::vector<FrameId>> frames_;
  std::vector<StackId> stacks_;
};

}  // namespace prof
