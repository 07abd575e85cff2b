// Makes one request of the agent, and gathers what comes back, none of which is trusted.
// Context: waits; never in a signal handler.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <string>

#include "base/log.h"
#include "base/status.h"
#include "control/channel.h"

namespace prof {

inline constexpr size_t kMaxTextBytes = size_t{1} << 20;
inline constexpr size_t kMaxReceivedBytes = size_t{2} << 30;

struct Replies {
  Status status;  // The error is EPIPE if the process went away.
  std::string text;
  std::string profile;  // A whole JFR file of all that came, whatever the status; or empty.
};

// The agent's messages go to `log`. `wants_end` is asked several times a second, with the size of
// the profile so far, until it returns true; the agent is then told to finish.
Replies Request(Channel& channel, MessageType type, absl::string_view options, Log& log,
                absl::FunctionRef<bool(size_t)> wants_end);

}  // namespace prof
