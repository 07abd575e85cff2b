// A host for `prof` to command, and a client of its control socket. Not for signal handlers.
#pragma once

#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "base/abstract_socket.h"
#include "tests/e2e/harness/harness.h"

namespace prof::live {

inline constexpr char kOut[] = "out.collapsed";

inline bool Has(const std::string& text, const std::string& part) {
  return text.find(part) != text.npos;
}

// A process that works only when told to, in a folder apart from prof's.
class Host {
 public:
  explicit Host(const Words& command) : process_(home_, command) { process_.AwaitOutput("ready"); }

  Process& process() { return process_; }
  const TempFolder& home() const { return home_; }
  const TempFolder& here() const { return here_; }
  std::string pid() const { return std::to_string(process_.pid()); }

  void Do(const std::string& phase) const {
    process_.SendLine(phase);
    process_.AwaitOutput("finished " + phase);
  }
  Words Line(const Words& words) const { return Words{kProf} + words + Words{pid()}; }
  Outcome Try(const Words& words) const { return Run(here_, Line(words)); }
  std::string Prof(const Words& words) const {
    const Outcome outcome = Try(words);
    REQUIRE(outcome.status == 0);
    return outcome.out;
  }
  void AwaitStatus(const std::string& text) const {
    process_.Await(text, [&] { return Has(Prof({"status"}), text); });
  }
  Stacks Written(const std::string& name = kOut) const { return Stacks::Read(here_ / name); }

  // Empty if it has none.
  std::string SocketName() const {
    const std::string table = ReadFile("/proc/" + pid() + "/net/unix");
    const size_t at = table.find("@libprof." + pid() + ".");
    return at == table.npos ? "" : table.substr(at + 1, table.find('\n', at) - at - 1);
  }

  // It ends well, and nothing has reached its stderr.
  void CheckUnharmed() {
    const Outcome outcome = process_.Finish();
    CHECK(outcome.status == 0);
    CHECK(outcome.err.empty());
  }

 private:
  TempFolder home_;
  TempFolder here_;
  Process process_;
};

// A client that says only what the test has it say.
class RawClient {
 public:
  explicit RawClient(const std::string& name)
      : socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    REQUIRE(AttachToName(connect, socket_, name) == 0);
  }
  RawClient(const RawClient&) = delete;
  RawClient& operator=(const RawClient&) = delete;
  ~RawClient() { close(socket_); }

  void Send(const std::string& bytes) const {
    send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }
  std::string ReadToEnd() const {
    std::string all;
    std::array<char, 4096> bytes{};
    for (ssize_t size = 0; (size = read(socket_, bytes.data(), bytes.size())) > 0;)
      all.append(bytes.data(), size);
    return all;
  }

 private:
  int socket_;
};

}  // namespace prof::live
