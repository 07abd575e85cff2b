#include "engines/window/code_swap.h"

#include <absl/functional/function_ref.h>
#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include "base/address_range.h"
#include "base/safe_memory.h"
#include "base/text.h"
#include "host/loader.h"

namespace prof {
namespace {

struct Swap {
  AddressRange pages;  // Empty if this one is free.
  void* original;      // A mapping of the file's own pages.
  void* expected;      // A copy of what we put in their place.
};
// Changed only while no fork can happen.
constinit std::array<Swap, 2> swaps{};

class Pages {
 public:
  Pages(size_t size, int protection, int file = -1, uint64_t offset = 0)
      : size_(size),
        start_(mmap(nullptr, size, protection, MAP_PRIVATE | (file < 0 ? MAP_ANONYMOUS : 0), file,
                    static_cast<off_t>(offset))) {}
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages() {
    if (ok()) munmap(start_, size_);
  }

  bool ok() const { return start_ != MAP_FAILED; }
  char* get() const { return static_cast<char*>(start_); }
  void* Release() { return std::exchange(start_, MAP_FAILED); }

 private:
  size_t size_;
  void* start_;
};

size_t SizeOf(AddressRange pages) { return pages.end - pages.begin; }

AddressRange PagesOf(const CodeChange& change) {
  const uintptr_t mask = getpagesize() - 1;
  return {change.address & ~mask, (change.address + change.bytes.size() + mask) & ~mask};
}

// Runs `work` while nothing is unloaded or forked, if `pages` are code that is loaded and constant.
void WhileLoaded(AddressRange pages, absl::FunctionRef<void()> work) {
  const uintptr_t mask = getpagesize() - 1;
  ForEachLoadedObject([&](const dl_phdr_info& object) {
    for (const auto& segment : std::span(object.dlpi_phdr, object.dlpi_phnum)) {
      const uintptr_t begin = object.dlpi_addr + segment.p_vaddr;
      if (segment.p_type == PT_LOAD && segment.p_flags == (PF_R | PF_X) &&
          (begin & ~mask) <= pages.begin &&
          pages.end <= ((begin + segment.p_memsz + mask) & ~mask)) {
        work();
        return false;
      }
    }
    return true;
  });
}

bool Holds(AddressRange pages, const void* bytes) {
  return memcmp(reinterpret_cast<const void*>(pages.begin), bytes, SizeOf(pages)) == 0;
}

bool MoveOver(void* from, AddressRange pages) {
  return mremap(from, SizeOf(pages), SizeOf(pages), MREMAP_MAYMOVE | MREMAP_FIXED,
                reinterpret_cast<void*>(pages.begin)) != MAP_FAILED;
}

// The copy is anonymous. In a mapping of the file, a uprobe could take the first byte of a change,
// and its removal would leave the file's byte there, before the rest of ours.
Status SwapPages(AddressRange pages, std::span<const CodeChange> changes, Swap& swap) {
  const CodeChange& first = changes.front();
  const size_t size = SizeOf(pages);
  const uint64_t offset = first.file_offset - (first.address - pages.begin);
  const int file = open(first.path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  if (file < 0) return ErrnoToStatus(errno, absl::StrCat("cannot read ", Excerpt(first.path)));
  Pages original(size, PROT_READ | PROT_EXEC, file, offset);
  // Writable, so that the kernel puts no uprobe into it.
  const Pages stored(size, PROT_READ | PROT_WRITE, file, offset);
  Pages changed(size, PROT_READ | PROT_WRITE);
  Pages expected(size, PROT_READ | PROT_WRITE);
  const int error = errno;
  close(file);
  if (!original.ok() || !stored.ok() || !changed.ok() || !expected.ok())
    return ErrnoToStatus(error, absl::StrCat("cannot map ", Excerpt(first.path)));

  Status differs = Failure(absl::StrCat(
      "the code differs from ", Excerpt(first.path),
      ": the file was replaced, or a debugger, a probe or another tool has changed the code"));
  if (!SafeCopy(expected.get(), reinterpret_cast<uintptr_t>(stored.get()), size)) return differs;
  for (const CodeChange& change : changes)
    change.bytes.copy(expected.get() + (change.address - pages.begin), change.bytes.size());
  memcpy(changed.get(), expected.get(), size);
  if (mprotect(changed.get(), size, PROT_READ | PROT_EXEC) != 0) return RefusalToExecute(errno);

  int move_error = 0;
  WhileLoaded(pages, [&] {
    if (!Holds(pages, stored.get())) return;
    if (!MoveOver(changed.get(), pages)) return void(move_error = errno);
    changed.Release();
    swap = {pages, original.Release(), expected.Release()};
  });
  if (move_error != 0) return ErrnoToStatus(move_error, "cannot replace the code");
  return SizeOf(swap.pages) != 0 ? OkStatus() : differs;
}

}  // namespace

Status SwapCode(std::span<const CodeChange> changes) {
  const AddressRange one = PagesOf(changes.front());
  const AddressRange other = PagesOf(changes.back());
  if (one.begin < other.end && other.begin < one.end) {
    return SwapPages({std::min(one.begin, other.begin), std::max(one.end, other.end)}, changes,
                     swaps[0]);
  }
  Status status = SwapPages(one, changes.first(1), swaps[0]);
  if (status.ok()) status = SwapPages(other, changes.last(1), swaps[1]);
  if (!status.ok()) RestoreCode();
  return status;
}

void RestoreCode() {
  for (Swap& swap : swaps) {
    const Swap made = swap;
    if (SizeOf(made.pages) == 0) continue;
    bool is_moved = false;
    WhileLoaded(made.pages, [&] {
      is_moved = Holds(made.pages, made.expected) && MoveOver(made.original, made.pages);
      swap = {};
    });
    swap = {};
    if (!is_moved) munmap(made.original, SizeOf(made.pages));
    munmap(made.expected, SizeOf(made.pages));
  }
}

Status RefusalToExecute(int error) {
  return ErrnoToStatus(error,
                       "this process may not run code that it has written, as under "
                       "MemoryDenyWriteExecute or SELinux; mprotect");
}

}  // namespace prof
