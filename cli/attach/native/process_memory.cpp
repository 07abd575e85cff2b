#include "cli/attach/native/process_memory.h"

#include <absl/strings/str_split.h>
#include <fcntl.h>

#include <array>
#include <cerrno>
#include <cinttypes>
#include <cstdio>

#include "cli/attach/other_process.h"

namespace prof {

StatusOr<ProcessMemory> ProcessMemory::Open(pid_t pid) {
  Descriptor file(open(ProcPath(pid, "mem").c_str(), O_RDWR | O_CLOEXEC));
  if (!file) return ErrnoToStatus(errno, "cannot open its memory");
  return ProcessMemory(std::move(file));
}

bool ProcessMemory::Read(uintptr_t address, void* to, size_t size) const {
  return pread(file_.get(), to, size, static_cast<off_t>(address)) == static_cast<ssize_t>(size);
}

bool ProcessMemory::Write(uintptr_t address, const void* from, size_t size) const {
  return pwrite(file_.get(), from, size, static_cast<off_t>(address)) == static_cast<ssize_t>(size);
}

std::string ProcessMemory::LoadString(uintptr_t address) const {
  std::array<char, 1024> text{};
  // The read is short if the string is near the end of its mapping.
  const ssize_t size =
      pread(file_.get(), text.data(), text.size() - 1, static_cast<off_t>(address));
  return size > 0 ? text.data() : "";
}

std::vector<MemoryMapping> MappingsOf(pid_t pid) {
  std::vector<MemoryMapping> mappings;
  const std::string text = ReadProc(pid, "maps");
  for (const absl::string_view piece : absl::StrSplit(text, '\n')) {
    const std::string line(piece);
    MemoryMapping mapping;
    std::array<char, 5> rights{};
    int path_at = 0;
    // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): the kernel's numbers fit.
    if (sscanf(line.c_str(), "%" SCNxPTR "-%" SCNxPTR " %4s %" SCNx64 " %*s %" SCNu64 " %n",
               &mapping.range.begin, &mapping.range.end, rights.data(), &mapping.offset,
               &mapping.inode, &path_at) != 5) {
      continue;
    }
    mapping.is_writable = rights[1] == 'w';
    mapping.is_executable = rights[2] == 'x';
    mapping.path = line.substr(path_at);
    mappings.push_back(std::move(mapping));
  }
  return mappings;
}

}  // namespace prof
