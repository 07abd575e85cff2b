// The table of formats that a profile can be written in.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <array>

#include "base/status.h"
#include "output/byte_sink.h"
#include "output/settings.h"
#include "profile/profile.h"

namespace prof {

struct Format {
  absl::string_view name;
  std::array<absl::string_view, 2> suffixes;  // The usual one first; the other may be empty.
  bool is_text;
  bool holds_one_event;  // The one in TextStyle::event.
  void (*write)(const Profile& profile, const TextStyle& style, ByteSink sink);
  // Optional: takes every event at once, where there cannot be several files.
  void (*write_all_events)(const Profile& profile, const TextStyle& style, ByteSink sink) = nullptr;
  TimeAxis time_axis = TimeAxis::kNone;  // What the profile must keep for it.
};

inline constexpr const char* kJfrFormat = "jfr";
inline constexpr const char* kCollapsedFormat = "collapsed";
inline constexpr const char* kPprofFormat = "pprof";
inline constexpr const char* kTextFormat = "text";

// Both ignore letter case. Their errors list the formats that exist.
StatusOr<const Format*> FormatNamed(absl::string_view name);
// An unknown suffix means text, unless it looks as if another format was meant.
StatusOr<const Format*> FormatOfFile(absl::string_view path);

}  // namespace prof
