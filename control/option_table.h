// Every option and event: the one source of the parser, the help and docs/options.md.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "control/config.h"

namespace prof {

inline constexpr size_t kMaxOptionBytes = 8192;

struct EventSpec;

// A Config while its options are being read.
struct Draft {
  Config config;
  const EventSpec* interval_event = nullptr;
  std::optional<std::string> interval;  // May come before the event that it is for.
  std::vector<std::string> warnings;
};

// A value's normal form, or the cause of its refusal and a valid form.
using Applied = StatusOr<std::string>;

enum class OptionGroup : uint8_t {
  kAction,
  kSampling,
  kTiming,
  kStacks,
  kOutput,
  kJfrFiles,
  kText,
  kPage,
  kPush,
  kMessages
};

struct OptionSpec {
  OptionGroup group;
  absl::string_view name;
  absl::string_view form;  // Of the value: "", "=TIME" or "[=TIME]".
  Applied (*apply)(absl::string_view value, Draft& draft);
  absl::string_view help;     // Markdown, with nothing but `code`.
  absl::string_view initial;  // The default, if a value can spell it.
};

// What `event=` takes.
struct EventSpec {
  absl::string_view name;
  Status (*enable)(Config& config);
  Applied (*set_rate)(absl::string_view value, Config& config);  // Only after `enable`.
  absl::string_view help;
};

enum class Absence : uint8_t { kRetired, kNeedless };

// An option that async-profiler's callers may send, and that does nothing here.
struct AbsentOption {
  absl::string_view name;
  Absence absence;
  absl::string_view why;  // It is needless.
};

std::span<const OptionSpec> OptionSpecs();  // By group.
std::span<const EventSpec> EventSpecs();
std::span<const AbsentOption> AbsentOptions();

// Why an event is refused, with the events to use instead.
Status RefuseEvent(absl::string_view name);

}  // namespace prof
