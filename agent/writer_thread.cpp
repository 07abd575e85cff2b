#include "agent/writer_thread.h"

#include <absl/strings/str_cat.h>

#include <chrono>
#include <optional>
#include <utility>

#include "agent/context/process_stat.h"
#include "base/clock.h"
#include "base/proc_text.h"
#include "control/messages.h"
#include "profile/batch_size.h"

namespace prof {
namespace {

constexpr char kDiskIsSlow[] = "the process's disk is slow; try again later";
constexpr int64_t kRetryPeriod = kSecond;
constexpr int64_t kStall = 3 * kSecond;

// Since the epoch; exec does not change it. Rounded up, so that it is after all that an earlier
// command in a script wrote.
std::optional<int64_t> BirthOfProcess() {
  const std::optional<ProcessStat> stat =
      ParseProcessStat(ReadProcFile("/proc/self/stat").value_or(""));
  if (!stat) return {};
  const int64_t since_boot_ns = (stat->born_ticks + 1) * NanosPerStatTick();
  const int64_t age_ns = ReadClock(CLOCK_BOOTTIME) - since_boot_ns;
  return EpochNanos() - age_ns;
}

}  // namespace

WriterThread::WriterThread(std::unique_ptr<WindowWriter> writer, Manner manner, Log& log)
    : log_(log),
      writer_(std::move(writer)),
      is_new_program_(manner.is_new_program),
      held_(manner.held) {}

WriterThread::~WriterThread() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  thread_.Join();
}

void WriterThread::Release() {
  std::unique_lock lock(mutex_);
  held_ = false;
  StartIfNeeded(lock);
}

void WriterThread::Add(Batch batch) {
  const size_t bytes = BytesOf(batch);
  Post({[batch = std::move(batch)](WindowWriter& writer) {
          writer.Add(batch);
          return OkStatus();
        },
        bytes});
}

void WriterThread::Rotate() { Post({&WindowWriter::Rotate, sizeof(Job)}); }

void WriterThread::Publish() { Post({&WindowWriter::Publish, sizeof(Job)}); }

void WriterThread::HandOverLast() {
  Post({[](WindowWriter& writer) {
          writer.HandOverLast();
          return OkStatus();
        },
        sizeof(Job)});
}

template <typename T>
StatusOr<T> WriterThread::Ask(std::function<StatusOr<T>(WindowWriter&)> question,
                              int64_t deadline_ns, absl::string_view if_late) {
  const auto answer = std::make_shared<std::optional<StatusOr<T>>>();
  Post({[this, answer, question = std::move(question)](WindowWriter& writer) {
          StatusOr<T> result = question(writer);
          const std::lock_guard lock(mutex_);
          *answer = std::move(result);
          return OkStatus();
        },
        sizeof(Job)});
  Release();
  std::unique_lock lock(mutex_);
  if (!thread_.running()) return Failure("cannot start a thread");
  changed_.wait_for(lock, std::chrono::nanoseconds(deadline_ns - MonotonicNanos()),
                    [&] { return answer->has_value(); });
  return *answer ? std::move(**answer) : Failure(if_late);
}

StatusOr<std::string> WriterThread::Dump(OutputSettings request, int64_t deadline_ns,
                                         SharedBatches instead) {
  return Ask<std::string>([request = std::move(request), instead = std::move(instead)](
                              WindowWriter& writer) { return writer.Dump(request, instead); },
                          deadline_ns, "the disk is slow; the dump goes on in the background");
}

StatusOr<WindowCopy> WriterThread::Copy(int64_t deadline_ns, SharedBatches instead) {
  return Ask<WindowCopy>(
      [instead = std::move(instead)](WindowWriter& writer) { return writer.Copy(instead); },
      deadline_ns, kDiskIsSlow);
}

StatusOr<std::string> WriterThread::ReadFile(WindowCopy::FileTicket file, uint64_t begin,
                                             uint64_t end, int64_t deadline_ns) {
  return Ask<std::string>([=, file = std::move(file)](
                              WindowWriter& writer) { return writer.ReadFile(file, begin, end); },
                          deadline_ns, kDiskIsSlow);
}

bool WriterThread::Finish(int64_t deadline_ns) {
  Release();
  std::unique_lock lock(mutex_);
  if (!thread_.running()) return jobs_.empty();
  return changed_.wait_for(lock, std::chrono::nanoseconds(deadline_ns - MonotonicNanos()),
                           [&] { return jobs_.empty(); });
}

size_t WriterThread::waiting_bytes() const {
  const std::lock_guard lock(mutex_);
  return waiting_bytes_;
}

void WriterThread::WarnOfSlowDisk() {
  if (has_warned_of_stall_.exchange(true)) return;
  log_.Warn(
      "the disk is not keeping up; samples wait within memlimit, and any excess counts as dropped");
}

WindowWriter::Counts WriterThread::counts() const {
  const std::lock_guard lock(mutex_);
  return counts_;
}

void WriterThread::Post(Job job) {
  std::unique_lock lock(mutex_);
  waiting_bytes_ += job.bytes;
  jobs_.push_back(std::move(job));
  StartIfNeeded(lock);
  changed_.notify_all();
  const bool is_stalled = job_start_ns_ && MonotonicNanos() - *job_start_ns_ > kStall;
  lock.unlock();
  if (is_stalled) WarnOfSlowDisk();
}

void WriterThread::StartIfNeeded(const std::unique_lock<std::mutex>& /*held*/) {
  if (held_ || jobs_.empty() || thread_.running()) return;
  const Status status = thread_.Start(kWriterName, Descriptors::kPrivate, [this] { Run(); });
  if (!status.ok() && !std::exchange(warned_, true)) {
    log_.Warn(absl::StrCat("nothing can be written for now: ", status.message()));
  }
}

void WriterThread::Run() {
  // Its descriptors mean something else on any other thread.
  const std::unique_ptr<WindowWriter> writer = std::move(writer_);
  if (is_new_program_) writer->SpareFilesSince(BirthOfProcess().value_or(INT64_MAX));
  std::unique_lock lock(mutex_);
  const auto has_work = [&] { return closing_ || !jobs_.empty(); };
  int64_t retry_ns = 0;
  while (true) {
    // By the clock, since after a stop no job would come.
    if (counts_.waiting_windows == 0) {
      changed_.wait(lock, has_work);
      retry_ns = MonotonicNanos() + kRetryPeriod;
    } else if (!changed_.wait_for(lock, std::chrono::nanoseconds(retry_ns - MonotonicNanos()),
                                  has_work)) {
      jobs_.push_back({&WindowWriter::Retry, 0});
      retry_ns = MonotonicNanos() + kRetryPeriod;
    }
    if (jobs_.empty()) return;
    const Job& job = jobs_.front();
    job_start_ns_ = MonotonicNanos();
    lock.unlock();
    job.run(*writer).IgnoreError();  // The writer logs its own failures.
    lock.lock();
    job_start_ns_.reset();
    counts_ = writer->counts();
    waiting_bytes_ -= job.bytes;
    jobs_.pop_front();
    changed_.notify_all();
  }
}

}  // namespace prof
