// Gives each stack of one input root frames that spell its sample's labels, for --group-by.
// Context: allocates; never in a signal handler. It holds the input's definitions, and no samples.
#pragma once

#include <string>
#include <vector>

#include "base/hash_map.h"
#include "profile/batch.h"
#include "profile/dictionary.h"

namespace prof {

class LabelRoots {
 public:
  // The first key's frame is the outermost.
  explicit LabelRoots(const std::vector<std::string>& keys) : keys_(keys) {}

  // For each of the input's batches, in order.
  void Apply(Batch& batch);

 private:
  struct Ids {
    Dictionary dictionary;
    // These by the input's ids.
    std::vector<FunctionId> functions;
    std::vector<FrameId> frames;
    StackList stacks;
    std::vector<Labels> labels;
    HashMap<std::pair<StackId, LabelsId>, StackId> rooted;
  };

  StackId Root(const Sample& sample, const Source& source);

  const std::vector<std::string>& keys_;
  Ids ids_;
};

}  // namespace prof
