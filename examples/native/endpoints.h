// The four endpoints, each with one planted problem. Handle() may be called from any thread.
// The planted functions are kept out of line, so that a native profile can name them.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

namespace example {

// GET /search burns CPU: with no index, each query is compared with every product's name.
class Search {
 public:
  // The regression stands for a bad deployment: from then on, results are ranked slowly.
  explicit Search(std::chrono::seconds regress_after);
  std::string Handle() const;

 private:
  [[gnu::noinline]] std::vector<int> ScanWholeCatalog() const;

  std::vector<std::string> names_;
  std::chrono::steady_clock::time_point regress_at_;
};

// GET /orders waits: its requests queue for a database connection pool that is far too small.
class Orders {
 public:
  std::string Handle();

 private:
  [[gnu::noinline]] int WaitForConnection();
  void Release(int connection);

  std::mutex mutex_;
  std::condition_variable released_;
  std::vector<int> idle_connections_ = {0, 1};
  uint64_t next_ticket_ = 0;  // First come, first served.
  uint64_t tickets_admitted_ = idle_connections_.size();
};

// GET /report makes garbage: adding a row copies all the rows before it.
class Report {
 public:
  static std::string Handle();

 private:
  [[gnu::noinline]] static std::string ConcatenateRows();
};

// GET /rates contends for a lock: the refresher holds it all through a slow download.
class Rates {
 public:
  std::string Handle();
  void RefreshUntil(const std::stop_token& stop);

 private:
  [[gnu::noinline]] int ReadRates();
  [[gnu::noinline]] void RefreshWhileHoldingLock();

  std::mutex mutex_;
  int version_ = 0;
};

}  // namespace example
