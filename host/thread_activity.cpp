#include "host/thread_activity.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "binary/machine_code.h"
#include "host/own_thread.h"

namespace prof {
namespace {

using Parser = ThreadActivity (*)(absl::string_view);

int OpenThreadFile(pid_t tid, const char* name) {
  return open(absl::StrCat("/proc/self/task/", tid, "/", name).c_str(), O_RDONLY | O_CLOEXEC);
}

// The host's limit holds for our table too, and other work needs room in it.
bool MayKeep(int fd) {
  rlimit limit{};
  return OwnsDescriptorTable() && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         static_cast<rlim_t>(fd) < limit.rlim_cur / 2;
}

// Unlike ReadThreadFile this reads once only, which saves a system call for each wait.
ThreadActivity ReadAndParse(int fd, Parser parse) {
  if (fd < 0) return {};
  std::array<char, 256> text;
  const ssize_t size = pread(fd, text.data(), text.size(), 0);
  return parse({text.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))});
}

}  // namespace

// "running", or the call's number, six arguments, sp and pc. Outside a call, as in a page fault,
// the number is -1 and there are no arguments.
ThreadActivity ParseSyscallFile(absl::string_view text) {
  if (absl::StartsWith(text, "running")) return {ThreadActivity::kRunning};
  std::array<uint64_t, kSyscallArguments.size() + 2> values{};
  size_t count = 0;
  for (const absl::string_view word : absl::StrSplit(text.substr(text.find(' ') + 1), ' ')) {
    if (count == values.size() || !absl::SimpleHexAtoi(word, &values[count])) return {};
    ++count;
  }
  if (count != 2 && count != values.size()) return {};
  if (values[count - 2] == 0) return {ThreadActivity::kEnded};
  Registers registers;
  for (size_t i = 0; i + 2 < count; ++i) registers.Set(kSyscallArguments[i], values[i]);
  registers.Set(Registers::kSp, values[count - 2]);
  registers.Set(Registers::kPc, values[count - 1]);
  registers.set_interrupted(true);
  return {ThreadActivity::kBlocked, registers};
}

// "TID (NAME) STATE ...", where the name may hold any character.
ThreadActivity ParseStatFile(absl::string_view text) {
  const size_t name_end = text.rfind(')');
  if (name_end == absl::string_view::npos || name_end + 2 >= text.size()) return {};
  const char state = text[name_end + 2];
  if (state == 'Z' || state == 'X') return {ThreadActivity::kEnded};
  return {state == 'R' ? ThreadActivity::kRunning : ThreadActivity::kBlocked};
}

ThreadActivity ActivityReader::Read(pid_t tid) {
  OpenFile& kept = files_[tid % files_.size()];
  if (kept.tid == tid) {
    kept.rival = 0;
    const ThreadActivity activity = ReadAndParse(kept.fd, ParseSyscallFile);
    if (activity.kind != ThreadActivity::kUnknown) return activity;
    close(std::exchange(kept, {}).fd);  // The id may have passed to another thread.
  }
  int fd = OpenThreadFile(tid, "syscall");
  ThreadActivity activity = ReadAndParse(fd, ParseSyscallFile);
  if (activity.kind == ThreadActivity::kUnknown) {
    if (fd >= 0) close(fd);
    fd = OpenThreadFile(tid, "stat");
    activity = ReadAndParse(fd, ParseStatFile);
  } else if (std::exchange(kept.rival, tid) == tid && MayKeep(fd)) {
    const OpenFile old = std::exchange(kept, {tid, fd});
    fd = old.tid != 0 ? old.fd : -1;
  }
  if (fd >= 0) close(fd);
  return activity;
}

}  // namespace prof
