// Tells the stacks of blocked threads that wait for work from those that wait in the middle of it.
// Context: allocates; never in a signal handler.
// In doubt a stack is not idle: a bare wait on a condition may be a request's wait for a pool.
#pragma once

#include <cstdint>
#include <vector>

#include "profile/definitions.h"
#include "profile/profile.h"

namespace prof {

// Stands for all idle stacks together.
inline constexpr char kIdleFrame[] = "[idle]";

class IdleStacks {
 public:
  // `definitions` must outlive this, unchanged.
  explicit IdleStacks(const Definitions& definitions);

  // Only blocked wall samples can be.
  bool IsIdle(const Profile::Key& key) const;

 private:
  // The rules, as bits, that name a function.
  struct Roles {
    uint64_t as_loop = 0;
    uint64_t as_wait = 0;
    bool is_vm_work = false;
  };

  bool HasIdleCall(std::span<const FrameId> stack, FunctionKind kind) const;
  bool IsRestingVmThread(std::span<const FrameId> stack) const;
  FunctionId FunctionOf(FrameId frame) const { return all_.frames[frame].function; }

  const Definitions& all_;
  std::vector<Roles> roles_;  // By FunctionId.
};

}  // namespace prof
