// One HTTP POST, and what carries it. Context: waits on the network; never in a signal handler.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "base/url.h"

namespace prof {

struct HttpRequest {
  std::vector<std::string> headers;  // Each is "Name: value".
  std::string body;
};

// How a server is reached.
struct HttpRoute {
  Url url;
  std::string socket;  // A Unix socket, in place of the host's address.
  std::optional<Url> proxy;
  std::string authority_file;
  std::string certificate_file;  // These two are the client's own.
  std::string key_file;
  int64_t timeout_ns = 0;
};

struct HttpReply {
  int status = 0;
  std::string content_type;
  std::string location;  // Absolute.
  int64_t retry_after_ns = 0;
  std::string body;  // Its start.
};

class HttpClient {
 public:
  // Follows no redirect. Fails if no answer came.
  virtual StatusOr<HttpReply> Post(const HttpRoute& route, const HttpRequest& request) = 0;

 protected:
  ~HttpClient() = default;
};

}  // namespace prof
