#include "agent/context/neighbour_watch.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <dirent.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "agent/context/process_stat.h"
#include "base/clock.h"
#include "base/proc_text.h"

namespace prof {
namespace {

// The engines' work waits meanwhile.
constexpr size_t kProcessesAtOnce = 32;
constexpr double kNotableShare = 0.05;  // Of a core, or of the memory.
constexpr size_t kLongestCommandLine = 2048;

std::vector<pid_t> ListProcesses() {
  std::vector<pid_t> pids;
  DIR* const folder = opendir("/proc");
  if (folder == nullptr) return pids;
  while (const dirent* entry = readdir(folder)) {
    pid_t pid = 0;
    if (absl::SimpleAtoi(entry->d_name, &pid) &&
        (pids.size() < NeighbourWatch::kMostProcesses || pid == getpid())) {
      pids.push_back(pid);
    }
  }
  closedir(folder);
  return pids;
}

std::string FileOfProcess(uint32_t pid, absl::string_view name) {
  return ReadProcFile(absl::StrCat("/proc/", pid, "/", name)).value_or("");
}

uint64_t NumberIn(absl::string_view status, absl::string_view key) {
  const absl::string_view field = StatusField(status, key);
  uint64_t number = 0;
  return absl::SimpleAtoi(field.substr(0, field.find_first_of(" \t")), &number) ? number : 0;
}

void AddDetails(Neighbour& process, bool with_command_line) {
  const std::string status = FileOfProcess(process.pid, "status");
  process.uid = static_cast<uint32_t>(NumberIn(status, "Uid"));
  process.anonymous_bytes = NumberIn(status, "RssAnon") << 10;
  process.file_bytes = NumberIn(status, "RssFile") << 10;
  process.shared_bytes = NumberIn(status, "RssShmem") << 10;
  const std::string io = FileOfProcess(process.pid, "io");
  process.read_bytes = NumberIn(io, "read_bytes");
  process.written_bytes = NumberIn(io, "write_bytes");
  if (!with_command_line) return;
  std::string& line = process.command_line;
  line = FileOfProcess(process.pid, "cmdline").substr(0, kLongestCommandLine);
  line.erase(line.find_last_not_of('\0') + 1);
  std::ranges::replace(line, '\0', ' ');
}

}  // namespace

int64_t NeighbourWatch::Tend(int64_t now_ns, std::vector<Neighbour>& found) {
  if (to_look_at_.empty()) {
    if (now_ns < next_look_ns_) return next_look_ns_;
    // The first look only gives the second something to compare with.
    next_look_ns_ = now_ns + (has_looked_ ? period_ns_ : kSecond);
    machine_bytes_ = NumberIn(ReadProcFile("/proc/meminfo").value_or(""), "MemTotal") << 10;
    to_look_at_ = ListProcesses();
  }
  for (size_t done = 0; done < kProcessesAtOnce && !to_look_at_.empty(); ++done) {
    LookAt(to_look_at_.back());
    to_look_at_.pop_back();
  }
  if (!to_look_at_.empty()) return now_ns;
  Keep(found);
  before_ = std::exchange(seen_, decltype(seen_)());
  has_looked_ = true;
  return next_look_ns_;
}

void NeighbourWatch::LookAt(pid_t pid) {
  const std::optional<ProcessStat> stat = ParseProcessStat(FileOfProcess(pid, "stat"));
  if (!stat) return;
  const Seen now{stat->born_ticks, stat->user_ticks + stat->system_ticks, MonotonicNanos()};
  seen_[pid] = now;
  if (!has_looked_) return;

  const int64_t tick_ns = NanosPerStatTick();
  const int64_t born_ns = now.time_ns - ReadClock(CLOCK_BOOTTIME) + now.born_ticks * tick_ns;
  const auto known = before_.find(pid);
  const Seen then = known != before_.end() && known->second.born_ticks == now.born_ticks
                        ? known->second
                        : Seen{.time_ns = born_ns};
  const auto seconds = [](int64_t ns) {
    return static_cast<float>(ns) / static_cast<float>(kSecond);
  };
  const Neighbour process{
      .time_ns = now.time_ns,
      .born_ns = born_ns,
      .name = stat->name,
      .pid = static_cast<uint32_t>(pid),
      .parent = static_cast<uint32_t>(stat->parent),
      .state = stat->state,
      .threads = static_cast<uint32_t>(stat->threads),
      .user_seconds = seconds(stat->user_ticks * tick_ns),
      .system_seconds = seconds(stat->system_ticks * tick_ns),
      .cores = seconds((now.cpu_ticks - then.cpu_ticks) * tick_ns) /
               seconds(std::max(now.time_ns - then.time_ns, tick_ns)),
      .virtual_bytes = static_cast<uint64_t>(stat->virtual_bytes),
      .resident_bytes = static_cast<uint64_t>(stat->resident_pages) * getpagesize(),
      .minor_faults = static_cast<uint64_t>(stat->minor_faults),
      .major_faults = static_cast<uint64_t>(stat->major_faults)};
  const bool is_large =
      machine_bytes_ != 0 && static_cast<double>(process.resident_bytes) >=
                                 kNotableShare * static_cast<double>(machine_bytes_);
  if (pid == getpid() || process.cores >= kNotableShare || is_large) notable_.push_back(process);
}

void NeighbourWatch::Keep(std::vector<Neighbour>& found) {
  std::vector<Neighbour> kept = std::exchange(notable_, {});
  const auto own = static_cast<uint32_t>(getpid());
  std::ranges::sort(kept, std::greater(), [&](const Neighbour& process) {
    return std::pair(process.pid == own, process.cores);
  });
  kept.resize(std::min(kept.size(), kMostKept));
  for (Neighbour& process : kept) {
    AddDetails(process, with_command_lines_);
    found.push_back(std::move(process));
  }
}

}  // namespace prof
