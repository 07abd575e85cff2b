// Backends to push to. The strict servers of the second tier decode with pprof's, Pyroscope's and
// OpenTelemetry's own packages: see go/serve.go. Not for signal handlers.
#pragma once

#include <absl/strings/str_cat.h>
#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <string>

#include "tests/e2e/harness/harness.h"

namespace prof {

// Where the server puts what a backend has been sent of a native process's CPU time and malloc.
struct BackendFiles {
  const char* name;
  const char* cpu;
  const char* alloc;
};
inline constexpr std::array kBackends = {
    BackendFiles{"pyroscope", "process_cpu.cpu", "memory.alloc_space"},
    BackendFiles{"parca", "process_cpu.cpu", "memory.alloc_space"},
    BackendFiles{"datadog", "native.cpu-time", "native.alloc-space"},
    BackendFiles{"otlp", "cpu.cpu", "space.alloc_space"},
};
inline constexpr const BackendFiles& kPyroscope = kBackends[0];

inline size_t Occurrences(const std::string& text, const std::string& part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != text.npos; at = text.find(part, at + 1)) ++count;
  return count;
}

class StrictServer {
 public:
  StrictServer() : process_(folder_, {SecondTierPath("PROF_TEST_GO") + "/peer", "serve"}) {
    process_.AwaitOutput("ready");
  }

  std::string Url(const std::string& scheme = "http") const {
    if (scheme == "unix") return "unix://" + folder_ / "agent.socket";
    const auto port = static_cast<int>(Outcome{.out = log()}.Value(scheme));
    return absl::StrCat(scheme, "://localhost:", port);
  }
  std::string Authority() const { return folder_ / "good.pem"; }
  std::string log() const { return process_.out(); }

  void Tell(const std::string& line) const {
    const size_t before = Occurrences(log(), "did " + line);
    process_.SendLine(line);
    process_.Await(line, [&] { return Occurrences(log(), "did " + line) > before; });
  }
  void Await(const std::string& text) const { process_.AwaitOutput(text); }

  Stacks Taken(const BackendFiles& backend, const std::string& type) const {
    const std::string path = folder_ / absl::StrCat(backend.name, ".", type, ".collapsed");
    return std::filesystem::exists(path) ? Stacks::Read(path) : Stacks();
  }
  // It has the CPU time of the files in `profiles`, to the nanosecond.
  void CheckHasAllOf(const BackendFiles& backend, const TempFolder& folder) const {
    const double stored = Convert(folder, {"-e", "cpu", "--total"}, "profiles").total();
    CHECK(stored > 0);
    CHECK(Taken(backend, backend.cpu).total() == stored);
  }

 private:
  TempFolder folder_;
  Process process_;
};

// A port of ours on which nobody answers. It takes connections if it listens, and else refuses
// them.
class DeadPort {
 public:
  explicit DeadPort(bool listens) : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    socklen_t size = sizeof address_;
    REQUIRE(bind(socket_, reinterpret_cast<sockaddr*>(&address_), size) == 0);
    REQUIRE(getsockname(socket_, reinterpret_cast<sockaddr*>(&address_), &size) == 0);
    REQUIRE((!listens || listen(socket_, 16) == 0));
  }
  DeadPort(const DeadPort&) = delete;
  DeadPort& operator=(const DeadPort&) = delete;
  ~DeadPort() { close(socket_); }

  std::string Url() const { return absl::StrCat("http://127.0.0.1:", ntohs(address_.sin_port)); }

 private:
  int socket_;
  sockaddr_in address_{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
};

}  // namespace prof
