// The parts of native allocation sampling that need no hooks.

#include <atomic>
#include <cmath>
#include <memory>
#include <thread>
#include <vector>

#include "engines/alloc/block_table.h"
#include "engines/alloc/byte_countdown.h"
#include "tests/support/catch.h"

namespace prof {
namespace {

TEST_CASE("a byte countdown's weights add up to the bytes allocated") {
  const uint64_t interval = GENERATE(1, 2, 100, 4096);
  const uint64_t size = GENERATE(1, 16, 4096, 100000);
  constexpr double kCalls = 1e6;
  ByteCountdown countdown;
  countdown.Start(interval, /*seed=*/size);
  double total = 0;
  for (int i = 0; i < kCalls; ++i) {
    if (countdown.Passes(size)) continue;
    countdown.Rewind(interval);
    total += static_cast<double>(countdown.Weigh(size, interval));
  }
  const auto bytes = static_cast<double>(size);
  const double samples = kCalls * std::min(1.0, bytes / static_cast<double>(interval));
  CAPTURE(interval, size);
  CHECK(std::abs(total / (kCalls * bytes) - 1) <= (interval == 1 ? 0 : 5 / std::sqrt(samples)));
}

TEST_CASE("a block table refuses blocks when full, loses none, and leaves its filter empty") {
  const auto filter = std::make_unique<BlockFilter>();
  std::vector<uintptr_t> added;
  {
    BlockTable table(1000, *filter);
    for (uintptr_t address = 16; address <= 160000; address += 16) {
      if (table.Add(address, address + 1)) added.push_back(address);
    }
    REQUIRE(added.size() >= 1000);
    CHECK(added.size() < 2100);
    CHECK(!table.Remove(0));
    CHECK(!table.Remove(8));
    for (size_t i = 0; i < added.size(); i += 2) REQUIRE(table.Remove(added[i]) == added[i] + 1);
    for (size_t i = 0; i < added.size(); ++i) REQUIRE(table.Holds(added[i]) == (i % 2 == 1));
  }
  for (const uintptr_t address : added) REQUIRE(!filter->MayHold(address));
}

TEST_CASE("threads that share a block table's slots each get their own tickets back") {
  const auto filter = std::make_unique<BlockFilter>();
  BlockTable table(4, *filter);
  std::atomic<int> wrong{0};
  std::vector<std::thread> threads;
  for (uintptr_t id = 1; id <= 4; ++id) {
    threads.emplace_back([&, id] {
      for (uintptr_t i = 1; i <= 200000; ++i) {
        const uintptr_t address = i * 128 + id * 16;
        if (!table.Add(address, i) || table.Remove(address) != i) ++wrong;
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace prof
