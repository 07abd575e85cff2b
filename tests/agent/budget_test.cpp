#include "agent/budget.h"

#include "tests/support/catch.h"

namespace prof {
namespace {

constexpr auto kCpu = static_cast<size_t>(EventKind::kCpu);
constexpr auto kAlloc = static_cast<size_t>(EventKind::kAlloc);
constexpr auto kCounter = static_cast<size_t>(EventKind::kCounter);

// A host whose engines' costs are in proportion to their rates, under a budget of 1%.
struct ModelHost {
  ModelHost() {
    most.fill(1 << 20);
    most[kCounter] = 1;
  }

  Budget::Spending Spending() const {
    Budget::Spending spending{.total = fixed, .surcharges = surcharges};
    for (size_t kind = 0; kind < kEventKindCount; ++kind) {
      spending.by_engine[kind] = at_full_rate[kind] / budget.slowdowns()[kind];
      spending.total += spending.by_engine[kind];
    }
    return spending;
  }
  void Review(int times = 1) {
    while (times-- > 0) budget.Review(Spending(), most);
  }

  Budget budget{0.01};
  Slowdowns most{};
  double fixed = 0.001;
  std::array<double, kEventKindCount> at_full_rate{};
  std::array<double, kEventKindCount> surcharges{};
};

TEST_CASE("Within the budget, no rate changes") {
  ModelHost host;
  host.at_full_rate[kAlloc] = 0.0089;
  host.Review(5);
  CHECK(host.budget.slowdowns()[kAlloc] == 1);
}

TEST_CASE("A storm lowers its own engine's rate alone, which stays steady and then comes back") {
  ModelHost host;
  host.at_full_rate[kCpu] = 0.001;
  host.at_full_rate[kAlloc] = GENERATE(0.01, 0.03, 0.2, 0.9, 20.0);
  host.Review(2);
  CHECK(host.Spending().total <= 0.01);
  CHECK(host.Spending().total > 0.004);
  CHECK(host.budget.slowdowns()[kCpu] == 1);

  const Slowdowns settled = host.budget.slowdowns();
  for (int review = 0; review < 10; ++review) {
    host.Review();
    CHECK(host.budget.slowdowns() == settled);
  }

  host.at_full_rate[kAlloc] = 0.002;
  host.Review(4);
  CHECK(host.budget.slowdowns()[kAlloc] == 1);
}

TEST_CASE("Two costly engines both give way") {
  ModelHost host;
  host.at_full_rate[kCpu] = 0.02;
  host.at_full_rate[kAlloc] = 0.16;
  host.Review();
  CHECK(host.Spending().total <= 0.01);
  CHECK(host.budget.slowdowns()[kCpu] == 8);
  CHECK(host.budget.slowdowns()[kAlloc] >= 32);
}

TEST_CASE("A rate that costs far more than half of it is tried ever more rarely") {
  ModelHost host;
  int reviews_over = 0;
  for (int review = 0; review < 1000; ++review) {
    host.at_full_rate[kAlloc] = host.budget.slowdowns()[kAlloc] <= 4 ? 0.08 : 0.008;
    reviews_over += host.Spending().total > 0.01 ? 1 : 0;
    host.Review();
  }
  CHECK(reviews_over <= 10);

  host.at_full_rate[kAlloc] = 0.0001;
  host.Review(2);
  CHECK(host.budget.slowdowns()[kAlloc] == 1);
}

TEST_CASE("A full rate is not tried while it is known to have a surcharge") {
  ModelHost host;
  host.at_full_rate[kCpu] = 0.04;
  host.Review();
  host.at_full_rate[kCpu] = 0.0001;
  host.surcharges[kCpu] = 0.04;
  host.Review(10);
  CHECK(host.budget.slowdowns()[kCpu] == 2);

  host.surcharges[kCpu] = 0.001;
  host.Review();
  CHECK(host.budget.slowdowns()[kCpu] == 1);
}

TEST_CASE("A cost that no rate changes is reported, and does not end the sampling") {
  ModelHost host;
  host.at_full_rate[kCounter] = 0.05;
  host.at_full_rate[kAlloc] = 0.1;
  host.Review(20);
  CHECK(host.budget.helpless_reviews() >= 10);
  CHECK(host.budget.slowdowns()[kCounter] == 1);
  CHECK(host.Spending().by_engine[kAlloc] > 0.0002);

  host.at_full_rate[kAlloc] = 0.0001;
  host.Review(10);
  CHECK(host.budget.slowdowns()[kAlloc] == 1);
}

}  // namespace
}  // namespace prof
