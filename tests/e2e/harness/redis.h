// A real service: redis-server, reachable only through a socket in the
// test's folder. Not for signal handlers.
#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>

#include "tests/e2e/harness/hosts.h"

namespace prof {

class Redis {
 public:
  // With no options, the library is not loaded.
  explicit Redis(const TempFolder& folder, const std::string& options = "")
      : folder_(folder),
        server_(folder, options.empty() ? Command() : Preloaded(options, Command())) {
    server_.Await("it listened", [&] { return std::filesystem::exists(folder / kSocket); });
  }

  const Process& server() const { return server_; }

  // Of the main thread, which does nearly all the work.
  double CpuMs() const {
    return std::stod(ReadFile("/proc/" + std::to_string(server_.pid()) + "/schedstat")) / 1e6;
  }

  // Runs redis-benchmark until the server has used this much CPU time in all.
  void LoadUntil(double cpu_ms) const {
    while (CpuMs() < cpu_ms) {
      const Outcome load = Run(folder_, {"redis-benchmark", "-s", kSocket, "--csv", "-n", "30000",
                                         "-P", "16", "-r", "10000", "-t", "set,get,lpush,zadd"});
      if (load.status != 0) throw std::runtime_error("redis-benchmark failed");
    }
  }

  Outcome Shutdown() {
    Run(folder_, {"redis-cli", "-s", kSocket, "shutdown"});
    return server_.Finish();
  }

 private:
  static constexpr char kSocket[] = "redis.sock";

  static Words Command() {
    return {"redis-server", "--port", "0",         "--unixsocket", kSocket,
            "--save",       "",       "--logfile", "redis.log"};
  }

  const TempFolder& folder_;
  Process server_;
};

}  // namespace prof
