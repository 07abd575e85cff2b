// The header of a JFR chunk, which is known only once the chunk has been written.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <span>
#include <string>

namespace prof::jfr {

inline constexpr absl::string_view kChunkMagic("FLR\0", 4);
inline constexpr uint64_t kChunkHeaderBytes = 68;

// Offsets count from the chunk's start. A tick is a nanosecond.
struct HeaderFields {
  uint64_t size = 0;
  uint64_t checkpoint = 0;  // The last.
  uint64_t metadata = 0;
  int64_t start_ns = 0;
  int64_t end_ns = 0;
  uint64_t start_ticks = 0;
  uint32_t version = 2 << 16;
};
std::string EncodeHeader(const HeaderFields& fields);

// One that belongs at an offset in a file.
struct HeaderAt {
  uint64_t offset = 0;
  std::string bytes;
};

// Writes `headers` over what stands in their places in `piece`, which is at `offset` in the file.
void MendHeaders(std::span<const HeaderAt> headers, uint64_t offset, std::string& piece);

}  // namespace prof::jfr
