// A minimal HTTP server on loopback: one GET per connection, on threads named request-N.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "examples/native/socket.h"

namespace example {

class Server {
 public:
  using Routes = std::map<std::string, std::function<std::string()>>;

  // Serves until it is destroyed. Throws std::system_error if it cannot listen.
  Server(int port, int threads, Routes routes);
  ~Server();

  int Port() const { return listener_.Port(); }

 private:
  void AcceptUntil(const std::stop_token& stop) const;
  void Serve(const Socket& peer) const;

  Routes routes_;
  Socket listener_;
  std::vector<std::jthread> workers_;
};

}  // namespace example
