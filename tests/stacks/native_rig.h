// The native walker and namer, set up to look at this process. Not for signal handlers, but for
// Capture() and OracleStack.
#pragma once

#include <absl/strings/str_join.h>
#include <unwind.h>

#include <array>
#include <csignal>
#include <string>
#include <vector>

#include "host/fault_guard.h"
#include "stacks/native/native_namer.h"
#include "stacks/native/native_walker.h"
#include "tests/stacks/native_fixture.h"

namespace prof {

inline constexpr size_t kMaxFrames = 256;

struct Stack {
  std::vector<RawFrame> frames;
  NativeWalkEnd end{NativeWalkEnd::kBroken};
  Registers last;
};

// What libgcc makes of the calling thread's stack, in the form of RawFrame::address.
struct OracleStack {
  void Take() {
    _Unwind_Backtrace(
        [](_Unwind_Context* context, void* argument) {
          auto& self = *static_cast<OracleStack*>(argument);
          int interrupted = 0;
          const uintptr_t pc = _Unwind_GetIPInfo(context, &interrupted);
          if (pc == 0 || self.size == kMaxFrames) return _URC_END_OF_STACK;
          self.pcs[self.size++] = interrupted != 0 ? pc : pc - 1;
          return _URC_NO_REASON;
        },
        this);
  }

  std::array<uintptr_t, kMaxFrames> pcs{};
  size_t size = 0;
};

class Native {
 public:
  Native() {
    InstallFaultGuard();
    modules.Refresh();
    captured.frames.reserve(kMaxFrames);  // Capture() may run in a signal handler.
    current = this;
  }

  void WalkInto(Stack& stack, const Registers& registers) const {
    stack.frames.resize(kMaxFrames);
    stack.last = registers;
    FrameList frames(stack.frames);
    stack.end = walker.Walk(stack.last, method, foreign_code, frames);
    stack.frames.resize(frames.size());
  }
  Stack Walk(const Registers& registers) const {
    Stack stack;
    WalkInto(stack, registers);
    return stack;
  }

  // A callback for the fixtures, which walks its own stack into `captured`.
  static void Capture() {
    ucontext_t context{};
    getcontext(&context);
    Registers registers = Registers::FromContext(context);
    registers.set_interrupted(false);
    registers.KeepOnly(current->known_registers);
    current->WalkInto(current->captured, registers);
  }

  Function FunctionOf(const RawFrame& frame) {
    const FrameId id = namer.Name(frame, dictionary);
    return dictionary.all().functions[dictionary.all().frames[id].function];
  }
  RawFrame FrameAt(uintptr_t pc) const {
    return {pc, modules.FindCode(pc).value_or(ModuleCode{}).tag, RawFrameKind::kNative};
  }
  std::string NameAt(uintptr_t pc) { return FunctionOf(FrameAt(pc)).name; }

  // Leaf first.
  std::string Names(const Stack& stack) {
    return absl::StrJoin(stack.frames, " ", [this](std::string* text, const RawFrame& frame) {
      *text += FunctionOf(frame).name;
    });
  }

  static inline Native* current = nullptr;
  Modules modules;
  NativeWalker walker{modules};
  NativeNamer namer{modules};
  Dictionary dictionary;
  UnwindMethod method = UnwindMethod::kUnwindTables;
  AddressRange foreign_code;
  uint32_t known_registers = ~0U;
  Stack captured;
};

class ScopedHandler {
 public:
  ScopedHandler(int signo, void (*handler)(int, siginfo_t*, void*), int flags = 0) : signo_(signo) {
    struct sigaction action{};
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | SA_RESTART | flags;
    sigaction(signo, &action, &previous_);
  }
  ~ScopedHandler() { sigaction(signo_, &previous_, nullptr); }

 private:
  int signo_;
  struct sigaction previous_{};
};

inline Registers RegistersAt(uintptr_t pc, const void* sp) {
  Registers registers;
  registers.Set(Registers::kPc, pc);
  registers.Set(Registers::kSp, reinterpret_cast<uintptr_t>(sp));
  registers.set_interrupted(true);
  return registers;
}

}  // namespace prof
