// What another process has loaded, and the stacks of its stopped threads.
// Context: never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>
#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "base/registers.h"
#include "base/status.h"
#include "cli/attach/native/process_memory.h"
#include "cli/attach/native/remote_module.h"

namespace prof {

enum class ModuleRole : uint8_t {
  kOther,
  kLibc,  // With libpthread and libdl, where those are apart.
  kLoader,
  kAllocator,  // A library that replaces malloc.
  kProfiler,
};

struct RemoteStack {
  struct Call {
    ModuleRole role;
    uintptr_t function;
  };
  enum End : uint8_t { kRoot, kSignalFrame, kUnknownCode, kBroken };

  std::vector<Call> calls;  // The leaf first.
  End end = kBroken;
};

class ProcessImage {
 public:
  // Takes over the modules of `earlier` that are still there; it may be null.
  static StatusOr<ProcessImage> Read(pid_t pid, ProcessImage* earlier = nullptr);

  const ProcessMemory& memory() const { return memory_; }
  // Null if nothing is mapped there.
  const MemoryMapping* MappingAt(uintptr_t address) const;
  bool MapsFileNamed(absl::string_view prefix) const;

  // Each that a module in that role exports under that name. Before glibc 2.34, libpthread has
  // its own copy of most functions that wait.
  std::vector<AddressRange> FindEach(ModuleRole role, absl::string_view name) const;
  // What a module in that role exports under that name; empty if none does.
  AddressRange Find(ModuleRole role, absl::string_view name) const;
  // The code of each glibc in the process: there is one, unless it uses dlmopen or LD_AUDIT.
  std::vector<AddressRange> LibcCode() const;
  // Where signal handlers return to, on processors whose libc leaves that to the vDSO. Else 0.
  uintptr_t kernel_sigreturn() const { return kernel_sigreturn_; }
  bool program_has_allocator() const { return program_has_allocator_; }

  // Does ahead of time the slow part of most walks.
  void PrepareWalks();
  RemoteStack Walk(Registers registers);

 private:
  struct Loaded {
    uintptr_t header;
    uint64_t inode;
    ModuleRole role;
    bool has_malloc;
    std::unique_ptr<RemoteModule> module;
  };

  explicit ProcessImage(ProcessMemory memory) : memory_(std::move(memory)) {}
  void Add(const MemoryMapping& mapping, ProcessImage* earlier);

  ProcessMemory memory_;
  std::vector<MemoryMapping> mappings_;
  std::vector<Loaded> modules_;
  uintptr_t kernel_sigreturn_ = 0;
  bool program_has_allocator_ = false;
};

}  // namespace prof
