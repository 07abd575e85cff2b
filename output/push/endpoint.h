// Works out from the options and the environment where profiles go, by which way, and as whom.
// Context: reads files; never in a signal handler.
#pragma once

#include <string>

#include "base/status.h"
#include "control/config.h"
#include "output/push/credentials.h"
#include "output/push/http.h"
#include "output/settings.h"

namespace prof {

struct Endpoint {
  // "pyroscope+https://host", for messages.
  std::string Name() const;

  Backend backend = Backend::kPyroscope;
  HttpRoute route;
  Credentials credentials;
  bool compresses = true;
  std::string id;  // Tells servers and tenants apart, in the names of receipts.
};

// `push` has a backend. Reaches no server, and looks up no name.
StatusOr<Endpoint> ResolveEndpoint(PushConfig push, const Surroundings& surroundings);

}  // namespace prof
