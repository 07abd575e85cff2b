#include "cli/attach/load_agent.h"

#include <absl/strings/str_cat.h>

#include <cerrno>
#include <vector>

#include "cli/attach/jvm_requests.h"
#include "cli/attach/jvm_socket.h"
#include "cli/attach/jvm_state.h"
#include "cli/attach/library_reach.h"
#include "cli/attach/namespaces.h"
#include "cli/attach/native_attach.h"

namespace prof {
namespace {

Status LoadFrom(const Target& target, const std::string& path, const std::string& options) {
  const StatusOr<int> code = LoadJvmAgent(target, {.library = path, .options = options});
  if (!code.ok() || *code == 0) return code.status();
  return JvmFailure(target, "has the library, which refused the request; its stderr says why");
}

// With no folder to hold a copy, ptrace can still hand over one that is in memory. The attach
// socket is needed all the same, since only it tells the library of the JVM.
Status LoadFromMemory(const Target& target, const std::string& library, const std::string& options,
                      Log& log) {
  if (const Status status = CheckAllowsAgents(InspectJvm(target)); !status.ok()) {
    return JvmFailure(target, status.message());
  }
  if (Status status = CheckJvmAttach(target); !status.ok()) return status;
  if (const Status status = AttachNative(target, library, "", log); !status.ok()) {
    return JvmFailure(
        target,
        absl::StrCat(
            "cannot see the library, and has no writable folder that allows "
            "code; mount the library there at the same path, or its /tmp "
            "without noexec, and sticky if others can write there\nptrace is no way round: ",
            status.message()));
  }
  return LoadFrom(target, kLibraryName, options);
}

Status LoadIntoJvm(const Target& target, const std::string& library, const std::string& options,
                   Log& log) {
  const StatusOr<Descriptor> root = OpenRootOf(target);
  if (!root.ok()) return root.status();
  const std::vector<MappedFile> files = MappedFilesOf(target.pid);
  const auto load = [&](const std::string& path) { return LoadFrom(target, path, options); };

  // A security module may refuse one way and allow the next.
  Status status("", ELIBACC);
  const auto needs_another_way = [&] { return status.error() == ELIBACC; };
  if (FindLoadedLibrary(files) != nullptr) status = load(kLibraryName);
  if (needs_another_way() && SharesLibrary(target, *root, library)) status = load(library);
  if (!needs_another_way()) return status;

  const std::vector<std::string> folders = FoldersForCopy(target, *root);
  if (folders.empty()) return LoadFromMemory(target, library, options, log);
  for (const std::string& folder : folders) {
    status = WithCopyOfLibrary(target, *root, folder, library, load);
    if (!needs_another_way()) return status;
  }
  if (FindCode(files, "ld-musl") == nullptr) return status;
  return Failure(absl::StrCat(status.message(), "\nit runs on musl; give --libpath a musl build"));
}

}  // namespace

Status LoadAgent(const Target& target, const std::string& library, const std::string& options,
                 Log& log) {
  return target.is_jvm ? LoadIntoJvm(target, library, options, log)
                       : AttachNative(target, library, options, log);
}

}  // namespace prof
