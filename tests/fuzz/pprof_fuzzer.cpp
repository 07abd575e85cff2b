// Fuzzes the pprof reader, without gzip.

#include <cstdint>

#include "output/read/pprof_reader.h"
#include "tests/fuzz/checked_sink.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::string_view bytes(reinterpret_cast<const char*>(data), size);
  prof::LooksLikePprof(bytes);
  prof::FuzzReader(
      [&](prof::BatchSink sink, prof::Log& log) { return ReadPprof(bytes, sink, log); });
  return 0;
}
