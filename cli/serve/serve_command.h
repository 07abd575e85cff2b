// `prof serve`. It hands over to the program prof-serve, so that `prof` itself needs no HTTP
// library. Context: allocates; never in a signal handler.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "cli/command.h"
#include "output/settings.h"

namespace prof {

inline constexpr int kDefaultPort = 7763;

struct ServeSettings {
  std::string folder;
  std::string address = "127.0.0.1";
  std::optional<int> port;  // 0: any that is free.
  std::vector<std::string> allowed_hosts;
  size_t memory_limit = size_t{512} << 20;
  TextStyle style;
};

// Warns of an address that other machines can reach.
StatusOr<ServeSettings> ServeSettingsFrom(const Arguments& arguments, Log& log);

extern const Command kServeCommand;

}  // namespace prof
