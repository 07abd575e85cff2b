#include <absl/strings/str_cat.h>
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>
#include <string>

#include "base/safe_memory.h"
#include "base/saved_errno.h"
#include "binary/elf_file.h"
#include "host/own_thread.h"
#include "host/tlab_hooks.h"

namespace prof {
namespace {

constexpr size_t kJumpBytes = 12;
constexpr size_t kResumeBytes = 64;  // Room for one function's moved prologue and the jump back.

enum Event : uint8_t { kNewTlab, kOutsideTlab, kEventCount };
// Those of JDK 8, of 11, and of later releases. All take the same registers.
constexpr std::array<const char*, kEventCount> kSymbols[] = {
    {"_ZN11AllocTracer33send_allocation_in_new_tlab_eventE11KlassHandleP8HeapWordmmP6Thread",
     "_ZN11AllocTracer34send_allocation_outside_tlab_eventE11KlassHandleP8HeapWordmP6Thread"},
    {"_ZN11AllocTracer27send_allocation_in_new_tlabEP5KlassP8HeapWordmmP6Thread",
     "_ZN11AllocTracer28send_allocation_outside_tlabEP5KlassP8HeapWordmP6Thread"},
    {"_ZN11AllocTracer27send_allocation_in_new_tlabEP5KlassPP12HeapWordImplmmP10JavaThread",
     "_ZN11AllocTracer28send_allocation_outside_tlabEP5KlassPP12HeapWordImplmP10JavaThread"}};
using Addresses = std::array<uintptr_t, kEventCount>;

// Written once, before the safepoint that publishes them.
TlabObserver observe = nullptr;
constinit Addresses originals{};
constinit bool installed = false;

void OnNewTlab(uintptr_t klass, void* object, size_t tlab_bytes, size_t bytes, void* thread) {
  {
    const SavedErrno saved_errno;
    observe(klass, bytes, tlab_bytes);
  }
  reinterpret_cast<decltype(&OnNewTlab)>(originals[kNewTlab])(klass, object, tlab_bytes, bytes,
                                                              thread);
}

void OnOutsideTlab(uintptr_t klass, void* object, size_t bytes, void* thread) {
  {
    const SavedErrno saved_errno;
    observe(klass, bytes, bytes);
  }
  reinterpret_cast<decltype(&OnOutsideTlab)>(originals[kOutsideTlab])(klass, object, bytes, thread);
}

// In the file's own addresses; 0 where there is no such symbol.
Addresses FindSymbols(const ElfFile* file) {
  Addresses found{};
  const Elf64_Shdr* symbols = file != nullptr ? file->FindSectionOfType(SHT_SYMTAB) : nullptr;
  const Elf64_Shdr* strings = symbols != nullptr ? file->LinkOf(*symbols) : nullptr;
  if (strings == nullptr) return found;
  const AddressRange names = file->Contents(*strings);
  std::string name;
  file->ForEach<Elf64_Sym>(*symbols, [&](const Elf64_Sym& symbol) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_size < kResumeBytes) return;
    ReadString(names, names.begin + symbol.st_name, name);
    for (const auto& of_release : kSymbols) {
      for (size_t i = 0; i < kEventCount; ++i) {
        if (name == of_release[i]) found[i] = symbol.st_value;
      }
    }
  });
  return found;
}

// An upgrade may have replaced the file, or another tool may have patched the code.
bool IsAsInFile(const ElfFile& file, uintptr_t address, uintptr_t bias) {
  const Elf64_Shdr* text = file.FindSection(".text");
  if (text == nullptr) return false;
  std::array<uint8_t, kResumeBytes> stored{};
  std::array<uint8_t, kResumeBytes> loaded{};
  return SafeCopy(stored.data(), file.Contents(*text).begin + (address - text->sh_addr),
                  stored.size()) &&
         SafeCopy(loaded.data(), address + bias, loaded.size()) && stored == loaded;
}

StatusOr<Addresses> FindFunctions(const std::string& path, uintptr_t bias) {
  const std::unique_ptr<ElfFile> file = ElfFile::Open(path);
  if (file == nullptr) return Failure(absl::StrCat("cannot read ", path));
  Addresses found = FindSymbols(file.get());
  if (const std::string id = file->BuildId(); found[kNewTlab] == 0 && id.size() > 2) {
    found = FindSymbols(ElfFile::Open(absl::StrCat("/usr/lib/debug/.build-id/", id.substr(0, 2),
                                                   "/", id.substr(2), ".debug"))
                            .get());
  }
  for (uintptr_t& address : found) {
    if (address == 0) {
      return Failure(
          "this JVM's libjvm.so has no AllocTracer symbols; install its debug symbols (Debian and "
          "Ubuntu: openjdk-N-dbg, Red Hat: java-N-openjdk-debuginfo), or use a build of 8u262 "
          "or later that keeps them");
    }
    if (!IsAsInFile(*file, address, bias)) {
      return Failure(absl::StrCat("the JVM's code differs from ", path,
                                  ": the file was replaced, or another profiler has hooked it"));
    }
    address += bias;
  }
  return found;
}

// The length of an instruction that prologues have and that works at any address; else 0.
size_t MovableLength(const uint8_t* code) {
  if (memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0) return 4;               // endbr64
  if ((code[0] & 0xf8) == 0x50) return 1;                               // push
  if (code[0] == 0x41 && (code[1] & 0xf8) == 0x50) return 2;            // push r8 to r15
  if (memcmp(code, "\x48\x83\xec", 3) == 0) return 4;                   // sub rsp, imm8
  if (memcmp(code, "\x48\x81\xec", 3) == 0) return 7;                   // sub rsp, imm32
  if (code[0] == 0x41 && (code[1] & 0xf8) == 0xb8) return 6;            // mov r8d to r15d, imm32
  if (code[0] == 0x45 && code[1] == 0x31 && code[2] >= 0xc0) return 3;  // xor between those
  if ((code[0] & 0xfa) != 0x48) return 0;
  if (code[1] == 0x89 && code[2] >= 0xc0) return 3;  // mov between registers
  const bool is_in_frame = (code[2] & 0xc7) == 0x45;
  return (code[1] == 0x89 || code[1] == 0x8d) && is_in_frame ? 4 : 0;  // mov to, lea of [rbp+d8]
}

// Clobbers rax, which holds nothing at the start of a function.
void WriteJump(uint8_t* at, uintptr_t target) {
  std::array<uint8_t, kJumpBytes> jump = {0x48, 0xb8, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xe0};
  memcpy(&jump[2], &target, sizeof target);
  memcpy(at, jump.data(), jump.size());
}

// Writes code that does what `function` would without our jump. False if we cannot.
bool WriteResumption(uint8_t* at, uintptr_t function) {
  const auto* const code = reinterpret_cast<const uint8_t*>(function);
  size_t moved = 0;
  while (moved < kJumpBytes) {
    const size_t length = MovableLength(code + moved);
    if (length == 0) return false;
    moved += length;
  }
  constexpr std::array<uint8_t, 6> kJumpThroughNextWord = {0xff, 0x25, 0, 0, 0, 0};
  const uintptr_t rest = function + moved;
  memcpy(at, code, moved);
  memcpy(at + moved, kJumpThroughNextWord.data(), kJumpThroughNextWord.size());
  memcpy(at + moved + kJumpThroughNextWord.size(), &rest, sizeof rest);
  return true;
}

bool Protect(const Addresses& functions, int protection) {
  bool done = true;
  for (const uintptr_t function : functions) {
    const uintptr_t page = function - function % getpagesize();
    done &= mprotect(reinterpret_cast<void*>(page), function + kJumpBytes - page, protection) == 0;
  }
  return done;
}

// The jumps replace several instructions, so no thread may be among them. Only threads that are
// running in the VM can be, and at a safepoint none is. A heap walk calls back at one, and when
// it is ended at its first root it touches no object.
Status WriteJumpsAtSafepoint(jvmtiEnv& jvmti, Addresses functions) {
  jvmtiCapabilities tagging{};
  tagging.can_tag_objects = 1;
  jvmtiHeapCallbacks callbacks{};
  callbacks.heap_reference_callback = [](jvmtiHeapReferenceKind, const jvmtiHeapReferenceInfo*,
                                         jlong, jlong, jlong, jlong*, jlong*, jint,
                                         void* data) -> jint {
    const Addresses& at = *static_cast<const Addresses*>(data);
    WriteJump(reinterpret_cast<uint8_t*>(at[kNewTlab]), reinterpret_cast<uintptr_t>(OnNewTlab));
    WriteJump(reinterpret_cast<uint8_t*>(at[kOutsideTlab]),
              reinterpret_cast<uintptr_t>(OnOutsideTlab));
    installed = true;
    return JVMTI_VISIT_ABORT;
  };
  Status status;
  if (Protect(functions, PROT_READ | PROT_WRITE | PROT_EXEC)) {
    jvmti.AddCapabilities(&tagging);
    const jvmtiError error = jvmti.FollowReferences(0, nullptr, nullptr, &callbacks, &functions);
    jvmti.RelinquishCapabilities(&tagging);
    if (!installed) status = Failure(absl::StrCat("cannot pause the JVM: JVMTI error ", error));
  } else {
    status = ErrnoToStatus(errno, "cannot make the JVM's code writable");
  }
  Protect(functions, PROT_READ | PROT_EXEC);
  return status;
}

Status Patch(jvmtiEnv& jvmti, const Addresses& functions, uint8_t* page) {
  for (size_t i = 0; i < kEventCount; ++i) {
    uint8_t* const resumption = page + i * kResumeBytes;
    if (!WriteResumption(resumption, functions[i])) {
      return Failure("cannot hook AllocTracer in this build of the JVM");
    }
    originals[i] = reinterpret_cast<uintptr_t>(resumption);
  }
  if (mprotect(page, getpagesize(), PROT_READ | PROT_EXEC) != 0) {
    return ErrnoToStatus(errno, "cannot make memory executable");
  }
  return WriteJumpsAtSafepoint(jvmti, functions);
}

}  // namespace

Status HookTlabEvents(jvmtiEnv& jvmti, const JvmLibrary& library, TlabObserver observer) {
  if (installed) return OkStatus();
  Dl_info libjvm{};
  if (dladdr(library.async_get_call_trace, &libjvm) == 0) return Failure("cannot find libjvm.so");
  StatusOr<Addresses> functions = Failure("cannot start a thread");
  WithPrivateDescriptors([&] {
    functions = FindFunctions(libjvm.dli_fname, reinterpret_cast<uintptr_t>(libjvm.dli_fbase));
  });
  if (!functions.ok()) return functions.status();

  void* const page =
      mmap(nullptr, getpagesize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page == MAP_FAILED) return ErrnoToStatus(errno, "cannot map memory");
  observe = observer;
  Status status = Patch(jvmti, *functions, static_cast<uint8_t*>(page));
  if (!status.ok()) munmap(page, getpagesize());
  return status;
}

}  // namespace prof
