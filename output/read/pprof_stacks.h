// Defines the stacks of a pprof message, for one batch.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <span>
#include <vector>

#include "base/hash_map.h"
#include "base/status.h"
#include "output/read/pprof_message.h"
#include "profile/dictionary.h"

namespace prof {

// Resolves a message's string indexes. Its users copy what it gives, so that is charged for.
class PprofStrings {
 public:
  PprofStrings(const PprofMessage& message, MemoryBudget& budget)
      : strings_(message.strings), budget_(budget) {}

  // Cut at 64 kB. Empty if there is no such string, or once the budget is overspent.
  absl::string_view operator[](uint64_t index) const;
  bool Has(uint64_t index) const { return index == 0 || index < strings_.size(); }

 private:
  const std::vector<absl::string_view>& strings_;
  MemoryBudget& budget_;
};

class PprofStacks {
 public:
  // `is_ours` says that system names and special mappings are as libprof writes them.
  PprofStacks(const PprofMessage& message, bool is_ours, MemoryBudget& budget,
              Dictionary& dictionary)
      : message_(message),
        strings_(message, budget),
        is_ours_(is_ours),
        budget_(budget),
        dictionary_(dictionary) {}

  StatusOr<StackId> StackOf(std::span<const uint64_t> locations);

 private:
  StatusOr<std::vector<FrameId>> FramesOf(uint64_t location_id);
  Frame FrameOf(const PprofMessage::Function& function, const PprofMessage::Mapping& mapping,
                uint64_t address);

  const PprofMessage& message_;
  const PprofStrings strings_;
  const bool is_ours_;
  MemoryBudget& budget_;
  Dictionary& dictionary_;
  HashMap<uint64_t, std::vector<FrameId>> frames_by_location_;
  HashMap<std::pair<uint64_t, uint64_t>, Frame> frame_by_function_and_mapping_;
  std::vector<FrameId> stack_;
};

}  // namespace prof
