#include "host/own_file.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>

#include "host/own_thread.h"

namespace prof {
namespace {

constinit std::atomic<uintptr_t> kept_file{0};

}  // namespace

void KeepOwnFile() {
  Dl_info library{};
  if (kept_file.load() != 0 || dladdr(&kept_file, &library) == 0) return;
  WithPrivateDescriptors([&] {
    const int file = open(library.dli_fname, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return;
    if (struct stat status{}; fstat(file, &status) == 0) {
      void* const pages = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
      if (pages != MAP_FAILED) kept_file.store(reinterpret_cast<uintptr_t>(pages));
    }
    close(file);
  });
}

uintptr_t KeptFileOf(AddressRange code) {
  return code.Contains(reinterpret_cast<uintptr_t>(&KeepOwnFile)) ? kept_file.load() : 0;
}

}  // namespace prof
