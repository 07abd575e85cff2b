// Writes JFR, a batch at a time. docs/formats.md describes the file.
// Context: allocates; never in a signal handler. Threads: one at a time.
// It keeps names and frames until ids restart, but no stack or sample beyond each process's latest
// snapshot. Batches of several streams may be added, one stream after another.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "base/status.h"
#include "output/byte_sink.h"
#include "output/jfr/chunk_header.h"
#include "output/jfr/placed_chunk.h"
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

struct JfrPlan {
  int64_t start_ns = 0;           // The file starts then or with its earliest batch. 0 is unknown.
  int64_t monotonic_zero_ns = 0;  // As in a Batch.
  JfrOptions options;
  uint64_t repeats = kJfrRepeats;
};

// By `chunksize` and `chunktime`.
bool IsChunkFull(const JfrOptions& options, uint64_t bytes, int64_t length_ns);

class JfrWriter {
 public:
  explicit JfrWriter(const JfrPlan& plan);
  explicit JfrWriter(int64_t start_ns, uint64_t repeats = kJfrRepeats);
  JfrWriter(JfrWriter&&) noexcept;
  ~JfrWriter();

  // Just before Add(batch). Ends the open chunk if the batch can begin another, and either it is
  // full or some of the JVM's are held back. Returns those, to append. If this is never called, the
  // file has one chunk of ours.
  PlacedChunks EndChunkBefore(const Batch& batch);
  // Whether that should happen soon, for which a batch must restart ids.
  bool wants_new_ids() const;

  // Gives `sink` the bytes to append. They follow the first chunk's header, and have a stand-in for
  // each later one. A snapshot and the JVM's chunks are held back.
  void Add(const Batch& batch, ByteSink sink);
  // The same for a jdk.ActiveSetting.
  void AddSetting(absl::string_view name, absl::string_view value, ByteSink sink);

  // Of the last chunk of ours, and always of one size. If it is put in its place after each batch,
  // the bytes so far are a whole file.
  std::string Header() const;
  uint64_t header_offset() const;
  // Of the first header and the bytes so far.
  uint64_t size() const;
  // The samples that other tools will not count, because they were folded.
  uint64_t uncounted() const;

  // What makes the bytes so far a file with all that was held back. Later batches go on from the
  // bytes without that, so that no file holds two snapshots of one process.
  struct Ending {
    std::string header;
    std::vector<jfr::HeaderAt> later_headers;  // For the stand-ins.
    std::string last_bytes;
    PlacedChunks jvm_chunks;  // They come last.

    // `write_body` gives the bytes so far.
    Status WriteFile(absl::FunctionRef<Status(ByteSink)> write_body, ByteSink sink) const;
  };
  Ending End() const;

 private:
  void AddOwn(const Batch& batch, ByteSink sink);

  const JfrOptions options_;
  std::unique_ptr<JfrChunk> chunk_;
  std::vector<jfr::HeaderAt> headers_;  // Of those before it.
  std::optional<uint64_t> gap_;         // If it has ended: the bytes that have followed.
  ChunkPlaces places_;
  PlacedChunks held_;
  // By host, pid and program.
  std::map<std::tuple<std::string, uint32_t, std::string>, Batch> snapshots_;
};

// A Profile has no times, so every sample is dated at its start. The style is ignored.
void WriteJfr(const Profile& profile, const TextStyle& style, ByteSink sink);

// Whether a file whose first kJfrMarkBytes are `start` is a JFR file that libprof wrote.
inline constexpr size_t kJfrMarkBytes = 96;
bool HasJfrMark(absl::string_view start);

}  // namespace prof
