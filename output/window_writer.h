// Turns a stream of batches into one file for each window of time, or, in a format that holds one
// event, into one for each window and event (output/event_views.h).
// Context: opens files and waits on the disk; never in a signal handler. Threads: one at a time,
// and always the same descriptor table, for the destructor too.
// A window grows under a temporary name and appears, whole, by rename.
// Add, Rotate and Publish log a failure to write, once until a window is written again, so their
// callers need not. The next window tries again.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "base/log.h"
#include "base/status.h"
#include "output/settings.h"
#include "profile/batch.h"

namespace prof {

// Checks the pattern and the format, and that the folder is writable or can be created; creates
// nothing. Returns the settings with `file` absolute and defaults filled in.
StatusOr<OutputSettings> ResolveOutput(OutputSettings settings, const Surroundings& surroundings);

class WindowWriter {
 public:
  // `settings` as returned by ResolveOutput. Stacks beyond `memory_limit` count as [overflow].
  WindowWriter(OutputSettings settings, Surroundings surroundings, size_t memory_limit, Log& log);
  // Discards whatever has not been written by Rotate or Publish.
  ~WindowWriter();

  // Adds to the open window, opening one if need be. Logs a failure to write and carries on.
  void Add(const Batch& batch);

  // Writes the open window's file and forgets the window.
  Status Rotate();

  // Writes the open window's file but keeps the window, for a later Dump, or for a later Add and
  // Publish that replace the file with a longer one.
  Status Publish();

  // Writes the open window so far as `request` says, leaving the window and its own file alone.
  // `request` as returned by ResolveOutput. If it names no file, returns the text instead.
  StatusOr<std::string> Dump(const OutputSettings& request);

  // Windows and dumps. A window's file counts once, however often it is published.
  size_t files_written() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace prof
