// Writes JFR, a batch at a time, as one chunk. docs/formats.md describes the file.
// Context: allocates; never in a signal handler. Threads: one at a time.
// It keeps names and frames until ids restart, but no stack or sample beyond the latest snapshot.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <memory>
#include <optional>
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

  // Gives `sink` the bytes to append. They follow the header. A snapshot is held back for End().
  void Add(const Batch& batch, ByteSink sink);

  // Always of one size. Once a batch has been added, this and the bytes so far are a whole file.
  std::string Header() const;
  // Of the header and the bytes so far.
  uint64_t size() const;

  // What makes the bytes so far a file with the latest snapshot in it. Later batches go on from the
  // bytes without it, so that no file holds two.
  struct Ending {
    std::string header;
    std::string last_bytes;
  };
  Ending End() const;

 private:
  std::unique_ptr<JfrChunk> chunk_;
  std::optional<Batch> snapshot_;
};

// A Profile has no times, so every sample is dated at its start. The style is ignored.
void WriteJfr(const Profile& profile, const TextStyle& style, ByteSink sink);

// Whether a file whose first kJfrMarkBytes are `start` is a JFR file that libprof wrote.
inline constexpr size_t kJfrMarkBytes = 96;
bool HasJfrMark(absl::string_view start);

}  // namespace prof
