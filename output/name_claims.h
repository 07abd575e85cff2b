// Finds each of a process's files a name that no other process is using, and keeps others off it.
// Context: waits on the disk; never in a signal handler. Threads: one at a time.
// The locks of a few finished files are held on, so a name stays taken between windows.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>

#include "base/status.h"
#include "output/file_pattern.h"
#include "output/output_file.h"

namespace prof {

// NAME, then NAME-PID, NAME-PID-2 and so on. Processes in different containers may share a folder
// and a pid.
inline constexpr int kMaxNameAttempts = 1000;
std::string NameForAttempt(const std::string& path, uint32_t pid, int attempt);

class NameClaims {
 public:
  enum class Purpose : uint8_t { kWindow, kDump };

  explicit NameClaims(uint32_t pid) : pid_(pid) {}

  // Tries the name, then NAME-PID, NAME-PID-2 and so on. A name with a time in it replaces nothing;
  // any other replaces what an ended process left. `open` is the window's present file, if any.
  StatusOr<std::shared_ptr<OutputFile>> Create(const FileName& name, Purpose purpose,
                                               const OutputFile* open);

  // Windows stay out of this name if its file was written between two times since the epoch, even
  // though it holds no lock.
  void GiveWayIfWrittenBetween(const FileName& name, int64_t after_ns, int64_t until_ns);

  // Holds the lock of a file that has been committed.
  void Keep(std::shared_ptr<OutputFile> file, const FileName& name, Purpose purpose);

 private:
  // A later process meets the first file of a sequence first.
  enum Slot : uint8_t { kFirstOfSequence, kLastWindow, kLastDump, kSlotCount };

  uint32_t pid_;
  // Once windows have given way to another process they stay out of its names, even when it ends.
  int first_attempt_ = 0;
  std::array<std::shared_ptr<OutputFile>, kSlotCount> kept_;
};

}  // namespace prof
