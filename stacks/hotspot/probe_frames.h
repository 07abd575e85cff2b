// Takes our own Java frames off the stack of a traced call. That must wait until they have names,
// since compiled code may hold one of them and the traced method in a single frame.
// Context: never in a signal handler.
#pragma once

#include <algorithm>
#include <vector>

#include "binary/class_probe.h"
#include "profile/definitions.h"

namespace prof {

// The stack is `ids` from `leaf` on. Only a probe's native method takes a stack that ends in it, so
// other samples go on showing what the probes cost.
inline void RemoveProbeFrames(std::vector<FrameId>& ids, size_t leaf, const Definitions& all) {
  const auto is_probe = [&](FrameId id) {
    return all.functions[all.frames[id].function].owner == kProbeClass;
  };
  if (leaf == ids.size() || all.frames[ids[leaf]].type != FrameType::kNative) return;
  const auto top = ids.begin() + static_cast<ptrdiff_t>(leaf);
  ids.erase(top, std::find_if_not(top, ids.end(), is_probe));
}

}  // namespace prof
