#include "cli/input/read_ahead.h"

#include <sched.h>
#include <sys/stat.h>

#include <algorithm>

namespace prof {
namespace {

constexpr size_t kMostThreads = 4;
constexpr off_t kMostFileBytes = off_t{4} << 20;

size_t UsableCpus() {
  cpu_set_t cpus{};
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
}

// The size of another format says little of what it expands to.
bool IsSmallJfr(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && status.st_size <= kMostFileBytes &&
         PeekTimeRange(path).has_value();
}

}  // namespace

void ReadAhead::Contents::Write(LogLevel level, absl::string_view message) {
  items.emplace_back(Message{level, std::string(message)});
}

ReadAhead::ReadAhead(std::span<const InputFile* const> files, JvmEvents jvm_events)
    : files_(files), jvm_events_(jvm_events), most_ahead_(std::min(UsableCpus(), kMostThreads)) {}

std::future<ReadAhead::Contents> ReadAhead::TakeNext() {
  const auto read = [jvm_events = jvm_events_](const std::string& path) {
    Contents contents;
    const auto keep = [&](Batch& batch) { contents.items.emplace_back(std::move(batch)); };
    contents.status = ReadProfileFile(path, keep, contents, jvm_events);
    return contents;
  };
  while (ahead_.size() < std::min(most_ahead_ + 1, files_.size())) {
    const std::string path = files_[ahead_.size()]->ReadablePath();
    // With either policy allowed, it is read in its turn if no thread can be started.
    ahead_.push_back(most_ahead_ > 1 && IsSmallJfr(path) ? std::async(read, path)
                                                         : std::future<Contents>());
  }
  std::future<Contents> next = std::move(ahead_.front());
  ahead_.pop_front();
  files_ = files_.subspan(1);
  return next;
}

Status ReadAhead::ReadNext(BatchSink sink, Log& log) {
  const InputFile& file = *files_.front();
  std::future<Contents> next = TakeNext();
  if (!next.valid()) return ReadProfileFile(file.ReadablePath(), sink, log, jvm_events_);
  Contents contents = next.get();
  for (auto& item : contents.items) {
    if (Batch* const batch = std::get_if<Batch>(&item)) {
      sink(*batch);
    } else {
      log.Write(std::get<Message>(item).level, std::get<Message>(item).text);
    }
  }
  return contents.status;
}

}  // namespace prof
