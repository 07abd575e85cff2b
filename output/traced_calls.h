// For each traced method, how often it was called and how long that took; and that as text.
// Context: allocates; never in a signal handler.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "output/settings.h"
#include "profile/profile.h"

namespace prof {

struct TracedCalls {
  struct Method {
    std::string name;  // Printable, and the same however it was compiled.
    uint64_t calls = 0;
    uint64_t total_ns = 0;
    // Not known unless every call's own length is. Percentiles are within kPercentileError.
    std::optional<uint64_t> p50_ns;
    std::optional<uint64_t> p99_ns;
    std::optional<uint64_t> max_ns;
  };

  std::vector<Method> methods;  // By total and then calls, largest first; then by name.
  uint64_t calls = 0;           // Of all methods, so without the dropped ones.
  uint64_t nested_calls = 0;    // Those with a traced method among their callers.
  uint64_t dropped_calls = 0;
  uint64_t threshold_ns = 0;  // The lowest.
  bool has_threshold = false;
  bool has_total = false;  // False if some input had only counts.
  bool lacks_lengths = false;
  bool lacks_buckets = false;  // For want of memory.
};

// No process recorded shorter calls.
uint64_t LowestThreshold(const Profile& profile);
// Whether any method had one, even if the lowest is 0.
bool HasThreshold(const Profile& profile);

// Of the stacks that `style` keeps.
TracedCalls TracedCallsOf(const Profile& profile, const TextStyle& style);

// "1200 calls of 3 methods, recorded from 1.00 ms, 4 dropped"
std::string SummarizeCalls(const TracedCalls& traced);
// What a reader must know about the figures, as sentences.
std::vector<std::string> CaveatsOf(const TracedCalls& traced, bool shows_percentiles);

// The columns before a method's name, all of one width.
std::string CallColumnTitles();
std::string CallColumnsOf(const TracedCalls& traced, const TracedCalls::Method& method);

}  // namespace prof
