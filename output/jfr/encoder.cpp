#include "output/jfr/encoder.h"

#include "base/text.h"

namespace prof::jfr {

void Encoder::PutBigEndian(uint64_t value, int bytes) {
  while (bytes-- > 0) bytes_ += static_cast<char>(value >> (8 * bytes));
}

void Encoder::CloseEvent(size_t start) {
  // The size counts its own bytes.
  const uint64_t body = size() - start;
  unsigned size_bytes = 1;
  while ((body + size_bytes) >> (7 * size_bytes) != 0) ++size_bytes;
  Encoder prefix;
  prefix.PutVarint(body + size_bytes);
  bytes_.insert(start, prefix.bytes_);
}

void Encoder::PutString(absl::string_view text) {
  constexpr char kEmptyTag = 1;
  if (text.empty()) return bytes_.push_back(kEmptyTag);
  const std::string valid = ToValidUtf8(text);
  bytes_ += static_cast<char>(kUtf8Tag);
  PutVarint(valid.size());
  bytes_ += valid;
}

}  // namespace prof::jfr
