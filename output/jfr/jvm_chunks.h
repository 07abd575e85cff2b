// Chunks that the JVM's own Flight Recorder wrote, on their way into one of our files.
// Context: allocates; never in a signal handler. Threads: any, since nothing here changes.
#pragma once

#include <absl/strings/string_view.h>

#include <memory>
#include <string>
#include <vector>

namespace prof {

struct JvmChunk {
  absl::string_view bytes;            // With its header. Not trusted.
  std::shared_ptr<const void> owner;  // Of the bytes.
  // They lie in a file that is mapped and never changes, so pages that were read can be given back.
  bool is_mapped = false;
  std::shared_ptr<const std::vector<std::string>> left_out;  // Names of events. May be null.
};

class JvmChunks {
 public:
  std::vector<JvmChunk> all;  // Oldest first.
};

// Either may be null.
inline std::shared_ptr<const JvmChunks> JoinJvmChunks(
    const std::shared_ptr<const JvmChunks>& earlier,
    const std::shared_ptr<const JvmChunks>& later) {
  if (earlier == nullptr || later == nullptr) return earlier ? earlier : later;
  auto both = std::make_shared<JvmChunks>(*earlier);
  both->all.insert(both->all.end(), later->all.begin(), later->all.end());
  return both;
}

}  // namespace prof
