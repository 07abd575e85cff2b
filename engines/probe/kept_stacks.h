// Raw stacks that are kept to be recorded later, or again. Equal ones are stored once.
// Context: allocates; never in a signal handler. Threads: one at a time.
// When full: a new stack keeps only its innermost frames, and is marked as truncated.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "base/hash_map.h"
#include "profile/raw_frame.h"

namespace prof {

// The most that a walk for another thread yields.
inline constexpr size_t kMaxKeptFrames = 4096;

struct KeptStack {
  void CopyTo(FrameList& list) const noexcept;

  friend bool operator==(const KeptStack&, const KeptStack&) = default;

  std::vector<RawFrame> frames;
  bool truncated = false;
  bool broken = false;
};

class KeptStacks {
 public:
  static constexpr size_t kFramesWhenFull = 16;

  explicit KeptStacks(size_t max_bytes) : max_bytes_(max_bytes) {}

  std::shared_ptr<const KeptStack> Keep(const FrameList& list);
  // For weight that has no stack. `literal` says why, as "[unsampled: reason]".
  std::shared_ptr<const KeptStack> Unsampled(const char* literal);

  // Frees the stacks that nobody else holds.
  void Sweep();
  size_t bytes() const { return bytes_; }

 private:
  std::shared_ptr<const KeptStack> Find(const KeptStack& stack) const;

  const size_t max_bytes_;
  size_t bytes_ = 0;
  size_t sweep_at_bytes_ = 0;
  HashMap<uint64_t, std::shared_ptr<const KeptStack>> by_hash_;
};

}  // namespace prof
