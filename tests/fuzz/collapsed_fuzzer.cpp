// Fuzzes the reader of collapsed stacks.

#include <cstdint>

#include "output/read/collapsed_reader.h"
#include "tests/fuzz/checked_sink.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const absl::string_view bytes(reinterpret_cast<const char*>(data), size);
  prof::LooksLikeCollapsed(bytes);
  prof::FuzzReader(
      [&](prof::BatchSink sink, prof::Log& log) { return ReadCollapsed(bytes, "", sink, log); });
  return 0;
}
