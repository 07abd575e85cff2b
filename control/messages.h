// What `prof` and the agent say to each other on the control socket; see docs/live.md.
// Context: allocates; never in a signal handler. Neither side trusts what the other sends.
#pragma once

#include <absl/strings/string_view.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "base/log.h"
#include "base/status.h"

namespace prof {

// Every message carries it, in a header whose first three bytes never change their meaning.
inline constexpr uint8_t kMessageVersion = 1;
inline constexpr size_t kMessageHeaderBytes = 8;
inline constexpr size_t kMaxReplyBytes = size_t{64} << 10;  // Of one message's body.

// The socket's abstract name is this, the pid in the process's own namespace, a dot, and a random
// part, so that nobody can take the name first.
inline constexpr char kSocketPrefix[] = "libprof.";

// The listening thread holds a memfd whose name, the key, is this and a random part.
inline constexpr char kKeyPrefix[] = "libprof.key.";
inline constexpr char kListenerName[] = "prof-listener";
// By these, and that one, `prof` tells that the library is at work in a process.
inline constexpr char kCommandThreadName[] = "prof-command";
inline constexpr char kCollectorName[] = "prof-collector";
inline constexpr char kWriterName[] = "prof-writer";

// The agent says kHello, gets one request, and ends its replies with kDone or kFailed.
enum class MessageType : uint8_t {
  kHello = 1,
  // Requests. The body is an option string.
  kCommand = 2,  // As at any other entry, with the answer as kText.
  kCollect = 3,  // Stream a recording until `timeout`: a new one, or the one that is running.
  kFetch = 4,    // Send the open window, after stopping if the action is `stop`.
  kFinish = 5,   // During a kCollect: end it now.
  // Replies.
  kLog = 6,  // A LogLevel in one byte, then the message.
  kText = 7,
  kProfileBytes = 8,   // The next of a JFR file, from the end of its header.
  kProfileHeader = 9,  // Makes a whole file of the bytes so far.
  kDone = 10,
  kFailed = 11,  // With the cause.
  // Before a request, from a client that could read the key.
  kKey = 12,
};

struct Message {
  MessageType type;
  std::string body;
};

// A body over kMaxReplyBytes becomes several messages of that type.
std::string EncodeMessage(MessageType type, absl::string_view body = {});

struct LogLine {
  LogLevel level;
  absl::string_view text;
};
std::string EncodeLog(LogLevel level, absl::string_view text);
LogLine DecodeLog(absl::string_view body);

class MessageDecoder {
 public:
  explicit MessageDecoder(size_t max_body_bytes) : max_body_bytes_(max_body_bytes) {}

  void Add(absl::string_view bytes) { waiting_.append(bytes.data(), bytes.size()); }
  // Empty until a whole one has come. A bad header fails at once, without waiting for its body.
  StatusOr<std::optional<Message>> Next();

 private:
  size_t max_body_bytes_;
  std::string waiting_;
};

}  // namespace prof
