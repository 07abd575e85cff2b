// Walks native frames, by unwind rules or by frame pointers.
// Context: Walk() is safe in a signal handler, given the fault guard. Threads: any number at once.
#pragma once

#include <cstdint>
#include <memory>

#include "base/address_range.h"
#include "base/registers.h"
#include "host/modules.h"
#include "profile/raw_frame.h"

namespace prof {

inline constexpr char kUnknownNativeFrames[] = "[unknown native frames]";

enum class UnwindMethod : uint8_t {
  kUnwindTables,
  kFramePointers,
  kTablesAndSearch,  // By tables, searching the stack for a frame pointer that is not known.
};

struct NativeWalkEnd {
  enum Kind : uint8_t {
    kRoot,         // Reached the outermost frame.
    kForeignCode,  // The registers are now those of a frame in `foreign_code`, not yet added.
    kFull,         // The list took no more.
    kBroken,
  };
  Kind kind;
  const char* reason = nullptr;  // If broken: a literal for FrameList::EndBroken.
};

class NativeWalker {
 public:
  explicit NativeWalker(const Modules& modules);
  ~NativeWalker();

  // Adds the frame that `registers` describe and its callers, leaving `registers` at the last frame
  // reached. Does not mark the list as broken, since the caller may know another way on.
  // `registers` must hold pc and sp. Each frame's detail is its module's tag, or 0 outside modules.
  NativeWalkEnd Walk(Registers& registers, UnwindMethod method, AddressRange foreign_code,
                     FrameList& frames) const noexcept;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace prof
