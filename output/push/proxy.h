// Chooses the proxy for a server. Context: allocates; never in a signal handler.
// libcurl could, but would read the environment while the host changes it.
#pragma once

#include <optional>
#include <string>

#include "base/environment.h"
#include "base/status.h"
#include "base/url.h"

namespace prof {

// `option` is an address, "none", or empty to go by the environment.
StatusOr<std::optional<Url>> ProxyFor(const Url& server, const std::string& option,
                                      const Environment& environment);

}  // namespace prof
