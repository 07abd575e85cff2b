// Reads the next few small files on other threads, and gives each file's batches in its turn.
// Context: allocates, and waits on the disk; never in a signal handler. Threads: one caller.
// A larger file is read in its turn, a batch at a time, so memory does not follow its size.
#pragma once

#include <deque>
#include <future>
#include <span>
#include <utility>
#include <variant>
#include <vector>

#include "cli/input/input_files.h"
#include "output/read/reader.h"

namespace prof {

class ReadAhead {
 public:
  // `files` must outlive this.
  explicit ReadAhead(std::span<const InputFile* const> files,
                     JvmEvents jvm_events = JvmEvents::kSkipped);

  // As ReadProfileFile, for each of the files in order.
  Status ReadNext(BatchSink sink, Log& log);
  void SkipNext() { TakeNext(); }

 private:
  struct Message {
    LogLevel level;
    std::string text;
  };
  struct Contents final : Log {
    void Write(LogLevel level, absl::string_view message) override;

    Status status;
    std::vector<std::variant<Batch, Message>> items;
  };

  // Not valid for a file that is left for its turn.
  std::future<Contents> TakeNext();

  std::span<const InputFile* const> files_;  // Those that have not had their turn.
  JvmEvents jvm_events_;
  size_t most_ahead_;
  std::deque<std::future<Contents>> ahead_;  // For the first of them.
};

}  // namespace prof
