// The two things that a page's data is made of: varints, and JSON with its length in front.
// Context: allocates; never in a signal handler.
#pragma once

#include <cstdint>
#include <string>

#include "output/byte_sink.h"
#include "output/html/json_text.h"

namespace prof {

class DataStream {
 public:
  explicit DataStream(ByteSink sink) : sink_(sink) {}

  void Put(uint64_t value) {
    for (; value >= 0x80; value >>= 7) piece_ += static_cast<char>(value | 0x80);
    piece_ += static_cast<char>(value);
    if (piece_.size() >= kSinkPieceBytes) Flush();
  }

  void PutJson(const JsonText& json) {
    Put(json.text().size());
    Flush();
    sink_(json.text());
  }

  void Flush() {
    sink_(piece_);
    piece_.clear();
  }

 private:
  ByteSink sink_;
  std::string piece_;
};

}  // namespace prof
