// Steady, bounded load on one endpoint. One thread keeps several requests in flight, so that the
// generator takes little room in a wall-clock profile.
#pragma once

#include <chrono>
#include <string>

namespace example {

struct Load {
  void Drive(int port, std::chrono::seconds duration);

  std::string path;
  int max_per_second;
  int max_in_flight;
  int answered = 0;
  int failed = 0;
};

}  // namespace example
