// The native walker and namer, on real stacks of this process.

#include <absl/strings/str_cat.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <functional>
#include <random>
#include <thread>

#include "stacks/native/roots.h"
#include "tests/stacks/native_rig.h"
#include "tests/support/catch.h"
#include "tests/support/temp_folder.h"

namespace prof {
namespace {

constexpr char kRedChain[] = "Capture red_realigned red_varying red_recurse red_recurse chain ";

TEST_CASE_METHOD(Native, "A chain without frame pointers is walked to _start and named") {
  const FixtureLibrary library(FixturePath("red"));
  modules.Refresh();
  library.Entry("chain")(Capture, 2);
  const Stack cold = captured;
  CHECK(cold.end.kind == NativeWalkEnd::kRoot);
  CHECK_THAT(Names(cold), HasText(kRedChain));
  CHECK(FunctionOf(cold.frames.back()).name == "_start");

  const Function leaf = FunctionOf(cold.frames[0]);
  CHECK(leaf.name == "prof::Native::Capture");
  CHECK(leaf.signature == "()");
  CHECK(dictionary.all().frames[namer.Name(cold.frames[0], dictionary)].type == FrameType::kCpp);
  CHECK(FunctionOf(cold.frames[1]).owner == "libred.so");
  CHECK(FunctionOf(cold.frames[1]).build_id.size() == 40);

  library.Entry("chain")(Capture, 2);
  CHECK(Names(captured) == Names(cold));

  library.Entry("chain")(Capture, kMaxFrames);
  CHECK(captured.end.kind == NativeWalkEnd::kFull);
}

TEST_CASE_METHOD(Native, "A thread's stack ends in clone") {
  std::thread(Capture).join();
  CHECK(captured.end.kind == NativeWalkEnd::kRoot);
  const std::string root = FunctionOf(captured.frames.back()).name;
  CHECK((root == "clone" || root == "clone3"));

  // Also where libc has no symbol for it.
  for (const RawFrame& frame : captured.frames) {
    const char* name = RootNameAt(modules.FindCode(frame.address).value(), frame.address);
    CHECK((name != nullptr ? name : "") == (&frame == &captured.frames.back() ? root : ""));
  }
}

TEST_CASE_METHOD(Native, "Right after the clone system call, only the new thread is at its root") {
  // The instructions there have no unwind rules: mov $SYS_clone, %eax; syscall.
  const absl::string_view code(static_cast<const char*>(dlsym(RTLD_NEXT, "__clone")), 128);
  const size_t call = code.find(absl::string_view("\xb8\x38\0\0\0\x0f\x05", 7));
  REQUIRE(call != code.npos);
  Capture();
  alignas(16) const std::array<uintptr_t, 4> stack = {0, captured.frames.back().address + 1};
  Registers registers = RegistersAt(reinterpret_cast<uintptr_t>(&code[call + 7]), &stack[1]);
  constexpr int kRax = 0;
  registers.Set(kRax, 0);
  CHECK(Walk(registers).end.kind == NativeWalkEnd::kRoot);
  CHECK(Names(Walk(registers)) == "clone");
  registers.Set(kRax, 4242);
  CHECK(Names(Walk(registers)) == "clone _start");
}

constinit OracleStack loader_stack;
void TakeLoaderStack() { loader_stack.Take(); }
[[gnu::section(".preinit_array"), gnu::used]] void (*const kTakeLoaderStack)() = TakeLoaderStack;

TEST_CASE_METHOD(Native, "The loader's entry code is a root") {
  Registers registers = RegistersAt(loader_stack.pcs[loader_stack.size - 1] + 1, this);
  registers.set_interrupted(false);
  const Stack stack = Walk(registers);
  CHECK(stack.end.kind == NativeWalkEnd::kRoot);
  CHECK(Names(stack) == "_start");
  CHECK_THAT(FunctionOf(stack.frames[0]).owner, HasText("ld-"));
}

TEST_CASE_METHOD(Native, "A walk stops at foreign code with its callee-saved registers") {
  const FixtureLibrary library(FixturePath("red"));
  foreign_code = {library.AddressOf("marked"), library.AddressOf("marked_end")};
  modules.Refresh();
  library.Entry("marked")(Capture, 2);
  REQUIRE(captured.end.kind == NativeWalkEnd::kForeignCode);
  CHECK(FunctionOf(captured.frames.back()).name == "chain");
  CHECK(captured.last.fp() == 0x1111);
  CHECK(captured.last.Get(Registers::kR15) == 0x2222);
  CHECK_FALSE(captured.last.Has(0));
}

TEST_CASE_METHOD(Native, "A register that is not known is not used") {
  known_registers = 1U << Registers::kPc | 1U << Registers::kSp;
  Capture();  // Not optimised, so its frame is found through rbp.
  CHECK(captured.frames.size() == 1);
  REQUIRE(captured.end.kind == NativeWalkEnd::kBroken);
  CHECK(std::string(captured.end.reason) == "[broken: unknown register]");
}

TEST_CASE_METHOD(Native, "Code without unwind rules is stepped over, past a stale return address") {
  const FixtureLibrary library(FixturePath("red"));
  modules.Refresh();
  library.Entry("call_bare")(Capture, 0);
  CHECK_THAT(Names(captured), HasText("Capture bare_small call_bare "));
  CHECK(captured.end.kind == NativeWalkEnd::kRoot);
  library.Entry("call_bare")(Capture, 1);
  CHECK_THAT(Names(captured), HasText("Capture bare_large call_bare "));
  CHECK(captured.end.kind == NativeWalkEnd::kRoot);

  alignas(16) std::array<uintptr_t, 128> junk;
  junk.fill(library.AddressOf("marked") + 4);  // Code, but not after a call.
  const Stack stack = Walk(RegistersAt(library.AddressOf("bare_small"), &junk[1]));
  CHECK(Names(stack) == "bare_small");
  CHECK(stack.end.kind == NativeWalkEnd::kBroken);
}

TEST_CASE_METHOD(Native, "Generated code gets a frame, and is left by its frame pointer") {
  // push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret
  constexpr char kCode[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
  auto* page = static_cast<char*>(
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  memcpy(page + 64, kCode, sizeof kCode);
  REQUIRE(mprotect(page, 4096, PROT_READ | PROT_EXEC) == 0);
  reinterpret_cast<void (*)(void (*)())>(page + 64)(Capture);
  munmap(page, 4096);
  CHECK_THAT(Names(captured), HasText("Capture [unknown code] "));
  CHECK(captured.end.kind == NativeWalkEnd::kRoot);
}

TEST_CASE_METHOD(Native, "The frame pointer method walks code that keeps them") {
  const FixtureLibrary library(FixturePath("framed"));
  modules.Refresh();
  method = UnwindMethod::kFramePointers;
  library.Entry("chain")(Capture, 2);
  CHECK_THAT(Names(captured), HasText(kRedChain));
  CHECK(Walk(RegistersAt(library.AddressOf("chain"), this)).end.kind == NativeWalkEnd::kBroken);
}

TEST_CASE_METHOD(Native, "A walk crosses a signal frame, also from an alternate stack") {
  const FixtureLibrary library(FixturePath("red"));
  modules.Refresh();
  const int flags = GENERATE(0, SA_ONSTACK);
  std::array<char, 128 << 10> higher_stack;
  const stack_t alternate{.ss_sp = higher_stack.data(), .ss_size = higher_stack.size()};
  stack_t previous;
  REQUIRE(sigaltstack(&alternate, &previous) == 0);
  const ScopedHandler handler(SIGUSR1, [](int, siginfo_t*, void*) { Capture(); }, flags);
  library.Entry("chain")([] { raise(SIGUSR1); }, 2);
  sigaltstack(&previous, nullptr);
  CHECK_THAT(Names(captured), HasText(" red_realigned red_varying red_recurse red_recurse chain "));
  CHECK(captured.end.kind == NativeWalkEnd::kRoot);
}

TEST_CASE_METHOD(Native, "Garbage registers and stacks end a walk, with a reason") {
  std::mt19937_64 random(1);
  const auto loaded = modules.Loaded();
  std::vector<uintptr_t> stack(4096);
  const auto in_stack = [&] { return reinterpret_cast<uintptr_t>(&stack[random() % 4096]); };
  const auto garbage = [&]() -> uintptr_t {
    const AddressRange code = loaded[random() % loaded.size()]->code;
    const int kind = static_cast<int>(random() % 8);
    if (kind < 5) return code.begin + random() % (code.end - code.begin);
    return kind < 7 ? in_stack() : random() >> random() % 64;
  };
  std::generate(stack.begin(), stack.end(), garbage);
  int explained = 0;
  constexpr int kWalks = 10000;
  for (int i = 0; i < kWalks; ++i) {
    Registers registers;
    for (int number = 0; number < Registers::kCount; ++number) registers.Set(number, garbage());
    if (i % 8 != 0) registers.Set(Registers::kSp, in_stack());
    registers.set_interrupted(i % 3 != 0);
    method = i % 5 == 0 ? UnwindMethod::kFramePointers : UnwindMethod::kUnwindTables;
    const NativeWalkEnd end = Walk(registers).end;
    explained += (end.kind == NativeWalkEnd::kBroken) == (end.reason != nullptr) ? 1 : 0;
  }
  CHECK(explained == kWalks);
}

TEST_CASE_METHOD(Native, "Each of two libraries at one address keeps its own names") {
  const std::string suffix = GENERATE("", "_no_id");
  const bool refresh_between = GENERATE(false, true);
  const std::array paths = {FixturePath("red" + suffix), FixturePath("tan" + suffix)};
  std::array<Stack, 2> stacks;
  for (size_t i = 0; i < 2; ++i) {
    const FixtureLibrary library(paths[i]);
    if (i == 0 || refresh_between) modules.Refresh();
    library.Entry("chain")(Capture, 2);
    stacks[i] = captured;
    modules.Refresh();
  }
  modules.Refresh();
  REQUIRE(stacks[0].frames[1].address == stacks[1].frames[1].address);
  CHECK_THAT(Names(stacks[0]), HasText(kRedChain));
  CHECK_THAT(Names(stacks[1]), HasText("tan_realigned tan_varying tan_recurse tan_recurse chain "));
}

TEST_CASE_METHOD(Native, "A library that came and went unseen is shown as unloaded") {
  FixtureLibrary(FixturePath("red")).Entry("chain")(Capture, 1);
  const FixtureLibrary successor(FixturePath("tan"));
  modules.Refresh();
  CHECK(captured.end.kind == NativeWalkEnd::kRoot);
  CHECK_THAT(Names(captured), HasText("Capture [unloaded] [unloaded] [unloaded] [unloaded] "));
}

// What a frame with no symbol is called, if its function starts at `function` in `library`.
std::string OffsetName(const std::string& library, uintptr_t function) {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(function), &info);
  return absl::StrCat(library, "+0x",
                      absl::Hex(function - reinterpret_cast<uintptr_t>(info.dli_fbase)));
}

TEST_CASE_METHOD(Native, "A function with no symbol is named by its start, even once unloaded") {
  std::string expected;
  {
    const FixtureLibrary library(FixturePath("stripped"));
    modules.Refresh();
    library.Entry("chain")(Capture, 1);
    void* start =
        _Unwind_FindEnclosingFunction(reinterpret_cast<void*>(captured.frames[2].address));
    expected = OffsetName("libstripped.so", reinterpret_cast<uintptr_t>(start));
  }
  modules.Refresh();
  CHECK_THAT(Names(captured), HasText(expected + " red_recurse chain "));
  CHECK(FunctionOf(captured.frames[2]).build_id.size() == 40);
}

TEST_CASE_METHOD(Native, "A library that was replaced on disk keeps its own names") {
  const TempFolder folder;
  WriteFile(folder / "lib.so", ReadFile(FixturePath("red")));
  const FixtureLibrary library(folder / "lib.so");
  modules.Refresh();
  WriteFile(folder / "new.so", ReadFile(FixturePath("tan")));
  std::filesystem::rename(folder / "new.so", folder / "lib.so");
  library.Entry("chain")(Capture, 1);
  CHECK_THAT(Names(captured), HasText(" red_recurse chain "));
  // Local names take the file itself, and so the right to follow these links.
  const bool is_privileged =
      access(std::filesystem::directory_iterator("/proc/self/map_files")->path().c_str(), F_OK) ==
      0;
  CHECK_THAT(FunctionOf(captured.frames[2]).name,
             HasText(is_privileged ? "red_varying" : "lib.so+0x"));
}

TEST_CASE_METHOD(Native, "Rules from .debug_frame are used once the library has been named") {
  const FixtureLibrary library(FixturePath("no_tables"));
  modules.Refresh();
  NameAt(library.AddressOf("chain"));
  library.Entry("chain")(Capture, 2);
  CHECK_THAT(Names(captured), HasText(kRedChain));
  CHECK(captured.end.kind == NativeWalkEnd::kRoot);
  // No guess would recover these.
  foreign_code = {library.AddressOf("marked"), library.AddressOf("marked_end")};
  library.Entry("marked")(Capture, 2);
  CHECK(captured.last.Get(Registers::kR15) == 0x2222);
}

TEST_CASE_METHOD(Native, "The vDSO is named from memory") {
  void* vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);
  REQUIRE(vdso != nullptr);
  CHECK(NameAt(reinterpret_cast<uintptr_t>(dlsym(vdso, "__vdso_getcpu"))) == "getcpu");
  dlclose(vdso);
}

}  // namespace
}  // namespace prof
