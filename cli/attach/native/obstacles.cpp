#include "cli/attach/native/obstacles.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <elf.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/stat.h>

#include <cstdlib>
#include <cstring>

#include "base/proc_text.h"
#include "base/text.h"
#include "binary/machine_code.h"
#include "cli/attach/native/machine.h"
#include "cli/attach/other_process.h"

namespace prof {
namespace {

// Whether the real, effective and saved ids on a line of /proc/PID/status are all `id`.
bool AreAll(absl::string_view ids, unsigned id) {
  return absl::StartsWith(ids, absl::StrCat(id, "\t", id, "\t", id, "\t"));
}

bool IsForAnotherProcessor(pid_t pid) {
  const Descriptor program(open(ProcPath(pid, "exe").c_str(), O_RDONLY | O_CLOEXEC));
  Elf64_Ehdr header;
  return read(program.get(), &header, sizeof header) == sizeof header &&
         (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != kElfMachine);
}

}  // namespace

TracingRights TracingRights::Over(pid_t pid) {
  const std::string theirs = ReadProc(pid, "status");
  const Descriptor yama(open("/proc/sys/kernel/yama/ptrace_scope", O_RDONLY | O_CLOEXEC));
  char scope = '0';
  // The files of a process that is not dumpable belong to root.
  struct stat memory{};
  return {
      .yama_scope = read(yama.get(), &scope, 1) == 1 ? scope - '0' : 0,
      .has_capability = HasStatusBit(ReadProc(getpid(), "status"), "CapEff", CAP_SYS_PTRACE),
      .is_root = geteuid() == 0,
      .is_same_user = AreAll(StatusField(theirs, "Uid"), getuid()) &&
                      AreAll(StatusField(theirs, "Gid"), getgid()),
      .is_dumpable = stat(ProcPath(pid, "mem").c_str(), &memory) != 0 || memory.st_uid == geteuid(),
  };
}

Status ExplainRefusal(const TracingRights& rights) {
  const auto because = [](absl::string_view cause, absl::string_view remedy) {
    return Status(absl::StrCat(cause, "; ", remedy), EPERM);
  };
  if (rights.yama_scope >= 3) {
    return because("kernel.yama.ptrace_scope is 3, which forbids ptrace until the next boot",
                   kPreloadInstead);
  }
  if (rights.has_capability) {
    return because("a security module, a seccomp filter or a user namespace forbids ptrace",
                   kPreloadInstead);
  }
  const absl::string_view remedy =
      rights.is_root ? "give prof CAP_SYS_PTRACE (in a container: --cap-add SYS_PTRACE)"
                     : "run prof with sudo";
  if (!rights.is_same_user) return because("it belongs to another user or group", remedy);
  if (!rights.is_dumpable) {
    return because("it is not dumpable, as happens after a change of user", remedy);
  }
  if (rights.yama_scope != 0) {
    return because(
        absl::StrCat("kernel.yama.ptrace_scope is ", rights.yama_scope, ", which restricts ptrace"),
        remedy);
  }
  return because("ptrace is not permitted", remedy);
}

Status CheckState(pid_t pid) {
  const std::string status = ReadProc(pid, "status");
  if (status.empty()) return Status("it has ended", ESRCH);
  if (pid_t tracer = 0;
      absl::SimpleAtoi(StatusField(status, "TracerPid"), &tracer) && tracer != 0) {
    const std::string name = ReadProc(tracer, "comm");
    return Status(
        absl::StrCat("it is being traced by process ", tracer, " (",
                     ToPrintable(absl::StripAsciiWhitespace(name)), "); detach that first"),
        name == ReadProc(getpid(), "comm") ? EBUSY : 0);
  }
  if (absl::StartsWith(StatusField(status, "State"), "T")) {
    return Failure(absl::StrCat("it is stopped; continue it first, with `kill -CONT ", pid, "`"));
  }
  if (ChecksReturns(status)) {
    return Failure(absl::StrCat("it has a shadow stack; ", kPreloadInstead));
  }
  return OkStatus();
}

Status CheckProgram(pid_t pid, const ProcessImage& image) {
  if (IsForAnotherProcessor(pid)) {
    return Failure(
        absl::StrCat("it is not an ", kProcessorName,
                     " program, as the profiler is; use a build of it that is, or perf"));
  }
  const size_t libc_count = image.LibcCode().size();
  if (libc_count > 1) {
    return Failure(
        absl::StrCat("it has several copies of libc, from dlmopen or LD_AUDIT; ", kPreloadInstead));
  }
  if (libc_count == 1) {
    if (image.Find(ModuleRole::kLibc, "pthread_create").end != 0) return OkStatus();
    return Failure(absl::StrCat("its glibc is older than 2.34, and it does not use libpthread; ",
                                kPreloadInstead));
  }
  if (image.MapsFileNamed("ld-musl")) {
    return Failure(
        "it uses musl, where only a JVM can be attached to; restart it with the musl build of "
        "libprof.so in LD_PRELOAD");
  }
  // The kernel maps the vDSO last.
  if (image.Find(ModuleRole::kLoader, "_rtld_global").end == 0 && image.MapsFileNamed("[vdso]")) {
    return Failure(
        "it is statically linked, or does not use glibc, so it cannot load a library; link it "
        "dynamically, or use perf");
  }
  return OkStatus();
}

}  // namespace prof
