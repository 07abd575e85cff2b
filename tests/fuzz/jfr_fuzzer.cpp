// Fuzzes the JFR reader, and the rewriting of a JVM's chunks.

#include <cstdint>

#include "output/jfr/placed_chunk.h"
#include "output/read/jfr_reader.h"
#include "tests/fuzz/checked_sink.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::string_view bytes(reinterpret_cast<const char*>(data), size);
  prof::jfr_in::Input input(bytes);
  prof::JfrTimeRange(input);
  prof::FuzzReader([&](prof::BatchSink sink, prof::Log& log) { return ReadJfr(input, sink, log); });
  prof::ChunkPlaces places;
  prof::PlacedChunk({bytes}, places).Measure();
  return 0;
}
