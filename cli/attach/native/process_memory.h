// Another process's memory, and how it is laid out. Context: never in a signal handler.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/address_range.h"
#include "base/status.h"
#include "output/files.h"

namespace prof {

// It stays tied to the program that ran when it was opened: after an exec, every access fails.
class ProcessMemory {
 public:
  // Needs the same permission as ptrace. The status carries errno.
  static StatusOr<ProcessMemory> Open(pid_t pid);

  bool Read(uintptr_t address, void* to, size_t size) const;
  bool Write(uintptr_t address, const void* from, size_t size) const;

  template <typename T>
  std::optional<T> Load(uintptr_t address) const {
    T value;
    return Read(address, &value, sizeof value) ? std::optional(value) : std::nullopt;
  }
  template <typename T>
  bool Store(uintptr_t address, const T& value) const {
    return Write(address, &value, sizeof value);
  }
  // Cut to 1023 bytes.
  std::string LoadString(uintptr_t address) const;

 private:
  explicit ProcessMemory(Descriptor file) : file_(std::move(file)) {}

  Descriptor file_;
};

struct MemoryMapping {
  AddressRange range;
  bool is_writable = false;
  bool is_executable = false;
  uint64_t offset = 0;
  uint64_t inode = 0;
  std::string path;
};

// In order of address.
std::vector<MemoryMapping> MappingsOf(pid_t pid);

}  // namespace prof
