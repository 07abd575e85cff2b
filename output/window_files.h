// Puts windows on the disk: names them, keeps their journals up to date and writes their files.
// Context: waits on the disk; never in a signal handler. Threads: one at a time.
// A call that fails leaves the window whole, and may be made again. Failures are for the caller to
// log.
#pragma once

#include <absl/functional/function_ref.h>

#include <map>
#include <memory>
#include <string>

#include "base/log.h"
#include "output/name_claims.h"
#include "output/window.h"

namespace prof {

class WindowFiles {
 public:
  // Is told of each part that has been committed.
  using Written = absl::FunctionRef<void(Window::Part&)>;

  // All three must outlive it.
  WindowFiles(const OutputSettings& settings, const Surroundings& surroundings, Log& log)
      : settings_(settings), surroundings_(surroundings), log_(log) {}

  // See WindowWriter.
  void SpareFilesSince(int64_t epoch_ns) { spared_since_ns_ = epoch_ns; }

  // Gives a new window its name and an empty journal. Creates nothing.
  Status Name(Window& window, const JfrPlan& plan);
  // Keeps other processes off the names of its files.
  Status Claim(Window& window);
  Status SyncJournal(Window& window);
  Status Publish(Window& window, Written written);
  // `time_ns` is for %t. Adds each file that it writes to `count`.
  Status Dump(Window& window, const OutputSettings& request, int64_t time_ns, size_t& count);

 private:
  using Purpose = NameClaims::Purpose;
  using File = std::shared_ptr<OutputFile>;

  Status AsPresentUser(Window& window, absl::FunctionRef<Status()> attempt);
  StatusOr<File> CreateJournal(const Window& window);
  Status PublishJournal(Window& window, Written written);
  Status PublishTotals(Window& window, Written written);
  bool JournalIsInTheWay(const Window& window) const;
  void Finished(Window& window, const WindowTarget& target, File file, Written written);
  void NoteInJournal(Window& window, const OutputFile& file);

  StatusOr<File> Create(const Window& window, const WindowTarget& target, Purpose purpose);
  StatusOr<File> Write(const Window& window, const OutputSettings& request,
                       const WindowTarget& target, Purpose purpose);
  NameClaims& ClaimsFor(const std::string& event);
  void WarnOfAbandonedJournal(const OutputFile& file);

  const OutputSettings& settings_;
  const Surroundings& surroundings_;
  Log& log_;
  FileSeries windows_;
  FileSeries dumps_;
  std::map<std::string, NameClaims> claims_;  // By EventView::event.
  int64_t spared_since_ns_ = INT64_MAX;
  std::string announced_folder_;
  bool has_written_ = false;
  bool has_warned_of_replacing_ = false;
  bool has_warned_of_journal_ = false;
};

}  // namespace prof
