#include "examples/native/endpoints.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <random>
#include <string_view>
#include <thread>

namespace example {
namespace {

constexpr size_t kProducts = 4000;
constexpr std::string_view kQuery = "insulated stainless steel water bottle, blue";
constexpr int kReportRows = 500;
constexpr std::chrono::milliseconds kQueryTime{50};
constexpr std::chrono::milliseconds kDownloadTime{200};
constexpr std::chrono::milliseconds kTimeBetweenRefreshes{300};

[[gnu::noinline]] int EditDistance(const std::string& name) {
  std::array<int, kQuery.size() + 1> row;
  std::iota(row.begin(), row.end(), 0);
  for (char letter : name) {
    int diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      int replace = diagonal + (letter == kQuery[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min(replace, std::min(row[j], row[j - 1]) + 1);
    }
  }
  return row.back();
}

size_t Closest(const std::vector<int>& distances) {
  return std::min_element(distances.begin(), distances.end()) - distances.begin();
}

// The same answer as Closest(), in quadratic time.
[[gnu::noinline]] size_t RankByComparingAllPairs(const std::vector<int>& distances) {
  std::vector<size_t> ranking(distances.size());
  for (size_t i = 0; i < distances.size(); ++i) {
    size_t rank = 0;
    for (size_t j = 0; j < distances.size(); ++j) {
      int limit = j < i ? distances[i] + 1 : distances[i];  // Ties keep their order.
      rank += distances[j] < limit ? 1 : 0;
    }
    ranking[rank] = i;
  }
  return ranking[0];
}

[[gnu::noinline]] std::string RunQuery(int connection) {
  std::this_thread::sleep_for(kQueryTime);  // The database's round trip.
  return "orders read on connection " + std::to_string(connection);
}

}  // namespace

Search::Search(std::chrono::seconds regress_after)
    : names_(kProducts, std::string(kQuery.size(), ' ')),
      regress_at_(std::chrono::steady_clock::now() + regress_after) {
  std::minstd_rand random;
  for (std::string& name : names_) {
    for (char& letter : name) letter = static_cast<char>('a' + random() % 26);
  }
}

std::string Search::Handle() const {
  std::vector<int> distances = ScanWholeCatalog();
  bool regressed = std::chrono::steady_clock::now() >= regress_at_;
  size_t best = regressed ? RankByComparingAllPairs(distances) : Closest(distances);
  return "best match: product " + std::to_string(best);
}

std::vector<int> Search::ScanWholeCatalog() const {
  std::vector<int> distances(names_.size());
  std::transform(names_.begin(), names_.end(), distances.begin(), EditDistance);
  return distances;
}

std::string Orders::Handle() {
  int connection = WaitForConnection();
  std::string result = RunQuery(connection);
  Release(connection);
  return result;
}

int Orders::WaitForConnection() {
  std::unique_lock lock(mutex_);
  uint64_t ticket = next_ticket_++;
  released_.wait(lock, [&] { return ticket < tickets_admitted_; });
  int connection = idle_connections_.back();
  idle_connections_.pop_back();
  return connection;
}

void Orders::Release(int connection) {
  {
    std::lock_guard lock(mutex_);
    idle_connections_.push_back(connection);
    ++tickets_admitted_;
  }
  released_.notify_all();
}

std::string Report::Handle() {
  return "report of " + std::to_string(ConcatenateRows().size()) + " characters";
}

std::string Report::ConcatenateRows() {
  std::string csv;
  for (int row = 0; row < kReportRows; ++row) {
    // NOLINTNEXTLINE(performance-inefficient-string-concatenation): this is the planted problem.
    csv = csv + "order " + std::to_string(row) + ",water bottle,shipped\n";
  }
  return csv;
}

std::string Rates::Handle() { return "exchange rates, version " + std::to_string(ReadRates()); }

int Rates::ReadRates() {
  std::lock_guard lock(mutex_);
  return version_;
}

void Rates::RefreshUntil(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    RefreshWhileHoldingLock();
    std::this_thread::sleep_for(kTimeBetweenRefreshes);
  }
}

void Rates::RefreshWhileHoldingLock() {
  std::lock_guard lock(mutex_);
  std::this_thread::sleep_for(kDownloadTime);
  ++version_;
}

}  // namespace example
