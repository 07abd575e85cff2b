// What it takes to preload the library into a command, and what stands in the way.
// Context: allocates, and reads files; never in a signal handler.
#pragma once

#include <string>
#include <vector>

namespace prof {

// Our environment, with `library` added to LD_PRELOAD and with `options` as PROF_OPTIONS.
std::vector<std::string> PreloadingEnvironment(const std::string& library,
                                               const std::string& options);

// Why the loader will leave the library out of `program`, which is looked for in PATH: "is
// statically linked". Empty if there is no reason to think so.
std::string ObstacleToPreloading(const std::string& program);

}  // namespace prof
