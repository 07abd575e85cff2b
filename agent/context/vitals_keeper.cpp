#include "agent/context/vitals_keeper.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "agent/context/process_stat.h"
#include "base/clock.h"
#include "base/proc_text.h"

namespace prof {
namespace {

// The machine's times count in steps of 10 ms, and a quota's usually in steps of 100 ms.
constexpr int64_t kShortestPeriod = 90 * kMillisecond;
// A limit can be changed, and a process moved.
constexpr int64_t kQuotaLookPeriod = 30 * kSecond;
constexpr size_t kMostWaitingReadings = 1024;

// The numbers on the first line. On a large machine the rest of /proc/stat is long.
std::vector<int64_t> FirstNumbersIn(const char* path) {
  std::array<char, 256> bytes;
  const int fd = open(path, O_RDONLY | O_CLOEXEC);
  if (fd < 0) return {};
  const absl::string_view text(bytes.data(),
                               std::max<ssize_t>(read(fd, bytes.data(), bytes.size()), 0));
  close(fd);
  std::vector<int64_t> numbers;
  for (const absl::string_view word : absl::StrSplit(text.substr(0, text.find('\n')), ' ')) {
    if (int64_t number = 0; absl::SimpleAtoi(word, &number)) numbers.push_back(number);
  }
  return numbers;
}

int64_t NanosIn(const timeval& time) { return time.tv_sec * kSecond + time.tv_usec * kMicrosecond; }

int64_t Growth(int64_t before, int64_t after) {
  return before == kNotKnown || after < before ? kNotKnown : after - before;
}

}  // namespace

VitalsKeeper::VitalsKeeper(const Config& config, const Jvm& jvm) : heap_(jvm) {
  if (config.neighbours_ns)
    neighbour_watch_.emplace(*config.neighbours_ns, config.record_command_line);
}

void VitalsKeeper::BeginPeriod() {
  began_ = ReadTotals();
  FindQuota();
}

void VitalsKeeper::EndPeriod(bool is_last) {
  if (!is_last && MonotonicNanos() - began_.time_ns < kShortestPeriod) return;
  const Totals ended = ReadTotals();
  const int64_t length_ns = ended.time_ns - began_.time_ns;
  Vitals vitals{
      .start_ns = began_.time_ns,
      .end_ns = ended.time_ns,
      .user_ns = Growth(began_.user_ns, ended.user_ns),
      .system_ns = Growth(began_.system_ns, ended.system_ns),
      .capacity_ns = CapacityIn(length_ns),
      .machine_busy_ns = Growth(began_.machine_busy_ns, ended.machine_busy_ns),
      .machine_capacity_ns = Growth(began_.machine_ns, ended.machine_ns),
      .throttled_ns = std::min(Growth(began_.throttled_ns, ended.throttled_ns), length_ns)};
  if (const std::vector<int64_t> pages = FirstNumbersIn("/proc/self/statm"); pages.size() > 1)
    vitals.resident_bytes = pages[1] * getpagesize();
  heap_.Read(vitals);
  began_ = ended;
  if (!is_last && ended.time_ns >= next_quota_look_ns_) FindQuota();

  const std::lock_guard lock(mutex_);
  if (vitals_.size() < kMostWaitingReadings) vitals_.push_back(vitals);
}

int64_t VitalsKeeper::Tend(int64_t now_ns) {
  if (!neighbour_watch_) return INT64_MAX;
  std::vector<Neighbour> found;
  const int64_t next_ns = neighbour_watch_->Tend(now_ns, found);
  if (found.empty()) return next_ns;
  const std::lock_guard lock(mutex_);
  if (neighbours_.size() < kMostWaitingReadings)
    neighbours_.insert(neighbours_.end(), found.begin(), found.end());
  return next_ns;
}

void VitalsKeeper::AddTo(Batch& batch) {
  const std::lock_guard lock(mutex_);
  batch.vitals = std::exchange(vitals_, {});
  batch.neighbours = std::exchange(neighbours_, {});
  for (Vitals& vitals : batch.vitals) {
    vitals.start_ns += batch.monotonic_zero_ns;
    vitals.end_ns += batch.monotonic_zero_ns;
  }
  for (Neighbour& process : batch.neighbours) {
    process.time_ns += batch.monotonic_zero_ns;
    process.born_ns += batch.monotonic_zero_ns;
  }
}

VitalsKeeper::Totals VitalsKeeper::ReadTotals() const {
  Totals totals{.time_ns = MonotonicNanos()};
  if (rusage usage{}; getrusage(RUSAGE_SELF, &usage) == 0) {
    totals.user_ns = NanosIn(usage.ru_utime);
    totals.system_ns = NanosIn(usage.ru_stime);
  }
  enum Column : uint8_t { kUser, kNice, kSystem, kIdle, kIoWait, kIrq, kSoftIrq, kStolen };
  if (const std::vector<int64_t> ticks = FirstNumbersIn("/proc/stat"); ticks.size() > kStolen) {
    const int64_t busy = ticks[kUser] + ticks[kNice] + ticks[kSystem] + ticks[kIrq] +
                         ticks[kSoftIrq] + ticks[kStolen];
    totals.machine_busy_ns = busy * NanosPerStatTick();
    totals.machine_ns = (busy + ticks[kIdle] + ticks[kIoWait]) * NanosPerStatTick();
  }
  totals.throttled_ns = ReadThrottled();
  return totals;
}

int64_t VitalsKeeper::ReadThrottled() const {
  if (!quota_) return kNotKnown;
  const std::optional<int64_t> periods = ThrottledPeriods(*quota_, ReadProcFile);
  return periods ? *periods * quota_->period_ns : kNotKnown;
}

void VitalsKeeper::FindQuota() {
  next_quota_look_ns_ = began_.time_ns + kQuotaLookPeriod;
  std::optional<CpuQuota> found = FindCpuQuota(ReadProcFile);
  if (found == quota_) return;
  quota_ = std::move(found);
  began_.throttled_ns = ReadThrottled();
}

int64_t VitalsKeeper::CapacityIn(int64_t length_ns) const {
  cpu_set_t allowed{};
  // Of the main thread: a program may pin the thread that ours inherit from.
  double cores =
      sched_getaffinity(getpid(), sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 0;
  if (quota_ && quota_->cores > 0 && (cores == 0 || quota_->cores < cores)) cores = quota_->cores;
  return cores == 0 ? kNotKnown : static_cast<int64_t>(cores * static_cast<double>(length_ns));
}

}  // namespace prof
