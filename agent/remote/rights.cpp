#include "agent/remote/rights.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "base/proc_text.h"
#include "host/confinement.h"
#include "host/own_thread.h"

namespace prof {
namespace {

// Empty if it cannot be read.
std::string TextOf(const CheckedDescriptor& file) {
  std::string text;
  std::array<char, 4096> chunk;
  while (true) {
    const ssize_t size =
        pread(file.get(), chunk.data(), chunk.size(), static_cast<off_t>(text.size()));
    if (size < 0) return {};
    if (size == 0) return text;
    text.append(chunk.data(), size);
  }
}

std::vector<std::string> ThreadsIn(const CheckedDescriptor& folder) {
  std::vector<std::string> names;
  if (lseek(folder.get(), 0, SEEK_SET) != 0) return names;
  alignas(dirent) std::array<char, 4096> entries;
  while (true) {
    const long size = syscall(SYS_getdents64, folder.get(), entries.data(), entries.size());
    if (size <= 0) return names;
    for (long at = 0; at < size;) {
      const auto* const entry = reinterpret_cast<const dirent*>(&entries[at]);
      if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
      at += entry->d_reclen;
    }
  }
}

bool IsOurs(absl::string_view status) {
  // /proc may be that of an outer pid namespace.
  absl::string_view ids = StatusField(status, "NSpid");
  if (ids.empty()) ids = StatusField(status, "Pid");
  pid_t tid = 0;
  return absl::SimpleAtoi(ids.substr(ids.rfind('\t') + 1), &tid) && IsOwnThread(tid);
}

}  // namespace

int FiltersIn(absl::string_view status) {
  int count = 0;
  if (absl::SimpleAtoi(StatusField(status, "Seccomp_filters"), &count) && count > 0) return count;
  // Linux before 5.9 says only whether there are any, and strict mode has none.
  const absl::string_view mode = StatusField(status, "Seccomp");
  return mode.empty() || mode == "0" ? 0 : 1;
}

std::optional<Rights> Rights::Parse(absl::string_view status) {
  Rights rights{.filters = FiltersIn(status),
                .no_new_privs = StatusField(status, "NoNewPrivs") == "1"};
  if (absl::StartsWith(StatusField(status, "State"), "Z") ||
      !absl::SimpleHexAtoi(StatusField(status, "CapPrm"), &rights.permitted) ||
      !absl::SimpleHexAtoi(StatusField(status, "CapBnd"), &rights.bounding)) {
    return std::nullopt;
  }
  return rights;
}

void Rights::Narrow(const Rights& other) {
  filters = std::max(filters, other.filters);
  no_new_privs |= other.no_new_privs;
  landlock |= other.landlock;
  permitted &= other.permitted;
  bounding &= other.bounding;
}

void Rights::Widen(const Rights& other) {
  filters = std::min(filters, other.filters);
  no_new_privs &= other.no_new_privs;
  landlock &= other.landlock;
  permitted |= other.permitted;
  bounding |= other.bounding;
}

absl::string_view WhatSetsApart(const Rights& host, const Rights& ours) {
  if (host.filters > ours.filters) return "taken on a seccomp filter";
  if (host.landlock && !ours.landlock) return "entered a Landlock domain";
  if ((ours.permitted & ~host.permitted) != 0) return "given up capabilities";
  // Our threads never exec, so their bounding set matters only for what they hold.
  if ((ours.permitted & ours.bounding & ~host.bounding) != 0) {
    return "dropped capabilities from its bounding set";
  }
  if (host.no_new_privs && !ours.no_new_privs) return "set no_new_privs, as for Landlock";
  return {};
}

SandboxWatch::SandboxWatch()
    : this_thread_(open("/proc/thread-self/status", O_RDONLY | O_CLOEXEC)),
      main_thread_(open("/proc/self/status", O_RDONLY | O_CLOEXEC)),
      threads_(open("/proc/self/task", O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {}

Sandbox SandboxWatch::Read() const {
  const auto filters_of = [](const CheckedDescriptor& file) -> std::optional<int> {
    const std::string status = TextOf(file);
    if (status.empty()) return std::nullopt;
    return FiltersIn(status);
  };
  return {filters_of(this_thread_), filters_of(main_thread_)};
}

SandboxWatch::Sides SandboxWatch::ReadAllThreads() const {
  Sides sides;
  std::optional<Rights> ours;
  const auto add = [&](const CheckedDescriptor& file) {
    const std::string status = TextOf(file);
    const std::optional<Rights> rights = Rights::Parse(status);
    if (!rights) return;
    if (!IsOurs(status)) return sides.host.Narrow(*rights);
    if (!ours) ours = rights;
    ours->Widen(*rights);
  };
  add(this_thread_);
  add(main_thread_);
  for (const std::string& name : ThreadsIn(threads_)) {
    add(CheckedDescriptor(
        openat(threads_.get(), absl::StrCat(name, "/status").c_str(), O_RDONLY | O_CLOEXEC)));
  }
  sides.ours = ours.value_or(Rights{});
  sides.host.landlock = HostHasUsedLandlock();
  return sides;
}

}  // namespace prof
