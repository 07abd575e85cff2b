#include "control/messages.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <climits>

namespace prof {
namespace {

// Then the version, the type, and the body's length in four bytes with the lowest first.
constexpr absl::string_view kMagic = "LP";
constexpr size_t kVersionAt = 2;
constexpr size_t kTypeAt = 3;
constexpr size_t kLengthAt = 4;

}  // namespace

std::string EncodeMessage(MessageType type, absl::string_view body) {
  std::string bytes;
  do {
    const absl::string_view piece = body.substr(0, kMaxReplyBytes);
    absl::StrAppend(&bytes, kMagic);
    bytes += static_cast<char>(kMessageVersion);
    bytes += static_cast<char>(type);
    for (size_t at = kLengthAt; at < kMessageHeaderBytes; ++at) {
      bytes += static_cast<char>(piece.size() >> (at - kLengthAt) * CHAR_BIT);
    }
    absl::StrAppend(&bytes, piece);
    body.remove_prefix(piece.size());
  } while (!body.empty());
  return bytes;
}

std::string EncodeLog(LogLevel level, absl::string_view text) {
  std::string body(1, static_cast<char>(level));
  absl::StrAppend(&body, text.substr(0, kMaxReplyBytes - 1));
  return EncodeMessage(MessageType::kLog, body);
}

LogLine DecodeLog(absl::string_view body) {
  if (body.empty()) return {LogLevel::kDebug, body};
  return {std::min(static_cast<LogLevel>(body.front()), LogLevel::kError), body.substr(1)};
}

StatusOr<std::optional<Message>> MessageDecoder::Next() {
  if (waiting_.size() < kMessageHeaderBytes) return std::nullopt;
  const auto byte = [&](size_t at) { return static_cast<uint8_t>(waiting_[at]); };
  if (!absl::StartsWith(waiting_, kMagic)) return Failure("this is not a message of libprof's");
  if (byte(kVersionAt) != kMessageVersion) {
    return Failure(absl::StrCat("the other end sends messages of version ", int{byte(kVersionAt)},
                                ", and this one reads ", int{kMessageVersion},
                                "; use the prof that came with the loaded library"));
  }
  size_t length = 0;
  for (size_t at = kMessageHeaderBytes; at-- > kLengthAt;) length = length << CHAR_BIT | byte(at);
  if (length > max_body_bytes_) {
    return Failure(
        absl::StrCat("a message is ", length, " bytes long; the limit is ", max_body_bytes_));
  }
  if (waiting_.size() < kMessageHeaderBytes + length) return std::nullopt;
  Message message{static_cast<MessageType>(byte(kTypeAt)),
                  waiting_.substr(kMessageHeaderBytes, length)};
  waiting_.erase(0, kMessageHeaderBytes + length);
  return message;
}

}  // namespace prof
