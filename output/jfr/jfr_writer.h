// Writes JFR, a batch at a time, as one chunk. docs/formats.md describes the file.
// Context: allocates; never in a signal handler. Threads: one at a time.
// It keeps names and frames until ids restart, but never a stack or a sample.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <memory>
#include <string>

#include "output/byte_sink.h"
#include "output/settings.h"
#include "profile/batch.h"
#include "profile/profile.h"

namespace prof {

class JfrChunk;

class JfrWriter {
 public:
  explicit JfrWriter(int64_t start_ns);
  ~JfrWriter();

  // Gives `sink` the bytes to append. They follow the header.
  void Add(const Batch& batch, ByteSink sink);

  // Always of one size. Once a batch has been added, this and the bytes so far are a whole file.
  std::string Header() const;

 private:
  std::unique_ptr<JfrChunk> chunk_;
};

// A Profile has no times, so every sample is dated at its start. The style is ignored.
void WriteJfr(const Profile& profile, const TextStyle& style, ByteSink sink);

// Whether a file whose first kJfrMarkBytes are `start` is a JFR file that libprof wrote.
inline constexpr size_t kJfrMarkBytes = 96;
bool HasJfrMark(absl::string_view start);

}  // namespace prof
