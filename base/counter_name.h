// The names of perf events, as `event=` takes them. docs/counters.md lists the forms.
// Context: allocates; never in a signal handler. Touches no file.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <span>
#include <string>

#include "base/status.h"

namespace prof {

struct CounterName {
  enum Form : uint8_t {
    kNumbered,    // `type` and `config` say it all.
    kTracepoint,  // `target` is "group/name".
    kPmu,         // `target` is the unit, and `detail` its terms, with colons between them.
    kBreakpoint,  // At the symbol `target`, if there is one, plus `offset`.
    kKprobe,
    kUprobe,      // In the file `detail`, if there is one; otherwise as for kBreakpoint.
    kJavaMethod,  // Not perf's: `target` is a pattern, as for `trace`.
  };

  std::string text;  // In normal form.
  Form form = kNumbered;
  uint32_t type = 0;
  uint64_t config = 0;
  std::string target;
  std::string detail;
  uint64_t offset = 0;
  uint32_t length = 0;  // These two for a breakpoint; 0 leaves them to the symbol.
  uint32_t access = 0;
  bool on_return = false;
  uint64_t usual_interval = 1;

  bool operator==(const CounterName&) const = default;
};

struct NamedCounter {
  absl::string_view name;
  uint32_t type;
  uint64_t config;
  uint64_t usual_interval;
};
std::span<const NamedCounter> NamedCounters();

// A word that is nothing else names a function. The error gives the form that was meant.
StatusOr<CounterName> ParseCounterName(absl::string_view text);

// Decimal, or hexadecimal after "0x".
bool ParseInteger(absl::string_view text, uint64_t& value);

}  // namespace prof
