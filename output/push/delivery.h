// Sends one request to a backend, and says what its answer means.
// Context: waits on the network; never in a signal handler. Threads: one at a time.
#pragma once

#include <cstdint>
#include <string>

#include "output/push/endpoint.h"
#include "output/push/http.h"

namespace prof {

struct Delivery {
  enum class Result : uint8_t { kTaken, kTakenInPart, kRefused, kFailed };

  Result result = Result::kTaken;
  std::string reason;  // One printable line, with no secret.
  int64_t retry_after_ns = 0;
};

// Follows a redirect only within the same server, since the headers hold secrets.
Delivery Deliver(const HttpRequest& request, Endpoint& endpoint, HttpClient& client);

}  // namespace prof
