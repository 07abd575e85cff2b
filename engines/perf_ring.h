// One thread's perf event: it raises SIGTRAP in that thread on its way back to user mode, and
// leaves the kernel's frames in a small shared ring. The mapping keeps the event alive, so it holds
// no descriptor. Context: all but Open() and Map() is safe in a signal handler. All zero is a
// closed ring.
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <span>
#include <string>

#include "base/perf_event.h"
#include "engines/cpu_timer.h"

namespace prof {

// Empty if perf's signal can reach our handler. Not for a signal handler.
std::string WhySigtrapIsGone();

class PerfRing {
 public:
  using Page = perf_event_mmap_page;

  // Needs private descriptors. Null, with errno set, on failure. `pages` is a power of two.
  static Page* Open(const PerfSampling& sampling, pid_t tid, SignalCookie cookie, size_t pages = 1);
  // The same for an event that is open, or -1. Closes the descriptor.
  static Page* Map(int fd, size_t pages);
  // Ends the event. Nobody may be reading.
  static void Close(Page* page) noexcept;
  // Rises by 2 each time that the thread comes onto a CPU, when the kernel updates the first page.
  // Given the fault guard, any thread may ask, and gets 0 if the ring has just been closed.
  static uint32_t UpdatesOf(const Page* page) noexcept;

  // Reads what is waiting now. Only on the event's own thread.
  explicit PerfRing(Page* page) noexcept;
  PerfRing(const PerfRing&) = delete;
  PerfRing& operator=(const PerfRing&) = delete;
  // Discards whatever was not read, and what the reader itself has caused since.
  ~PerfRing();

  // The next sample's kernel frames, leaf first, valid until the next call. Empty if the sample
  // was in user mode, or if there are no more.
  std::span<const uint64_t> Next() noexcept;
  bool HasNext() noexcept;
  // The samples that had found the ring full, of which those two have come across a note.
  uint64_t lost() const noexcept { return lost_; }
  // Such a note comes only with the next sample that fits.
  bool MayHaveLostMore() const noexcept { return was_full_; }

 private:
  uint64_t WordAt(uint64_t offset) const noexcept;

  Page* page_;
  uint64_t head_ = 0;
  uint64_t tail_ = 0;
  uint64_t lost_ = 0;
  bool was_full_ = false;
  // Enough for real kernel stacks, and little enough for a signal handler's.
  std::array<uint64_t, 64> frames_;
};

}  // namespace prof
