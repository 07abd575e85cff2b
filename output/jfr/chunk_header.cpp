#include "output/jfr/chunk_header.h"

#include <algorithm>

#include "base/clock.h"
#include "output/jfr/encoder.h"

namespace prof::jfr {

std::string EncodeHeader(const HeaderFields& fields) {
  // The state byte says finished, or the JDK would wait for more.
  constexpr uint32_t kFinishedWithVarints = 1;
  Encoder header;
  header.PutRaw(kChunkMagic);
  header.PutBigEndian(fields.version, 4);
  for (const uint64_t offset : {fields.size, fields.checkpoint, fields.metadata})
    header.PutBigEndian(offset, 8);
  header.PutBigEndian(fields.start_ns, 8);
  header.PutBigEndian(fields.end_ns - fields.start_ns, 8);
  header.PutBigEndian(fields.start_ticks, 8);
  header.PutBigEndian(kSecond, 8);
  header.PutBigEndian(kFinishedWithVarints, 4);
  return header.bytes();
}

void MendHeaders(std::span<const HeaderAt> headers, uint64_t offset, std::string& piece) {
  for (const HeaderAt& header : headers) {
    const uint64_t begin = std::max(header.offset, offset);
    const uint64_t end = std::min(header.offset + header.bytes.size(), offset + piece.size());
    if (begin < end)
      piece.replace(begin - offset, end - begin, header.bytes, begin - header.offset, end - begin);
  }
}

}  // namespace prof::jfr
