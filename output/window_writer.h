// Turns a stream of batches into one file for each window of time, or, in a format that holds one
// event, into one for each window and event (output/event_views.h).
// Context: opens files and waits on the disk; never in a signal handler. Threads: one at a time,
// and always the same descriptor table, for the destructor too.
// A window is journalled under a temporary name, and its files appear, whole, by rename.
// A failure to write is logged here, once until writing works again, so callers need not.
// When full: windows that wait for the disk share the open one's memory. The oldest is given up,
// and its samples count as dropped in the open one. docs/durability.md has the whole account.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/log.h"
#include "base/status.h"
#include "output/jfr/chunk_header.h"
#include "output/jfr/placed_chunk.h"
#include "output/settings.h"
#include "profile/batch.h"
#include "profile/profile.h"

namespace prof {

// Checks the pattern and the format, and that the folder is writable or can be created; creates
// nothing. Returns the settings with `file` absolute and defaults filled in.
StatusOr<OutputSettings> ResolveOutput(OutputSettings settings, const Surroundings& surroundings);

// The open window at one moment, for another thread to send at its own pace. As JFR it is `header`,
// then `pieces` or the rest of a file, in which `later_headers` belong, then `last_bytes` and
// `jvm_chunks`. If times were not kept it is `totals`.
struct WindowCopy {
  // Keeps a file readable, with WindowWriter::ReadFile, for as long as it is held.
  using FileTicket = std::shared_ptr<const void>;

  std::string header;
  std::vector<std::shared_ptr<const std::string>> pieces;
  FileTicket file;
  uint64_t file_end = 0;
  std::vector<jfr::HeaderAt> later_headers;
  std::string last_bytes;
  PlacedChunks jvm_chunks;
  std::shared_ptr<const Profile> totals;
};

// A window for a backend, as JFR: in a file that will stay, or else gzipped in memory.
struct FinishedWindow {
  std::string path;
  std::string bytes;
  int64_t start_ns = 0;
  bool is_last = false;
  bool is_copy = false;  // Only says that this file holds a window that comes in memory.
};

using SharedBatches = std::vector<std::shared_ptr<const Batch>>;

class WindowWriter {
 public:
  struct Counts {
    size_t files_deleted = 0;  // By retention.
    // Windows and dumps. A window's file counts once, however often it is published.
    size_t files = 0;
    std::string last_file;  // Of a window.
    size_t failures = 0;
    std::string last_failure;
    size_t bytes = 0;            // Of memory.
    bool is_failing = false;     // Something is not on disk that should be.
    size_t waiting_windows = 0;  // Finished or published, but not yet written.
    size_t lost_windows = 0;     // Given up for good.
    bool wants_new_ids = false;  // A JFR chunk should end, and the next must not lean on it.
    // By EventKind: samples that were added here, and that files count as dropped.
    std::array<uint64_t, kEventKindCount> dropped{};
  };

  // `settings` as returned by ResolveOutput. Stacks beyond `memory_limit` count as [overflow].
  WindowWriter(OutputSettings settings, Surroundings surroundings, size_t memory_limit, Log& log);
  // Discards the open window, unless Publish has failed. Windows that wait leave their journals.
  ~WindowWriter();

  // With no file to write, also keeps each sample with its time until that takes this much memory.
  void KeepTimesWithin(size_t bytes);

  // Never replaces a file that was written between this time and the recording's start. After exec,
  // that is one of the earlier program's.
  void SpareFilesSince(int64_t epoch_ns);

  // Has each window handed over as it is rotated.
  void HandWindowsTo(std::function<void(FinishedWindow)> taker);
  // Hands the open window over too, after Publish.
  void HandOverLast();

  // Adds to the open window, opening one if need be. Logs a failure to write and carries on.
  void Add(const Batch& batch);

  // Writes the open window's file and forgets the window. If that fails, the window waits.
  Status Rotate();

  // Writes the open window's file but keeps the window, for a later Dump, or for a later Add and
  // Publish that replace the file with a longer one.
  Status Publish();

  // Tries to write the windows that wait. Rotate and Publish do so too.
  Status Retry();

  // Writes the open window so far as `request` says, leaving the window and its own file alone.
  // `request` as returned by ResolveOutput. If it names no file, returns the text instead.
  // Here and in Copy, any batches `instead` stand in for the window.
  StatusOr<std::string> Dump(const OutputSettings& request, const SharedBatches& instead = {});

  // Leaves the window alone. Fails while an earlier copy's `totals` are still held.
  StatusOr<WindowCopy> Copy(const SharedBatches& instead = {});
  StatusOr<std::string> ReadFile(const WindowCopy::FileTicket& file, uint64_t begin, uint64_t end);

  Counts counts() const;
  size_t files_written() const { return counts().files; }

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace prof
