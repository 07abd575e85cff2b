#include <cpuid.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>

#include "base/saved_errno.h"
#include "base/thread_local.h"
#include "engines/window/call_watch.h"
#include "engines/window/jump_sites_x86_64.h"
#include "host/own_thread.h"
#include "host/proc_files.h"
#include "host/signals.h"

// A stub calls prof_on_watched_call in the middle of a function, so all registers and flags
// are kept, in as much stack as the loader takes to bind a call. Above the return address are the
// site's address plus 1, and the function's red zone. To an unwinder, the site is the caller.
asm(R"(
  .pushsection .bss
  .p2align 3
  .globl prof_saved_state_size, prof_call_reporter
  .hidden prof_saved_state_size, prof_call_reporter
prof_saved_state_size: .zero 8
prof_call_reporter: .zero 8
  .popsection

  .pushsection .text.prof_on_watched_call, "ax", @progbits
  .globl prof_on_watched_call
  .hidden prof_on_watched_call
  .type prof_on_watched_call, @function
prof_on_watched_call:
  .cfi_startproc
  .cfi_def_cfa_offset 144
  .cfi_offset %rip, -136
  endbr64
  pushq %rbp
  .cfi_def_cfa_offset 152
  .cfi_offset %rbp, -152
  movq %rsp, %rbp
  .cfi_def_cfa_register %rbp
  pushfq
  .irp name, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
    pushq %\name
  .endr
  cld
  subq prof_saved_state_size(%rip), %rsp
  andq $-64, %rsp
  xorl %edx, %edx
  .irp offset, 512, 520, 528, 536, 544, 552, 560, 568
    movq %rdx, \offset(%rsp)
  .endr
  movl $0xe6, %eax
  xsave64 (%rsp)
  movq 16(%rbp), %rdi
  decq %rdi
  call *prof_call_reporter(%rip)
  xorl %edx, %edx
  movl $0xe6, %eax
  xrstor64 (%rsp)
  leaq -80(%rbp), %rsp
  .irp name, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax
    popq %\name
  .endr
  popfq
  popq %rbp
  .cfi_def_cfa %rsp, 144
  .cfi_restore %rbp
  ret
  .cfi_endproc
  .size prof_on_watched_call, . - prof_on_watched_call
  .popsection
)");

extern "C" {
[[gnu::visibility("hidden")]] void prof_on_watched_call();
[[gnu::visibility("hidden")]] extern uint64_t prof_saved_state_size;
[[gnu::visibility("hidden")]] extern void (*prof_call_reporter)(uintptr_t site) noexcept;
}

namespace prof {
namespace {

constexpr size_t kStubBytes = 96;
constexpr int64_t kPlacesToTry = 512;

struct Stub {
  uintptr_t site;
  InstructionBytes bytes;
  uintptr_t code;
};
// For the next recording. A thread may be in a stub at any time, so none is ever unmapped.
constinit std::array<Stub, 64> stubs{};
constinit std::atomic<size_t> stub_count{0};
constinit CallObserver call_observer = nullptr;
PROF_THREAD_LOCAL bool is_reporting = false;

// The function may be one that we call ourselves.
void ReportCall(uintptr_t site) noexcept {
  if (is_reporting || OnOwnThread() || InSignalHandler()) return;
  is_reporting = true;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  {
    const SavedErrno saved_errno;
    call_observer(site);
  }
  std::atomic_signal_fence(std::memory_order_seq_cst);
  is_reporting = false;
}

// For the vector registers, which are the parts 0xe6 of XSAVE's. 0 without that instruction.
uint64_t SavedStateSize() {
  unsigned size = 0;
  unsigned offset = 0;
  unsigned features = 0;
  unsigned unused = 0;
  if (__get_cpuid(1, &size, &offset, &features, &unused) == 0 || (features & bit_OSXSAVE) == 0)
    return 0;
  uint64_t end = 576;
  for (const unsigned part : {2, 5, 6, 7}) {
    if (__get_cpuid_count(0xd, part, &size, &offset, &features, &unused) != 0)
      end = std::max<uint64_t>(end, offset + size);
  }
  return end;
}

std::optional<std::string> AssembleStub(const JumpSite& site, uintptr_t at) {
  std::string code;
  const auto put = [&](absl::string_view opcode, size_t operand) {
    const auto field = static_cast<int32_t>(operand);
    code.append(opcode.data(), opcode.size());
    code.append(reinterpret_cast<const char*>(&field), sizeof field);
  };
  const std::array<uintptr_t, 2> words = {site.address + 1,
                                          reinterpret_cast<uintptr_t>(&prof_on_watched_call)};
  constexpr size_t kWordsAt = kStubBytes - sizeof words;
  const size_t skipped = site.is_call() ? 120 : 128;  // A call has pushed a word.
  put("\x48\x8d\xa4\x24", -skipped);                  // lea rsp, [rsp - skipped]
  put("\xff\x35", kWordsAt - (code.size() + 6));      // push [words]
  put("\xff\x15", kWordsAt + 8 - (code.size() + 6));  // call [words + 8]
  put("\x48\x8d\xa4\x24", skipped + 8);
  const std::optional<std::string> moved = site.MovedTo(at + code.size());
  if (!moved) return std::nullopt;
  code += *moved;
  code.resize(kWordsAt, '\xcc');
  return code.append(reinterpret_cast<const char*>(words.data()), sizeof words);
}

// Not where the heap or the main thread's stack may grow, nor where a null pointer may lead.
bool IsOutOfTheWay(int64_t place) {
  constexpr uint64_t kHeapRoom = uint64_t{1} << 30;
  constexpr int64_t kMargin = int64_t{1} << 20;
  rlimit stack{};
  getrlimit(RLIMIT_STACK, &stack);
  const uint64_t stack_room =
      std::clamp<uint64_t>(stack.rlim_cur, 128 * kMargin, uint64_t{1} << 36);
  const auto address = static_cast<uint64_t>(place);
  const auto heap_end = reinterpret_cast<uintptr_t>(sbrk(0));
  return place >= kMargin && address + kMargin - heap_end > kHeapRoom &&
         getauxval(AT_EXECFN) - address > stack_room + 2 * kMargin;
}

// 0 if there is no room for it.
StatusOr<uintptr_t> MakeStubAt(const JumpSite& site, uintptr_t at) {
  const std::optional<std::string> code = AssembleStub(site, at);
  if (!code) return uintptr_t{0};
  void* const wanted = reinterpret_cast<void*>(at - at % getpagesize());
  const size_t size = at % getpagesize() + kStubBytes;
  void* const pages =
      mmap(wanted, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return ErrnoToStatus(errno, "cannot map memory");
  StatusOr<uintptr_t> made = uintptr_t{0};
  if (pages == wanted) {
    code->copy(reinterpret_cast<char*>(at), code->size());
    if (mprotect(pages, size, PROT_READ | PROT_EXEC) == 0) return at;
    made = RefusalToExecute(errno);
  }
  munmap(pages, size);
  return made;
}

StatusOr<uintptr_t> StubFor(const JumpSite& site) {
  const size_t count = stub_count.load();
  for (const Stub& stub : std::span(stubs).first(count)) {
    if (stub.site == site.address && stub.bytes == site.bytes) return stub.code;
  }
  const int64_t step = std::max<int64_t>(
      (site.highest_target() - site.lowest_target()) / kPlacesToTry, getpagesize());
  for (int64_t place = site.lowest_target(); place <= site.highest_target(); place += step) {
    if (!IsOutOfTheWay(place)) continue;
    StatusOr<uintptr_t> code = MakeStubAt(site, place);
    if (code.ok() && *code == 0) continue;
    if (code.ok() && count < stubs.size()) {
      stubs[count] = {site.address, site.bytes, *code};
      stub_count.store(count + 1);
    }
    return code;
  }
  return uintptr_t{0};
}

}  // namespace

StatusOr<CodeChange> PrepareCallWatch(const FoundSymbol& function, CallObserver observer) {
  if (call_observer == nullptr) {
    prof_saved_state_size = SavedStateSize();
    prof_call_reporter = ReportCall;
    call_observer = observer;
  }
  if (prof_saved_state_size == 0) return Failure("this processor lacks the XSAVE instruction");
  const bool is_debugged = ShowsDebugger(ReadThreadStatus());
  for (const JumpSite& site : FindJumpSites(function.address, function.size)) {
    if (site.is_short() && is_debugged)
      return Failure("it begins with short instructions, which is not safe beside a debugger");
    const StatusOr<uintptr_t> stub = StubFor(site);
    if (!stub.ok()) return stub.status();
    if (*stub == 0) continue;
    return CodeChange{site.address, site.JumpTo(*stub), function.path,
                      function.file_offset + (site.address - function.address)};
  }
  return Failure(
      "no jump fits among its first instructions, or a debugger or a probe is there; name a "
      "function that is called just before or after it");
}

}  // namespace prof
