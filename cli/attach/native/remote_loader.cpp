#include "cli/attach/native/remote_loader.h"

#include <absl/strings/str_cat.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <optional>
#include <utility>
#include <vector>

#include "base/proc_text.h"
#include "base/text.h"
#include "cli/attach/library_reach.h"
#include "cli/attach/namespaces.h"

namespace prof {

StatusOr<LibrarySource> LibrarySource::For(const Target& target, const std::string& path) {
  std::optional<std::string> contents = ReadProcFile(path);
  if (!contents) return FileError("read", path);
  LibrarySource library;
  library.path = path;
  library.contents = *std::move(contents);
  const StatusOr<Descriptor> root = OpenRootOf(target);
  if (!root.ok()) return library;
  library.is_shared = SharesLibrary(target, *root, path);
  if (const std::vector<std::string> folders = FoldersForCopy(target, *root); !folders.empty()) {
    library.folder_path = folders.front();
    library.folder = OpenUnder(*root, library.folder_path);
  }
  return library;
}

RemoteLoader::RemoteLoader(GuestThread& guest, const ProcessImage& image, const Target& target,
                           const LibrarySource& library, Log& log)
    : guest_(guest),
      image_(image),
      target_(target),
      library_(library),
      log_(log),
      has_dlopen_(image.Find(ModuleRole::kLibc, "dlopen").end != 0) {}

RemoteLoader::~RemoteLoader() { RemoveCopy(); }

StatusOr<uintptr_t> RemoteLoader::Load() {
  const auto entry_in = [this](uintptr_t handle) -> uintptr_t {
    if (handle == 0) return 0;
    const uintptr_t entry = guest_.Call(has_dlopen_ ? "dlsym" : "__libc_dlsym",
                                        {handle, guest_.Put("libprof_instance_v1")});
    if (entry == 0) Note(Failure("it is not the profiler's library"));
    return entry;
  };
  if (const uintptr_t entry = entry_in(Open(kLibraryName, RTLD_NOLOAD))) return entry;
  cause_ = OkStatus();
  uintptr_t handle = library_.is_shared ? Open(library_.path) : 0;
  if (handle == 0) handle = OpenInMemory();
  if (handle == 0 && library_.folder) handle = OpenInFolder();
  if (const uintptr_t entry = entry_in(handle)) return entry;
  if (!guest_.status().ok()) return guest_.status();
  cause_.Update(
      Failure("it does not see that file, and has neither /proc nor a /tmp for a copy; put the "
              "file at the same path there"));
  return Failure(
      absl::StrCat("it cannot load ", ToPrintable(library_.path), ": ", cause_.message()));
}

uintptr_t RemoteLoader::Open(const std::string& path, int flags) {
  // Before glibc 2.34, dlopen is in libdl, which the process may not have.
  constexpr uint64_t kAsDlopen = 0x80000000;
  const uint64_t mode = RTLD_NOW | RTLD_LOCAL | flags;
  const uintptr_t handle =
      has_dlopen_ ? guest_.Call("dlopen", {guest_.Put(path), mode})
                  : guest_.Call("__libc_dlopen_mode", {guest_.Put(path), mode | kAsDlopen});
  if (handle != 0) {
    log_.Debug(absl::StrCat("the process loaded ", ToPrintable(path)));
    return handle;
  }
  if ((flags & RTLD_NOLOAD) != 0) return 0;
  const uintptr_t message = has_dlopen_ ? guest_.Call("dlerror") : 0;
  Note(Failure(message != 0 ? ToPrintable(image_.memory().LoadString(message))
                            : "the library may need a newer glibc; build it on that system"));
  return 0;
}

uintptr_t RemoteLoader::OpenInMemory() {
  // The loader knows a library by its path for ever, and with the guest thread's id in it, no other
  // will have the same. Nor will it lead a debugger to a descriptor of its own, as "self" would.
  constexpr uint64_t kMaxLink = 64;
  const uintptr_t link = guest_.Put(std::string("/proc/thread-self").append(2 * kMaxLink, '\0'));
  if (static_cast<int64_t>(guest_.Call("readlink", {link, link + kMaxLink, kMaxLink})) <= 0) {
    log_.Debug("the process has no /proc");
    return 0;
  }
  const std::string thread = image_.memory().LoadString(link + kMaxLink);
  copy_ = static_cast<int>(
      guest_.Call("syscall", {SYS_memfd_create, guest_.Put(kLibraryName), MFD_CLOEXEC}));
  const uintptr_t handle = Fill() ? Open(absl::StrCat("/proc/", thread, "/fd/", copy_)) : 0;
  if (handle == 0) RemoveCopy();
  return handle;
}

uintptr_t RemoteLoader::OpenInFolder() {
  const std::string suffix = absl::StrCat("-", kLibraryName);
  const uintptr_t path = guest_.Put(absl::StrCat(library_.folder_path, "/XXXXXX", suffix));
  copy_ = static_cast<int>(guest_.Call("mkostemps", {path, suffix.size(), O_CLOEXEC}));
  if (copy_ >= 0 && guest_.status().ok()) copy_path_ = image_.memory().LoadString(path);
  const uintptr_t handle = Fill() ? Open(copy_path_) : 0;
  if (handle == 0) RemoveCopy();
  return handle;
}

bool RemoteLoader::Fill() {
  absl::string_view rest = library_.contents;
  while (copy_ >= 0 && !rest.empty()) {
    const absl::string_view piece = rest.substr(0, GuestThread::kBufferSize);
    const uint64_t written =
        guest_.Call("write", {static_cast<uint64_t>(copy_), guest_.Put(piece), piece.size()});
    if (written == 0 || written > piece.size()) break;
    rest.remove_prefix(written);
  }
  if (copy_ >= 0 && rest.empty()) return true;
  Note(ErrnoToStatus(guest_.error(), "it has nowhere to put a copy"));
  return false;
}

void RemoteLoader::RemoveCopy() {
  if (copy_ >= 0) guest_.Call("close", {static_cast<uint64_t>(copy_)});
  if (!copy_path_.empty()) guest_.Call("unlink", {guest_.Put(copy_path_)});
  if (!copy_path_.empty() && !guest_.status().ok()) {
    // The guest thread is stuck or gone. Its descriptor is out of our reach, but the name is not.
    const std::string name(BaseNameOf(copy_path_));
    AsUserOf(target_, [&] {
      unlinkat(library_.folder.get(), name.c_str(), 0);
      return OkStatus();
    }).IgnoreError();
  }
  copy_ = -1;
  copy_path_.clear();
}

void RemoteLoader::Note(const Status& failure) {
  if (guest_.status().ok()) log_.Debug(failure.message());
  cause_.Update(failure);
}

}  // namespace prof
