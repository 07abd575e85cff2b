// Judges the own walker on a release of HotSpot that it has not been tested on. Every field that it
// needs is there, but frames and encodings may have changed unannounced.
// Context: safe in a signal handler. Threads: any.
#pragma once

#include <atomic>
#include <cstdint>
#include <initializer_list>

namespace prof {

// Of the distinct Java frames that have been looked up.
struct NamingCounts {
  struct Kind {
    uint64_t all = 0;
    uint64_t nameless = 0;
  };
  uint64_t nameless() const noexcept { return interpreted.nameless + compiled.nameless; }

  Kind interpreted;
  Kind compiled;
};

class WalkerTrial {
 public:
  void CountWalk(bool is_broken) noexcept {
    walks_.fetch_add(1, std::memory_order_relaxed);
    if (is_broken) broken_.fetch_add(1, std::memory_order_relaxed);
  }

  // Null while it does well enough.
  const char* Fault(NamingCounts names) const noexcept {
    constexpr uint64_t kEnough = 20;
    const uint64_t broken = broken_.load();
    if (broken >= kEnough && broken * 20 > walks_.load())
      return "over 5% of its stacks were broken";
    for (const NamingCounts::Kind kind : {names.interpreted, names.compiled}) {
      if (kind.nameless >= kEnough && kind.nameless * 4 > kind.all)
        return "too many of its frames had no name";
    }
    return nullptr;
  }

 private:
  std::atomic<uint64_t> walks_{0};
  std::atomic<uint64_t> broken_{0};
};

}  // namespace prof
