// Decides whether a stopped thread can call pthread_create: it must hold none of the locks of libc,
// the loader or the allocator. Only what is known to be safe passes.
// Context: never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "cli/attach/native/process_image.h"
#include "cli/attach/native/system_calls.h"

namespace prof {

class SafeMoments {
 public:
  explicit SafeMoments(const ProcessImage& image);

  // What is wrong with this moment, as the end of "its threads were ...". Nothing if it is safe.
  std::optional<absl::string_view> Objection(const RemoteStack& stack,
                                             const SystemCall& call) const;

 private:
  using Calls = std::span<const RemoteStack::Call>;

  // The calls above those that start a program or a thread. Nothing if they start otherwise.
  std::optional<Calls> WithoutRoot(Calls calls) const;
  bool HoldsNoLock(uintptr_t libc_function, const SystemCall& call) const;

  std::vector<uintptr_t> wrappers_;
  std::vector<uintptr_t> waits_;
  uintptr_t start_main_;
  bool program_has_allocator_;
};

}  // namespace prof
