// The part of a profile that goes into one message for a server, and the limits that it keeps.
// Context: allocates; never in a signal handler.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "output/proto/sample_types.h"
#include "profile/definitions.h"

namespace prof {

struct ProtoPart {
  std::vector<SampleType> types;
  uint32_t process = 0;
  // Of that process's rows, as ForEachKeptRow gives them for one kind after another. Dropped
  // samples go with the first.
  size_t first_row = 0;
  size_t end_row = SIZE_MAX;
  int64_t start_ns = 0;
  int64_t end_ns = 0;

  // A stack loses frames at its root end, which becomes [truncated], to stay within both.
  size_t most_frames = SIZE_MAX;
  size_t most_stack_bytes = SIZE_MAX;  // Of its names.
  size_t most_text_bytes = SIZE_MAX;
  bool names_threads = true;
  // For pprof, whose samples then lack the labels of their process.
  std::function<Labels(const Labels&)> fit_labels;
};

}  // namespace prof
