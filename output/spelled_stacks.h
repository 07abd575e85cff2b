// A profile as text formats see it: one event's stacks, spelled and filtered as a TextStyle says,
// with those that then read alike added together.
// Context: allocates; never in a signal handler. It holds each name once, never a stack's text.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/strings/string_view.h>

#include <cstdint>
#include <span>

#include "output/settings.h"
#include "profile/profile.h"

namespace prof {

// Stands for the samples that no buffer had room for.
inline constexpr char kDroppedFrame[] = "[dropped]";
// Stands for a stack with no frames.
inline constexpr char kNoStackFrame[] = "[no stack]";

struct SpelledStack {
  std::span<const absl::string_view> frames;  // Root first, never empty. Valid during the visit.
  uint64_t count = 0;
  uint64_t weight = 0;
  double occurrences = 0;  // As in Profile::Row. Not known for [dropped].
  bool starts_with_thread = false;
};

// Visits in order of names from the root, then [idle], and last [dropped], which no filter removes.
void ForEachSpelledStack(const Profile& profile, const TextStyle& style,
                         absl::FunctionRef<void(const SpelledStack&)> visit);

// For formats that keep threads and lines apart: the rows of `style.event` that its filters keep,
// in order of key. `is_idle` is set for one that belongs under [idle].
void ForEachKeptRow(const Profile& profile, const TextStyle& style,
                    absl::FunctionRef<void(const Profile::Row& row, bool is_idle)> visit);

}  // namespace prof
