#include "cli/live/replies.h"

#include <absl/strings/str_cat.h>

#include <optional>
#include <utility>

#include "base/clock.h"
#include "base/units.h"

namespace prof {
namespace {

// Above the agent's own waits. A recording sends something each second.
constexpr int64_t kLongestSilence = 90 * kSecond;
constexpr int64_t kTick = 100 * kMillisecond;
constexpr size_t kJfrHeaderBytes = 68;

class Gatherer {
 public:
  explicit Gatherer(Log& log) : log_(log) {}

  // How the request ended, if it has.
  std::optional<Status> Take(const Message& message) {
    const std::string& body = message.body;
    switch (message.type) {
      case MessageType::kLog: {
        const LogLine line = DecodeLog(body);
        log_.Write(line.level, line.text);
        return std::nullopt;
      }
      case MessageType::kText:
        return Append(body, kMaxTextBytes, text_);
      case MessageType::kProfileBytes:
        return Append(body, kMaxReceivedBytes, profile_);
      case MessageType::kProfileHeader:
        if (body.size() != kJfrHeaderBytes) return std::nullopt;
        profile_.replace(0, body.size(), body);
        whole_bytes_ = profile_.size();
        return std::nullopt;
      case MessageType::kDone:
        return OkStatus();
      case MessageType::kFailed:
        return Failure(body);
      default:
        return std::nullopt;  // A later release may say more.
    }
  }

  size_t whole_bytes() const { return whole_bytes_; }

  Replies End(Status status) && {
    profile_.resize(whole_bytes_);
    return {std::move(status), std::move(text_), std::move(profile_)};
  }

 private:
  static std::optional<Status> Append(const std::string& bytes, size_t limit, std::string& all) {
    if (all.size() + bytes.size() > limit) {
      return Failure(absl::StrCat("the reply is longer than the limit of ", FormatSize(limit)));
    }
    all += bytes;
    return std::nullopt;
  }

  Log& log_;
  std::string text_;
  std::string profile_ = std::string(kJfrHeaderBytes, '\0');
  size_t whole_bytes_ = 0;
};

}  // namespace

Replies Request(Channel& channel, MessageType type, absl::string_view options, Log& log,
                absl::FunctionRef<bool(size_t)> wants_end) {
  // If sending fails, receiving says why.
  const auto send = [&](const std::string& bytes) {
    channel.Send(bytes, MonotonicNanos() + kSecond).IgnoreError();
  };
  send(EncodeMessage(type, options));
  Gatherer gatherer(log);
  bool is_ending = false;
  // Counted in ticks, so that time for which we were stopped is not held against the agent.
  for (int64_t silence_ns = 0; silence_ns < kLongestSilence;) {
    if (!is_ending && wants_end(gatherer.whole_bytes())) {
      is_ending = true;
      send(EncodeMessage(MessageType::kFinish));
    }
    const StatusOr<std::optional<Message>> message = channel.Receive(MonotonicNanos() + kTick);
    if (!message.ok()) return std::move(gatherer).End(message.status());
    silence_ns = message->has_value() ? 0 : silence_ns + kTick;
    if (!message->has_value()) continue;
    if (std::optional<Status> end = gatherer.Take(**message)) return std::move(gatherer).End(*end);
  }
  return std::move(gatherer).End(
      Failure(absl::StrCat("the process has sent nothing for ", FormatDuration(kLongestSilence))));
}

}  // namespace prof
