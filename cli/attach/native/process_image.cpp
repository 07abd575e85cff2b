#include "cli/attach/native/process_image.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <csignal>

#include "base/proc_text.h"
#include "base/safe_memory.h"
#include "cli/attach/native/machine.h"
#include "cli/attach/other_process.h"

namespace prof {
namespace {

constexpr size_t kMaxStackCopy = 1 << 20;
constexpr size_t kMaxCalls = 4096;
constexpr absl::string_view kLibcSymbol = "gnu_get_libc_version";

// Makes the unwinder's reads safe for as long as it lives.
class FaultsHandled {
 public:
  FaultsHandled() {
    struct sigaction action{};
    action.sa_flags = SA_SIGINFO;
    action.sa_sigaction = [](int signo, siginfo_t* /*info*/, void* context) {
      if (!RecoverFromSafeRead(*static_cast<ucontext_t*>(context))) signal(signo, SIG_DFL);
    };
    sigaction(SIGSEGV, &action, &segv_);
    sigaction(SIGBUS, &action, &bus_);
  }
  FaultsHandled(const FaultsHandled&) = delete;
  FaultsHandled& operator=(const FaultsHandled&) = delete;
  ~FaultsHandled() {
    sigaction(SIGSEGV, &segv_, nullptr);
    sigaction(SIGBUS, &bus_, nullptr);
  }

 private:
  struct sigaction segv_{};
  struct sigaction bus_{};
};

// Copies a stack, and makes all that points into it point into the copy, `registers` included. The
// unwinder then works as it does in its own process.
std::vector<uintptr_t> CopyStack(const ProcessMemory& memory, AddressRange mapping,
                                 Registers& registers) {
  constexpr size_t kWord = sizeof(uintptr_t);
  const uintptr_t begin = std::max(mapping.begin, (registers.sp() - kRedZone) & -kWord);
  std::vector<uintptr_t> words(std::min(mapping.end - begin, kMaxStackCopy) / kWord);
  const AddressRange stack{begin, begin + words.size() * kWord};
  if (!memory.Read(begin, words.data(), stack.end - begin)) return {};
  const uintptr_t shift = reinterpret_cast<uintptr_t>(words.data()) - begin;
  const auto moved = [&](uintptr_t value) { return stack.Contains(value) ? value + shift : value; };
  for (uintptr_t& word : words) word = moved(word);
  for (int number = 0; number < Registers::kCount; ++number) {
    registers.Set(number, moved(registers.Get(number)));
  }
  return words;
}

}  // namespace

StatusOr<ProcessImage> ProcessImage::Read(pid_t pid, ProcessImage* earlier) {
  // A main thread that has ended no longer shows the process's memory.
  for (const pid_t tid : ListIds(ProcPath(pid, "task"))) {
    if (absl::StartsWith(StatusField(ReadProc(tid, "status"), "State"), "Z")) continue;
    StatusOr<ProcessMemory> memory = ProcessMemory::Open(tid);
    if (!memory.ok()) return memory.status();
    ProcessImage image(*std::move(memory));
    image.mappings_ = MappingsOf(tid);
    const MemoryMapping* header = nullptr;
    for (const MemoryMapping& mapping : image.mappings_) {
      // Some linkers start a small file's code in the same page of it as the header.
      const bool continues = header != nullptr && header->inode == mapping.inode &&
                             header->range.end == mapping.range.begin && mapping.is_executable;
      if (mapping.offset == 0 && (mapping.inode != 0 || mapping.path == "[vdso]") && !continues) {
        header = &mapping;
      }
      if (header != nullptr && mapping.is_executable && mapping.inode == header->inode) {
        image.Add(*header, earlier);
        header = nullptr;
      }
    }
    return image;
  }
  return Status("it has ended", ESRCH);
}

void ProcessImage::Add(const MemoryMapping& mapping, ProcessImage* earlier) {
  const auto keep = [this](Loaded loaded) {
    if (loaded.inode == 0) {
      kernel_sigreturn_ = loaded.module->Find(memory_, "__kernel_rt_sigreturn").begin;
    }
    program_has_allocator_ |= loaded.role == ModuleRole::kOther && loaded.has_malloc;
    modules_.push_back(std::move(loaded));
  };
  if (earlier != nullptr) {
    for (Loaded& known : earlier->modules_) {
      if (known.header == mapping.range.begin && known.inode == mapping.inode) {
        return keep(std::move(known));
      }
    }
  }
  std::optional<RemoteModule> module = RemoteModule::Read(memory_, mapping.range.begin);
  if (!module) return;
  const auto exports = [&](absl::string_view name) { return module->Find(memory_, name).end != 0; };
  const auto is_named = [&](absl::string_view stem) {
    const absl::string_view name = BaseNameOf(mapping.path);
    return absl::StartsWith(name, stem) && name.find_first_of("-.") == stem.size();
  };
  const bool has_malloc = exports("malloc") || exports("calloc");
  ModuleRole role = ModuleRole::kOther;
  if (exports(kLibcSymbol) || is_named("libpthread") || is_named("libdl")) {
    role = ModuleRole::kLibc;
  } else if (exports("_rtld_global")) {
    role = ModuleRole::kLoader;
  } else if (exports("libprof_instance_v1")) {
    role = ModuleRole::kProfiler;
  } else if (has_malloc && !module->is_program()) {
    role = ModuleRole::kAllocator;
  }
  keep({mapping.range.begin, mapping.inode, role, has_malloc,
        std::make_unique<RemoteModule>(*std::move(module))});
}

const MemoryMapping* ProcessImage::MappingAt(uintptr_t address) const {
  const auto found =
      std::partition_point(mappings_.begin(), mappings_.end(),
                           [&](const MemoryMapping& one) { return one.range.end <= address; });
  return found != mappings_.end() && found->range.Contains(address) ? &*found : nullptr;
}

bool ProcessImage::MapsFileNamed(absl::string_view prefix) const {
  return std::any_of(mappings_.begin(), mappings_.end(), [&](const MemoryMapping& mapping) {
    return absl::StartsWith(BaseNameOf(mapping.path), prefix);
  });
}

std::vector<AddressRange> ProcessImage::FindEach(ModuleRole role, absl::string_view name) const {
  std::vector<AddressRange> each;
  for (const Loaded& loaded : modules_) {
    if (loaded.role != role) continue;
    const AddressRange found = loaded.module->Find(memory_, name);
    if (found.end != 0) each.push_back(found);
  }
  return each;
}

AddressRange ProcessImage::Find(ModuleRole role, absl::string_view name) const {
  for (const Loaded& loaded : modules_) {
    if (loaded.role != role) continue;
    if (const AddressRange found = loaded.module->Find(memory_, name); found.end != 0) return found;
  }
  return {};
}

std::vector<AddressRange> ProcessImage::LibcCode() const {
  std::vector<AddressRange> code;
  for (const Loaded& loaded : modules_) {
    if (loaded.role == ModuleRole::kLibc && loaded.module->Find(memory_, kLibcSymbol).end != 0) {
      code.push_back(loaded.module->code());
    }
  }
  return code;
}

void ProcessImage::PrepareWalks() {
  for (const Loaded& loaded : modules_) {
    if (loaded.role == ModuleRole::kLibc || loaded.module->is_program()) {
      loaded.module->CopyTables(memory_);
    }
  }
}

RemoteStack ProcessImage::Walk(Registers registers) {
  RemoteStack stack;
  const MemoryMapping* const mapping = MappingAt(registers.sp());
  if (mapping == nullptr) return stack;
  const std::vector<uintptr_t> copy = CopyStack(memory_, mapping->range, registers);
  if (copy.empty()) return stack;

  const FaultsHandled faults_handled;
  while (stack.calls.size() < kMaxCalls) {
    if (kernel_sigreturn_ != 0 && registers.pc() == kernel_sigreturn_) {
      stack.end = RemoteStack::kSignalFrame;  // It has no unwind rules to say so.
      break;
    }
    const uintptr_t pc = registers.pc() - (registers.interrupted() ? 0 : 1);
    const auto loaded = std::find_if(modules_.begin(), modules_.end(), [pc](const Loaded& one) {
      return one.module->code().Contains(pc);
    });
    const auto unwinding =
        loaded != modules_.end() ? loaded->module->UnwindingAt(memory_, pc) : std::nullopt;
    if (!unwinding || unwinding->rule.is_signal_frame) {
      stack.end = unwinding ? RemoteStack::kSignalFrame : RemoteStack::kUnknownCode;
      break;
    }
    stack.calls.push_back({loaded->role, unwinding->function});
    const StepResult result = unwinding->rule.Step(registers);
    if (result == StepResult::kOutermost) stack.end = RemoteStack::kRoot;
    if (result != StepResult::kStepped) break;
  }
  return stack;
}

}  // namespace prof
