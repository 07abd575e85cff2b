// Writes JFR, a batch at a time, as one chunk. docs/formats.md describes the file.
// Context: allocates; never in a signal handler. Threads: one at a time.
// It keeps names and frames until ids restart, but no stack or sample beyond each process's latest
// snapshot. Batches of several streams may be added, one stream after another.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <tuple>

#include "output/byte_sink.h"
#include "output/settings.h"
#include "profile/batch.h"
#include "profile/profile.h"

namespace prof {

class JfrChunk;

// Other tools count events, so a sample that counts for several is repeated. A file may have this
// many repeats, and kJfrRepeatsPerSample more for each sample. One that would pass that is folded
// into a single event: its count is kept for our reader, and its weight for all.
inline constexpr uint64_t kJfrRepeats = 20'000'000;
inline constexpr uint64_t kJfrRepeatsPerSample = 16;

class JfrWriter {
 public:
  // The file starts at `start_ns` or with its earliest batch. A time of 0 is unknown.
  explicit JfrWriter(int64_t start_ns, uint64_t repeats = kJfrRepeats);
  JfrWriter(JfrWriter&&) noexcept;
  ~JfrWriter();

  // Gives `sink` the bytes to append. They follow the header. A snapshot is held back for End().
  void Add(const Batch& batch, ByteSink sink);
  // The same for a jdk.ActiveSetting.
  void AddSetting(absl::string_view name, absl::string_view value, ByteSink sink);

  // Always of one size. Once a batch has been added, this and the bytes so far are a whole file.
  std::string Header() const;
  // Of the header and the bytes so far.
  uint64_t size() const;
  // The samples that other tools will not count, because they were folded.
  uint64_t uncounted() const;

  // What makes the bytes so far a file with the latest snapshots in it. Later batches go on from
  // the bytes without them, so that no file holds two of one process.
  struct Ending {
    std::string header;
    std::string last_bytes;
  };
  Ending End() const;

 private:
  std::unique_ptr<JfrChunk> chunk_;
  // By host, pid and program.
  std::map<std::tuple<std::string, uint32_t, std::string>, Batch> snapshots_;
};

// A Profile has no times, so every sample is dated at its start. The style is ignored.
void WriteJfr(const Profile& profile, const TextStyle& style, ByteSink sink);

// Whether a file whose first kJfrMarkBytes are `start` is a JFR file that libprof wrote.
inline constexpr size_t kJfrMarkBytes = 96;
bool HasJfrMark(absl::string_view start);

}  // namespace prof
