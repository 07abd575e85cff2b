// The native walker in signal handlers, against libgcc's unwinder and libunwind.

#define UNW_LOCAL_ONLY
#include <libunwind.h>
#include <sys/time.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "base/clock.h"
#include "tests/stacks/native_rig.h"

namespace prof {
namespace {

// Sanitizers delay signals, or cannot be re-entered, and they enlarge frames.
#if !defined(__SANITIZE_THREAD__) && !defined(__SANITIZE_ADDRESS__)

// Linking it would replace libgcc's unwinder, for exceptions too.
class Libunwind {
 public:
  Libunwind() { REQUIRE(init_ != nullptr); }

  void Take(void* context, OracleStack& stack) const {
    unw_cursor_t cursor;
    init_(&cursor, static_cast<unw_context_t*>(context), UNW_INIT_SIGNAL_FRAME);
    do {
      unw_word_t pc = 0;
      get_(&cursor, UNW_REG_IP, &pc);
      stack.pcs[stack.size] = stack.size == 0 ? pc : pc - 1;
    } while (++stack.size < kMaxFrames && step_(&cursor) > 0);
  }

 private:
#define QUOTED(name) #name
#define LOADED(name) reinterpret_cast<decltype(&(name))>(dlsym(library_, QUOTED(name)))
  void* library_ = dlopen("libunwind.so.8", RTLD_NOW | RTLD_LOCAL);
  decltype(&unw_init_local2) init_ = LOADED(unw_init_local2);
  decltype(&unw_get_reg) get_ = LOADED(unw_get_reg);
  decltype(&unw_step) step_ = LOADED(unw_step);
};

class Comparison : public Native {
 public:
  Comparison() {
    modules.Refresh();
    compared = 0;
    differing_pc = 0;
    libunwind = nullptr;
  }

  static void Compare(int /*signo*/, siginfo_t* /*info*/, void* context) {
    Registers registers = Registers::FromContext(*static_cast<ucontext_t*>(context));
    const uintptr_t pc = registers.pc();
    std::array<RawFrame, kMaxFrames> storage;
    FrameList frames(storage);
    const NativeWalkEnd end = current->walker.Walk(registers, current->method, {}, frames);
    OracleStack oracle;
    libunwind != nullptr ? libunwind->Take(context, oracle) : oracle.Take();
    const auto last = oracle.pcs.begin() + oracle.size;
    const bool same = std::equal(
        std::find(oracle.pcs.begin(), last, pc), last, frames.frames().begin(),
        frames.frames().end(),
        [](uintptr_t expected, const RawFrame& frame) { return expected == frame.address; });
    if (!same || end.kind != NativeWalkEnd::kRoot) differing_pc = pc;
    ++compared;
  }

  // Runs through the vDSO, libc's assembly and its callbacks.
  static void Work() {
    std::array<char, 64> text{};
    snprintf(text.data(), text.size(), "%f", static_cast<double>(MonotonicNanos()));
    qsort(text.data(), 8, 1, [](const void* a, const void* b) { return memcmp(a, b, 1); });
  }

  void CheckAllAgreed() {
    INFO("differs in " << NameAt(differing_pc));
    CHECK(differing_pc == 0);
  }

  static inline const Libunwind* libunwind;
  static inline std::atomic<int> compared;
  static inline std::atomic<uintptr_t> differing_pc;
  const FixtureLibrary library{FixturePath("red")};
};

TEST_CASE_METHOD(Comparison, "Walks agree with libgcc's and libunwind's at random interruptions") {
  const Libunwind other;
  if (GENERATE(false, true)) libunwind = &other;
  const ScopedHandler handler(SIGALRM, Compare);
  const FixtureLibrary::EntryPoint chain = library.Entry("chain");
  itimerval timer{{0, 500}, {0, 500}};
  setitimer(ITIMER_REAL, &timer, nullptr);
  while (compared < 1000) chain(Work, 10);
  timer = {};
  setitimer(ITIMER_REAL, &timer, nullptr);
  CheckAllAgreed();
}

[[gnu::noinline]] void ToggleSingleStep() {
  // Flips the trap flag. rbp keeps the frame findable while rsp moves.
  asm volatile("sub $128, %%rsp; pushf; xorq $0x100, (%%rsp); popf; add $128, %%rsp" ::: "cc");
}

TEST_CASE_METHOD(Comparison, "Walks agree with libgcc's at every instruction, lazy binding too") {
  const ScopedHandler handler(SIGTRAP, Compare);
  const FixtureLibrary::EntryPoint chain = library.Entry("chain");
  const FixtureLibrary::EntryPoint through_rax = library.Entry("through_rax");
  ToggleSingleStep();
  through_rax(nullptr, 0);
  // Not Work(): the vDSO starts again whenever the clock ticks, and so would never finish.
  chain([] { static_cast<void>(std::to_string(1.5)); }, 2);
  ToggleSingleStep();
  CHECK(compared > 1000);
  CheckAllAgreed();
}

TEST_CASE_METHOD(Native, "A cold walk needs under 2 KB of stack") {
  constexpr char kPaint = 0x5a;
  static uintptr_t handler_sp;
  static NativeWalkEnd end;
  const FixtureLibrary library(FixturePath("red"));  // Not in the snapshot: the longest path.
  const ScopedHandler handler(
      SIGUSR1,
      [](int, siginfo_t*, void* context) {
        std::array<RawFrame, kMaxFrames> storage;
        FrameList frames(storage);
        Registers registers = Registers::FromContext(*static_cast<ucontext_t*>(context));
        asm volatile("mov %%rsp, %0" : "=r"(handler_sp));
        end = current->walker.Walk(registers, current->method, {}, frames);
      },
      SA_ONSTACK);
  std::vector<char> stack(64 << 10);
  const stack_t alternate{.ss_sp = stack.data(), .ss_size = stack.size()};
  stack_t previous;
  REQUIRE(sigaltstack(&alternate, &previous) == 0);
  // The first walk has libc's functions bound, as they are in the library from the start.
  library.Entry("call_bare")([] { raise(SIGUSR1); }, 0);
  std::fill(stack.begin(), stack.end(), kPaint);
  library.Entry("call_bare")([] { raise(SIGUSR1); }, 0);
  library.Entry("chain")([] { raise(SIGUSR1); }, 2);
  sigaltstack(&previous, nullptr);
  const char& deepest =
      *std::find_if(stack.begin(), stack.end(), [](char c) { return c != kPaint; });
  CHECK(end.kind == NativeWalkEnd::kRoot);
  CHECK(handler_sp - reinterpret_cast<uintptr_t>(&deepest) < 2048);
}

#endif

}  // namespace
}  // namespace prof
