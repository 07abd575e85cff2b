#include <array>

#include "engines/rate_limiter.h"
#include "engines/window/cpu_share.h"
#include "tests/support/catch.h"

namespace prof {
namespace {

TEST_CASE("a rate limit holds in each second, and keeps all parts of it alike") {
  constexpr int kLimit = 1000;
  constexpr int64_t kGap = 20 * kMicrosecond;
  RateLimiter limiter;
  limiter.Limit(kLimit, 0);
  for (int64_t second = 0; second < 4; ++second) {
    std::array<int, 4> by_quarter{};
    int kept = 0;
    for (int64_t at = 0; at < kSecond; at += kGap) {
      if (!limiter.Keeps(second * kSecond + at)) continue;
      ++by_quarter[at * 4 / kSecond];
      ++kept;
    }
    CHECK((kept <= kLimit && kept > kLimit * 9 / 10));
    for (const int count : by_quarter) CHECK((count > 170 && count < (second == 0 ? 450 : 320)));
  }
}

TEST_CASE("a steady rate under the limit loses nothing") {
  RateLimiter limiter;
  limiter.Limit(1000, 0);
  int lost = 0;
  for (int64_t at = 0; at < 3 * kSecond; at += 1010 * kMicrosecond)
    lost += limiter.Keeps(at) ? 0 : 1;
  CHECK(lost == 0);
}

TEST_CASE("a signal in a window keeps its usual weight, and of any more what must be inside") {
  constexpr int64_t kUsualTick = 4 * kMillisecond;
  CHECK(CpuShare{4, kMillisecond, kSecond}.ForSignal(kUsualTick) == 4);
  CHECK(CpuShare{300, kMillisecond, kSecond}.ForSignal(kUsualTick) == 4);
  CHECK(CpuShare{300, kMillisecond, 100 * kMillisecond}.ForSignal(kUsualTick) == 200);
  CHECK(CpuShare{300, kMillisecond, 0}.ForSignal(kUsualTick) == 300);
}

}  // namespace
}  // namespace prof
