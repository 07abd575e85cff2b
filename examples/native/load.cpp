#include "examples/native/load.h"

#include <algorithm>
#include <cstdio>
#include <queue>
#include <system_error>
#include <thread>

#include "examples/native/socket.h"

namespace example {

void Load::Drive(int port, std::chrono::seconds duration) {
  using Clock = std::chrono::steady_clock;
  const auto period = Clock::duration(std::chrono::seconds(1)) / max_per_second;
  const auto start = Clock::now();
  std::queue<Socket> in_flight;
  auto receive_oldest = [&] {
    ++(in_flight.front().ReadUntil("").starts_with("HTTP/1.1 200") ? answered : failed);
    in_flight.pop();
  };
  try {
    // A late request is not made up for with a burst.
    for (auto due = start; due < start + duration; due = std::max(due + period, Clock::now())) {
      std::this_thread::sleep_until(due);
      in_flight.push(Socket::Connect(port));
      in_flight.back().Write("GET " + path + " HTTP/1.0\r\n\r\n");
      if (std::ssize(in_flight) == max_in_flight) receive_oldest();
    }
    while (!in_flight.empty()) receive_oldest();
  } catch (const std::system_error& error) {
    std::fprintf(stderr, "example-service: load on %s stopped: %s\n", path.c_str(), error.what());
    ++failed;
  }
}

}  // namespace example
