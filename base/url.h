// The parts of an address such as https://host:4040/path.
// Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>
#include <string>

#include "base/status.h"

namespace prof {

struct Url {
  // An error never repeats the text, which may hold a password.
  static StatusOr<Url> Parse(absl::string_view text);

  // These two leave out the credentials. The first has the scheme, the host and the port.
  std::string Origin() const;
  std::string Text() const { return Origin() + path; }
  uint16_t PortOrDefault() const;

  bool operator==(const Url&) const = default;

  std::string scheme;       // In lower case, as is the host.
  std::string credentials;  // "user:password", still encoded.
  std::string host;         // An IPv6 address keeps its brackets. Empty only for the scheme "unix".
  uint16_t port = 0;        // 0 if none is given.
  std::string path;         // With any query.
};

// Turns each %XX into its byte.
std::string PercentDecoded(absl::string_view text);

}  // namespace prof
