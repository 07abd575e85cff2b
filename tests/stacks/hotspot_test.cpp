// The parts of the HotSpot walker that need no JVM: machine code comes from the assembler, and the
// VM's structures are small models. The end-to-end tests run the walker in real JVMs.

#include <array>
#include <cstddef>
#include <cstring>
#include <random>
#include <string>
#include <vector>

#include "host/fault_guard.h"
#include "stacks/hotspot/instruction_x86_64.h"
#include "stacks/hotspot/java_frames.h"
#include "stacks/hotspot/java_namer.h"
#include "stacks/hotspot/java_walker.h"
#include "tests/support/catch.h"

// Both tables end with 0. The first lists where each instruction starts, and then the end. The
// second lists pairs: an instruction of a compiled method, and how many bytes of the method's
// 48-byte frame are on the stack before it runs.
asm(R"(
  .macro LISTED instruction:vararg
    1: \instruction
    .pushsection .data.prof_test_tables, "aw"
    .quad 1b
    .popsection
  .endm
  .macro AT depth, instruction:vararg
    LISTED \instruction
    .pushsection .data.prof_test_tables, "aw"
    .quad \depth
    .popsection
  .endm
  .macro TABLE name
    .pushsection .data.prof_test_tables, "aw"
    .quad 0
    \name:
    .popsection
  .endm

  .pushsection .rodata
  TABLE prof_test_instructions
  LISTED push %r13
  LISTED movabs $0x1122334455667788, %r10
  LISTED mov $7, %ecx
  LISTED movw $7, 8(%rsp)
  LISTED mov %eax, -0x14000(%rsp)
  LISTED lea -8(%rsp,%rcx,8), %r14
  LISTED mov 0x1000(,%rax,8), %rbx
  LISTED test %eax, 0x100(%rip)
  LISTED testb $1, 4(%r12)
  LISTED testl $0x10000, (%r13)
  LISTED negq %rax
  LISTED lock cmpxchg %rbx, (%rdi)
  LISTED imul $1000, %rax, %rdx
  LISTED nopw 0x100(%rax,%rax,1)
  LISTED pshufd $3, %xmm1, %xmm9
  LISTED pshufb %xmm1, %xmm2
  LISTED pclmulqdq $1, 16(%rax), %xmm2
  LISTED vzeroupper
  LISTED vmovdqu %ymm8, 0x200(%rsp)
  LISTED vinserti128 $1, %xmm1, %ymm2, %ymm3
  LISTED vpsrld $3, %ymm1, %ymm2
  LISTED vmovdqu64 64(%rdi,%rdx,8), %zmm17
  LISTED vpternlogd $0x96, %zmm1, %zmm2, %zmm3
  LISTED kmovq %k1, 8(%rsp)
  LISTED fxsave64 (%rsp)
  LISTED jmp *(%r10,%rbx,8)
  LISTED

  TABLE prof_test_depths
  prof_test_method:
  AT 8, mov %eax, -0x14000(%rsp)
  AT 8, push %rbp
  AT 16, sub $32, %rsp
  prof_test_frame_complete:
  AT 48, call prof_test_method
  prof_test_return_address:
  AT 48, push %rsi
  AT 56, push %rdi
  AT 64, call prof_test_method
  AT 64, pop %rdi
  AT 56, pop %rsi
  AT 48, dec %ecx
  AT 48, jne prof_test_return_address
  AT 48, add $32, %rsp
  AT 16, pop %rbp
  AT 8, cmp 0x28(%r15), %rsp
  AT 8, ja 2f
  AT 8, ret
  2:
  AT 8, mov %r10, 0x358(%r15)
  AT 8, jmp .+0x10000
  prof_test_method_end:
  .zero 16
  TABLE prof_test_end
  .popsection
)");

extern "C" {
extern const uintptr_t prof_test_instructions[];
extern const uintptr_t prof_test_depths[];
extern const char prof_test_method[];
extern const char prof_test_frame_complete[];
extern const char prof_test_return_address[];
extern const char prof_test_method_end[];
}

namespace prof {
namespace {

template <typename T>
uintptr_t AddressOf(const T& object) {
  return reinterpret_cast<uintptr_t>(&object);
}

int OffsetIn(const void* object, const void* field) {
  return static_cast<int>(static_cast<const char*>(field) - static_cast<const char*>(object));
}

// One compiled method, Shop.sell, which also runs interpreted.
struct ModelVm {
  static constexpr int kFrameBytes = 48;
  static constexpr uintptr_t kCallStubReturn = 0x1234;

  struct Symbol {
    uint16_t length;
    std::array<char, 14> body;
  };
  Symbol class_name{4, {"Shop"}}, name{4, {"sell"}}, signature{3, {"()V"}};
  uintptr_t next_loader = 0;  // All there is to the loader.
  uintptr_t first_loader = AddressOf(next_loader);
  std::array<uintptr_t, 2> klass = {AddressOf(class_name), first_loader};
  std::array<uintptr_t, 3> pool = {AddressOf(klass), AddressOf(name), AddressOf(signature)};
  struct {
    uintptr_t pool;
    uint16_t flags = 1, code_size = 8, name_index = 0, signature_index = 1;
    std::array<uint8_t, 8> bytecodes{};
    // Line 10 from index 0, as a long entry; line 12 from index 5.
    std::array<uint8_t, 8> lines = {255, 0, 20, 5 << 3 | 2, 0};
  } const_method{AddressOf(pool)};
  std::array<uintptr_t, 2> method = {AddressOf(const_method), 1};

  struct {
    uintptr_t used = 1;
    const char* name = "nmethod";
    uintptr_t method = 0, code_begin = 0, nothing = 0;
    int32_t size = 0, frame_words = kFrameBytes / kWord, frame_complete = 0, stubs = 0, id = 77;
    int32_t level = 4;
    std::array<char, 128> code{};
  } block;
  std::array<uint8_t, 8> segment_map = {0, 1, 2, 3, 4, 5, 6, 7};
  std::array<uintptr_t, 5> heap = {AddressOf(block), AddressOf(block) + sizeof block,
                                   AddressOf(segment_map), AddressOf(segment_map) + 8, 6};
  uintptr_t heap_pointer = AddressOf(heap);
  uintptr_t no_interpreter = 0;
  uintptr_t call_stub_return = kCallStubReturn;
  VmLayout vm{};

  ModelVm() {
    InstallFaultGuard();
    const auto in_blob = [&](const auto& field) {
      return static_cast<int>(AddressOf(field) - AddressOf(block.name));
    };
    const int code_size = OffsetIn(prof_test_method, prof_test_method_end);
    std::memcpy(block.code.data(), prof_test_method, code_size);
    block.method = AddressOf(method);
    block.code_begin = AddressOf(block.code);
    block.size = sizeof block - kWord;
    block.frame_complete = OffsetIn(prof_test_method, prof_test_frame_complete);
    block.stubs = in_blob(block.code) + code_size;

    vm.java_version = 17;
    vm.anchor = {0, 8, 16, 8};
    vm.code_heap = {AddressOf(heap_pointer), 0, 0, 0, 16, 32, 0, 8, 8, 0, kWord};
    vm.interpreter.queue = AddressOf(no_interpreter);
    vm.call_stub_return = AddressOf(call_stub_return);
    vm.blob = {0,
               in_blob(block.size),
               -1,
               in_blob(block.frame_words),
               in_blob(block.frame_complete),
               4,
               {in_blob(block.code_begin), true},
               -1};
    vm.nmethod.size = in_blob(block.code);
    vm.nmethod.method = in_blob(block.method);
    vm.nmethod.compile_id = in_blob(block.id);
    vm.nmethod.level = in_blob(block.level);
    vm.nmethod.stubs = in_blob(block.stubs);
    vm.nmethod.verified_entry = in_blob(block.code_begin);
    vm.nmethod.deopt_handler = {in_blob(block.nothing), true};
    vm.nmethod.deopt_method_handle_handler = vm.nmethod.deopt_handler;
    vm.method = {0, 8};
    vm.const_method = {16, 0, 8, 10, 12, 14};
    vm.pool = {8, 0};
    vm.klass = {0, 8, -1};
    vm.loader = {AddressOf(first_loader), 0, -1};
    vm.symbol = {0, 2};
  }

  // Where an address in the assembled method lies in the model's copy.
  uintptr_t Pc(uintptr_t assembled) const {
    return block.code_begin + (assembled - AddressOf(prof_test_method));
  }
};

std::string Describe(const Dictionary& dictionary, FrameId id) {
  const Frame& frame = dictionary.all().frames[id];
  const Function& function = dictionary.all().functions[frame.function];
  if (function.kind == FunctionKind::kSynthetic) return function.name;
  return function.owner + "." + function.name + ":" + std::to_string(frame.line);
}

TEST_CASE("instructions are as long as the assembler made them") {
  for (const uintptr_t* start = prof_test_instructions; start[1] != 0; ++start) {
    INFO("instruction " << start - prof_test_instructions);
    InstructionBytes bytes{};
    std::memcpy(bytes.data(), reinterpret_cast<const void*>(*start), bytes.size());
    CHECK(DecodeInstruction(bytes).length == static_cast<int>(start[1] - start[0]));
  }
}

TEST_CASE("a compiled method can be left from every one of its instructions") {
  const ModelVm model;
  const CodeCache code(model.vm);
  const uintptr_t return_address = model.Pc(AddressOf(prof_test_return_address));
  for (const uintptr_t* row = prof_test_depths; row[0] != 0; row += 2) {
    INFO("instruction " << (row - prof_test_depths) / 2);
    // Stale return addresses lie everywhere, so only the right sp tells a right answer.
    alignas(16) std::array<uintptr_t, 32> stack{};
    stack.fill(return_address);
    const uintptr_t caller_sp = AddressOf(stack[16]);
    Registers registers;
    registers.Set(Registers::kPc, model.Pc(row[0]));
    registers.Set(Registers::kSp, caller_sp - row[1]);
    registers.set_interrupted(true);

    const TopFrameUnwinder unwinder(code, {AddressOf(stack), AddressOf(stack) + sizeof stack});
    CHECK(unwinder.LeaveCompiled(code.Find(registers.pc()), registers) != TopFrame::kUnknown);
    CHECK(registers.sp() == caller_sp);
  }
}

TEST_CASE("a Java walk succeeds only by reaching an entry frame") {
  const ModelVm model;
  const CodeCache code(model.vm);
  const uintptr_t pc = model.Pc(AddressOf(prof_test_return_address));
  std::array<uintptr_t, 40> stack{};
  std::array<RawFrame, 8> storage{};
  const auto walk = [&] {
    FrameList frames(storage);
    const JavaWalkEnd end =
        JavaWalker(code, AddressOf(stack), frames).WalkFrom({pc, AddressOf(stack)});
    return std::pair(end.kind, frames.size());
  };

  SECTION("two frames and the call stub") {
    stack[5] = pc;
    stack[10] = AddressOf(stack[24]);  // The stub's frame pointer.
    stack[11] = ModelVm::kCallStubReturn;
    stack[18] = AddressOf(stack[30]);  // Its call wrapper, whose anchor is empty.
    CHECK(walk() == std::pair(JavaWalkEnd::kEntry, size_t{2}));
  }
  SECTION("garbage") {
    std::mt19937_64 random(1);
    for (int i = 0; i < 1000; ++i) {
      for (uintptr_t& word : stack) word = AddressOf(model.block) + random() % 512;
      stack[35] = random();
      REQUIRE(walk().first == JavaWalkEnd::kBroken);
    }
  }
}

TEST_CASE("a Java frame gets its own name or none") {
  ModelVm model;
  const uintptr_t pc = model.Pc(AddressOf(prof_test_method));
  const RawFrame compiled =
      CompiledFrame(CodeCache(model.vm).Find(pc), pc, CompiledPc::kOutsideBody);
  const uint16_t fingerprint = MethodFingerprint(model.vm, AddressOf(model.const_method));
  Dictionary dictionary;
  JavaNamer namer;
  const auto name_interpreted = [&](uint16_t bci) {
    namer.BeginRound();
    const RawFrame frame = InterpretedFrame(AddressOf(model.method), fingerprint, bci);
    return Describe(dictionary, namer.NameInterpreted(model.vm, frame, dictionary));
  };
  const auto name_compiled = [&] {
    std::vector<FrameId> ids;
    namer.NameCompiled(model.vm, compiled, dictionary, ids);
    return Describe(dictionary, ids.at(0));
  };
  REQUIRE(name_interpreted(4) == "Shop.sell:10");
  REQUIRE(name_interpreted(5) == "Shop.sell:12");
  REQUIRE(name_compiled() == "Shop.sell:0");

  SECTION("its code was freed") {
    model.block.used = 0;
    CHECK(name_compiled() == kUnloadedFrame);
  }
  SECTION("other code took its place") {
    ++model.block.id;
    CHECK(name_compiled() == kUnloadedFrame);
  }
  SECTION("another class took its place") {
    // A fingerprint has 16 bits, so one name in 65,536 would match.
    const std::array<ModelVm::Symbol, 2> others = {{{4, {"Bank"}}, {4, {"Bank"}}}};
    model.klass[0] = AddressOf(others[0]);
    if (MethodFingerprint(model.vm, AddressOf(model.const_method)) == fingerprint) {
      model.klass[0] = AddressOf(others[1]);
    }
    CHECK(name_interpreted(4) == kUnloadedFrame);
  }
  SECTION("its loader has gone and its name was reused") {
    model.first_loader = 0;
    model.name = {3, {"buy"}};
    CHECK(name_interpreted(4) == kUnloadedFrame);
  }
  SECTION("its metadata was unmapped") {
    model.method[0] = 16;
    CHECK(name_interpreted(4) == kUnloadedFrame);
  }
}

TEST_CASE("hidden classes are named as in stack traces") {
  CHECK(ClassName("a/B$$Lambda+0x00007f0001000a08") == "a/B$$Lambda/0x00007f0001000a08");
  CHECK(ClassName("a/B$$Lambda$1.0x0000000800c01000") == "a/B$$Lambda$1/0x0000000800c01000");
  CHECK(ClassName("a/Plus+0x1") == "a/Plus+0x1");
}

}  // namespace
}  // namespace prof
