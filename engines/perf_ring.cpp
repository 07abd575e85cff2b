#include "engines/perf_ring.h"

#include <sys/mman.h>
#include <unistd.h>

#include <bit>

#include "base/safe_memory.h"
#include "base/saved_errno.h"
#include "host/signal_waits.h"

namespace prof {

std::string WhySigtrapIsGone() {
  if ((CollectedSignals() & SetOf(SIGTRAP)) != 0)
    return "the program reads SIGTRAP from a signalfd";
  return IsTakenOver(SIGTRAP) ? "the program has taken over SIGTRAP" : "";
}

PerfRing::Page* PerfRing::Open(const PerfSampling& sampling, pid_t tid, SignalCookie cookie,
                               size_t pages) {
  return Map(OpenPerfEvent(sampling, tid, cookie.Encode()), pages);
}

PerfRing::Page* PerfRing::Map(int fd, size_t pages) {
  if (fd < 0) return nullptr;
  void* const page =
      mmap(nullptr, (1 + pages) * getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
  const SavedErrno saved_errno;
  close(fd);
  return page == MAP_FAILED ? nullptr : static_cast<Page*>(page);
}

void PerfRing::Close(Page* page) noexcept {
  if (page != nullptr) munmap(page, page->data_offset + page->data_size);
}

uint32_t PerfRing::UpdatesOf(const Page* page) noexcept {
  return page == nullptr ? 0 : SafeLoad<uint32_t>(reinterpret_cast<uintptr_t>(&page->lock));
}

PerfRing::PerfRing(Page* page) noexcept : page_(page) {
  if (page_ == nullptr) return;
  head_ = std::atomic_ref(page_->data_head).load(std::memory_order_acquire);
  tail_ = page_->data_tail;
  was_full_ = head_ - tail_ + sizeof frames_ > page_->data_size;
}

PerfRing::~PerfRing() {
  if (page_ == nullptr) return;
  std::atomic_ref(page_->data_tail)
      .store(std::atomic_ref(page_->data_head).load(), std::memory_order_release);
}

uint64_t PerfRing::WordAt(uint64_t offset) const noexcept {
  const char* const data = reinterpret_cast<const char*>(page_) + page_->data_offset;
  return *reinterpret_cast<const uint64_t*>(data + (offset & (page_->data_size - 1)));
}

bool PerfRing::HasNext() noexcept {
  while (tail_ < head_) {
    const auto header = std::bit_cast<perf_event_header>(WordAt(tail_));
    if (header.size == 0) break;
    if (header.type == PERF_RECORD_SAMPLE) return true;
    // The header, the event's id, then the count.
    if (header.type == PERF_RECORD_LOST) lost_ += WordAt(tail_ + 2 * sizeof(uint64_t));
    tail_ += header.size;
  }
  return false;
}

std::span<const uint64_t> PerfRing::Next() noexcept {
  if (!HasNext()) return {};
  constexpr uint64_t kWord = sizeof(uint64_t);
  // The header, the number of entries, then the entries.
  const uint64_t end = tail_ + std::bit_cast<perf_event_header>(WordAt(tail_)).size;
  size_t count = 0;
  for (uint64_t offset = tail_ + 2 * kWord; offset < end && count < frames_.size();
       offset += kWord) {
    const uint64_t entry = WordAt(offset);
    if (entry < PERF_CONTEXT_MAX) frames_[count++] = entry;
  }
  tail_ = end;
  return {frames_.data(), count};
}

}  // namespace prof
