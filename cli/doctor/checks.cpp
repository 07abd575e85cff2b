#include "cli/doctor/checks.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <memory>

#include "base/perf_event.h"
#include "base/perf_policy.h"
#include "base/proc_text.h"
#include "base/text.h"
#include "binary/elf_file.h"
#include "cli/attach/jvm_socket.h"
#include "cli/attach/jvm_state.h"
#include "cli/attach/library_reach.h"
#include "cli/attach/load_agent.h"
#include "cli/attach/namespaces.h"
#include "cli/attach/native_attach.h"
#include "cli/attach/other_process.h"

namespace prof {
namespace {

using enum Verdict;

int KernelSetting(absl::string_view name, int if_missing) {
  int value = 0;
  const std::string text = ReadProcFile(absl::StrCat("/proc/sys/kernel/", name)).value_or("");
  return absl::SimpleAtoi(text, &value) ? value : if_missing;
}

// What perf_event_open would give that process.
int PredictPerfError(pid_t pid, absl::string_view status) {
  // A filter may kill us for asking.
  const int our_error = prctl(PR_GET_SECCOMP) == 0 ? ProbePerf() : 0;
  if (pid == getpid() || (our_error != 0 && our_error != EACCES)) return our_error;
  // Capabilities count only in the first user namespace, which maps every id.
  const bool is_capable = (HasStatusBit(status, "CapEff", CAP_PERFMON) ||
                           HasStatusBit(status, "CapEff", CAP_SYS_ADMIN)) &&
                          absl::StrContains(ReadProc(pid, "uid_map"), "4294967295");
  return is_capable || KernelSetting("perf_event_paranoid", 2) <= 1 ? 0 : EACCES;
}

Check CheckCpu(pid_t pid, absl::string_view status) {
  std::string why = WhyPerfIsRisky(KernelRelease());
  if (why.empty()) why = WhyPerfIsRiskyInThread(status);
  if (why.empty()) why = WhyPerfIsRefused(PredictPerfError(pid, status));
  if (!why.empty()) {
    return {kLimited, "cpu",
            absl::StrCat("CPU timers: right totals, but no kernel frames; ", ToPrintable(why))};
  }
  if (KernelSetting("kptr_restrict", 0) > 1) {
    return {kLimited, "cpu",
            "perf, but kernel frames have no names; set kernel.kptr_restrict to at most 1"};
  }
  return {kWorks, "cpu",
          absl::StrCat("perf, with kernel frames, on Linux ", ToPrintable(KernelRelease()))};
}

Check CheckSeccomp(absl::string_view status) {
  const absl::string_view mode = StatusField(status, "Seccomp");
  if (mode.empty() || mode == "0") return {kWorks, "seccomp", "no filter"};
  return {
      kLimited, "seccomp",
      "a filter is in force; if it allows perf_event_open, event=cpu-clock gives kernel frames"};
}

Check CheckPtrace(absl::string_view status) {
  const int scope = KernelSetting("yama/ptrace_scope", 0);
  if (scope >= 3) {
    return {kLimited, "ptrace",
            "off until a reboot (kernel.yama.ptrace_scope is 3); preload the library into native "
            "programs, or use prof run"};
  }
  if (HasStatusBit(status, "CapEff", CAP_SYS_PTRACE)) {
    return {kWorks, "ptrace", "native processes of any user"};
  }
  if (scope == 0) return {kWorks, "ptrace", "native processes of this user"};
  return {kLimited, "ptrace",
          absl::StrCat("no native process (kernel.yama.ptrace_scope is ", scope,
                       "); run prof as root with CAP_SYS_PTRACE, or use prof run")};
}

Check CheckUsers(absl::string_view status) {
  for (const int needed : {CAP_SETUID, CAP_SETGID, CAP_SYS_PTRACE, CAP_KILL}) {
    if (!HasStatusBit(status, "CapEff", needed)) {
      return {kWorks, "jvm", "JVMs of this user (others need root, with CAP_SYS_PTRACE)"};
    }
  }
  return {kWorks, "jvm", "JVMs of any user"};
}

Check CheckAttach(const Target& target) {
  if (!target.is_jvm) {
    const Status status = CheckNativeAttach(target);
    return {status.ok() ? kWorks : kBroken, kAttachTopic,
            status.ok() ? "by ptrace" : status.message()};
  }
  const JvmState jvm = InspectJvm(target);
  Status status = CheckJvmAttach(target);
  if (const Status agents = CheckAllowsAgents(jvm); !agents.ok()) {
    status.Update(JvmFailure(target, agents.message()));
  }
  if (!status.ok()) return {kBroken, kAttachTopic, status.message()};
  return {kWorks, kAttachTopic,
          absl::StrCat("by the attach socket of HotSpot ", Excerpt(jvm.version))};
}

Check CheckReach(const Target& target, const Descriptor& root, const std::string& library,
                 const std::vector<MappedFile>& files) {
  if (const MappedFile* const loaded = FindLoadedLibrary(files)) {
    return {kWorks, "agent", absl::StrCat("loaded already, from ", ToPrintable(loaded->path))};
  }
#ifdef __GLIBC__
  if (FindCode(files, "ld-musl") != nullptr) {
    return {kLimited, "agent", "the target runs on musl; give --libpath a library built for that"};
  }
#endif
  if (SharesLibrary(target, root, library)) {
    return {kWorks, "agent", "not loaded yet, and within the target's reach"};
  }
  if (!target.is_jvm || !FoldersForCopy(target, root).empty() || CheckNativeAttach(target).ok()) {
    return {kWorks, "agent", "not loaded yet, and will be brought along"};
  }
  return {kBroken, "agent",
          "the target cannot see the library, nor take a copy; mount it there at the same path"};
}

std::unique_ptr<ElfFile> OpenElf(const Descriptor& root, const std::string& path) {
  const Descriptor file = ReopenToRead(OpenUnder(root, path));
  return file ? ElfFile::Open(PathTo(file)) : nullptr;
}

bool HasAllNames(const Descriptor& root, const ElfFile& file) {
  if (file.FindSectionOfType(SHT_SYMTAB) != nullptr) return true;
  const std::string id = file.BuildId();
  return id.size() > 2 && OpenElf(root, absl::StrCat("/usr/lib/debug/.build-id/", id.substr(0, 2),
                                                     "/", id.substr(2), ".debug")) != nullptr;
}

Check CheckSymbols(const Descriptor& root, const MappedFile& mapped) {
  const std::string name = Excerpt(BaseNameOf(mapped.path));
  const std::unique_ptr<ElfFile> file = mapped.is_deleted ? nullptr : OpenElf(root, mapped.path);
  if (file == nullptr) {
    return {kLimited, "symbols",
            absl::StrCat(name,
                         " is no longer on disk, so its functions may lack names; restart "
                         "the process")};
  }
  if (HasAllNames(root, *file))
    return {kWorks, "symbols", absl::StrCat(name, " has all its names")};
  return {kLimited, "symbols",
          absl::StrCat(name,
                       " is stripped, so only its exported functions have names; install "
                       "its debug symbols (a -dbg, -dbgsym or -debuginfo package)")};
}

// Only loop= writes there; all else comes back to `prof`.
Check CheckOwnFolder(const Target& target) {
  const Descriptor folder(open(ProcPath(target.pid, "cwd").c_str(), O_PATH | O_CLOEXEC));
  const Status status = AsUserOf(target, [&] {
    return faccessat(folder.get(), ".", W_OK, AT_EACCESS) == 0 ? OkStatus() : Failure("");
  });
  if (status.ok()) return {kWorks, "loop", "the target can write in its current folder"};
  return {kLimited, "loop",
          "the target cannot write in its current folder; give a looping recording a path where "
          "it can"};
}

}  // namespace

Check CheckLibrary(const std::string& wanted) {
  const StatusOr<std::string> library = FindLibrary(wanted);
  if (!library.ok()) return {kBroken, "library", library.status().message()};
  return {kWorks, "library", ToPrintable(*library)};
}

Check CheckOutput(const std::string& file) {
  std::array<char, PATH_MAX> here{'.'};
  if (getcwd(here.data(), here.size()) == nullptr) here = {'.'};
  const std::string folder =
      FolderOf(absl::StartsWith(file, "/") ? file : absl::StrCat(here.data(), "/", file));
  const Status status = CheckWritableFolder(folder);
  if (status.ok()) return {kWorks, "output", absl::StrCat(ToPrintable(folder), " is writable")};
  return {file.empty() ? kLimited : kBroken, "output",
          absl::StrCat(status.message(), "; give -f a file in another folder")};
}

std::vector<Check> CheckMachine() {
  const std::string status = ReadProc(getpid(), "status");
  return {CheckCpu(getpid(), status), CheckSeccomp(status), CheckUsers(status),
          CheckPtrace(status)};
}

std::vector<Check> CheckTarget(const Target& target, const std::string& library) {
  const std::string status = ReadProc(target.pid, "status");
  std::vector<Check> checks = {CheckAttach(target), CheckCpu(target.pid, status),
                               CheckSeccomp(status)};
  const StatusOr<Descriptor> root = OpenRootOf(target);
  if (!root.ok()) return checks;

  const std::vector<MappedFile> files = MappedFilesOf(target.pid);
  if (FindLoadedLibrary(files) != nullptr && checks.front().verdict == kBroken) {
    checks.front().verdict = kLimited;
    checks.front().text.insert(0, "not needed if prof status answers, but otherwise refused:\n");
  }
  if (!library.empty()) checks.push_back(CheckReach(target, *root, library, files));
  const std::string program(BaseNameOf(ProgramPathOf(target.pid)));
  for (const std::string& name : {target.is_jvm ? "libjvm.so" : program, std::string("libc.so")}) {
    if (const MappedFile* const file = FindCode(files, name)) {
      checks.push_back(CheckSymbols(*root, *file));
    }
  }
  checks.push_back(CheckOwnFolder(target));
  return checks;
}

}  // namespace prof
