// A chunk of the JVM's, rewritten for its place in one of our files.
// Context: allocates; never in a signal handler. Threads: each its own copy.
// Readers carry things from one chunk to the next: the JDK's its clock, its metadata and what each
// type id means, and Grafana's what each stack key means. So the chunk gets the file's ticks, and
// ids and keys that ours never have. Its bytes are made a piece at a time, whenever they are
// wanted.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/hash_map.h"
#include "output/byte_sink.h"
#include "output/jfr/jvm_chunks.h"

namespace prof {

// The id of a placed chunk's metadata, which follows its header, is this plus a number of 32 bits.
inline constexpr uint64_t kPlacedMetadataId = uint64_t{0x70726f66} << 32;  // "prof"

// What the placed chunks of one file share.
struct ChunkPlaces {
  int64_t zero_ns = 0;  // The time of tick 0, since the epoch.
  uint32_t count = 0;
  HashMap<size_t, uint32_t> type_ids;  // By a hash of the type's name and fields.
};

class PlacedChunk {
 public:
  PlacedChunk(JvmChunk chunk, ChunkPlaces& places);

  // Its size, which takes a pass over it. 0 if it is so damaged that nothing will be written.
  uint64_t Measure();
  void WriteTo(ByteSink sink) const;
  // Its metadata event, from after the type. Empty if it is damaged.
  std::string Metadata() const;

  size_t memory() const { return sizeof *this + BucketBytes(*type_ids_); }

 private:
  struct Opened;
  class Rewriter;

  JvmChunk chunk_;
  int64_t zero_ns_;
  uint64_t metadata_id_;
  std::shared_ptr<const HashMap<uint64_t, uint32_t>> type_ids_;  // By those in the chunk.
  std::string header_;                                           // Once it has been measured.
};

using PlacedChunks = std::vector<PlacedChunk>;

}  // namespace prof
