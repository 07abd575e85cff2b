#include "agent/writer_thread.h"

#include <absl/strings/str_cat.h>

#include <chrono>
#include <utility>

#include "base/clock.h"

namespace prof {
namespace {

size_t SizeOf(const Batch& batch) {
  constexpr size_t kTypicalFunction = sizeof(Function) + 128;
  return sizeof batch + batch.samples.capacity() * sizeof(Sample) + batch.added.stacks.bytes() +
         batch.added.frames.capacity() * sizeof(Frame) +
         batch.added.functions.size() * kTypicalFunction;
}

}  // namespace

WriterThread::WriterThread(std::unique_ptr<WindowWriter> writer, bool held, Log& log)
    : log_(log), writer_(std::move(writer)), held_(held) {}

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
  const size_t bytes = SizeOf(batch);
  Post({[batch = std::move(batch)](WindowWriter& writer) {
          writer.Add(batch);
          return OkStatus();
        },
        bytes});
}

void WriterThread::Rotate() { Post({&WindowWriter::Rotate, sizeof(Job)}); }

void WriterThread::Publish() { Post({&WindowWriter::Publish, sizeof(Job)}); }

StatusOr<std::string> WriterThread::Dump(OutputSettings request, int64_t deadline_ns) {
  auto reply = std::make_shared<StatusOr<std::string>>();
  Post({[reply, request = std::move(request)](WindowWriter& writer) {
          *reply = writer.Dump(request);
          return OkStatus();
        },
        sizeof(Job)});
  if (!Finish(deadline_ns)) {
    return Failure("the disk is slow; the dump goes on in the background");
  }
  return std::move(*reply);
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

void WriterThread::Post(Job job) {
  std::unique_lock lock(mutex_);
  waiting_bytes_ += job.bytes;
  jobs_.push_back(std::move(job));
  StartIfNeeded(lock);
  changed_.notify_all();
}

void WriterThread::StartIfNeeded(const std::unique_lock<std::mutex>& /*held*/) {
  if (held_ || jobs_.empty() || thread_.running()) return;
  const Status status = thread_.Start("prof-writer", Descriptors::kPrivate, [this] { Run(); });
  if (!status.ok() && !std::exchange(warned_, true)) {
    log_.Warn(absl::StrCat("nothing can be written for now: ", status.message()));
  }
}

void WriterThread::Run() {
  // Its descriptors mean something else on any other thread.
  const std::unique_ptr<WindowWriter> writer = std::move(writer_);
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return closing_ || !jobs_.empty(); });
    if (jobs_.empty()) return;
    const Job& job = jobs_.front();
    lock.unlock();
    job.run(*writer).IgnoreError();  // The writer logs its own failures.
    files_written_.store(writer->files_written());
    lock.lock();
    waiting_bytes_ -= job.bytes;
    jobs_.pop_front();
    changed_.notify_all();
  }
}

}  // namespace prof
