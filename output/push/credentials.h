// The headers that say who is sending, and the secrets in them.
// Context: reads files; never in a signal handler. Threads: one at a time.
#pragma once

#include <absl/strings/string_view.h>

#include <string>
#include <vector>

#include "base/environment.h"
#include "base/status.h"
#include "control/config.h"

namespace prof {

class Credentials {
 public:
  // Fails if a secret cannot be read. A file's path must be absolute.
  static StatusOr<Credentials> Create(const PushConfig& push, const Environment& environment);

  // Reads the files again, since tokens are replaced. One that has gone keeps its last value.
  std::vector<std::string> Headers();

  // A server may repeat a secret in its answer.
  void Hide(absl::string_view secret);
  std::string WithoutSecrets(std::string text) const;

 private:
  struct Header {
    std::string name;
    std::string before;  // Such as "Bearer ".
    std::string user;    // For basic authentication.
    std::string file;    // Where `value` comes from, if not empty.
    std::string value;
  };

  Status AddSecret(absl::string_view option, Header header, const Secret& secret,
                   const Environment& environment);
  void Add(Header header);
  void HideValueOf(const Header& header);

  std::vector<Header> headers_;
  std::vector<std::string> secrets_;
};

}  // namespace prof
