#include "base/units.h"

#include <random>
#include <string>

#include "base/clock.h"
#include "tests/support/catch.h"

namespace prof {
namespace {

int64_t Nanos(const std::string& text) { return ParseDuration(text, kSecond).value_or(-1); }
uint64_t Bytes(const std::string& text) { return ParseSize(text).value_or(UINT64_MAX); }
std::string DurationError(const std::string& text) {
  return std::string(ParseDuration(text, 1).status().message());
}
std::string SizeError(const std::string& text) {
  return std::string(ParseSize(text).status().message());
}

TEST_CASE("durations are read as people write them") {
  CHECK(Nanos("7ns") == 7);
  CHECK(Nanos("100us") == 100'000);
  CHECK(Nanos("100\u00b5s") == 100'000);
  CHECK(Nanos(" 0.5 MS ") == 500'000);
  CHECK(Nanos(".25s") == 250'000'000);
  CHECK(Nanos("3") == 3'000'000'000);
  CHECK(Nanos("2 minutes") == 120 * kSecond);
  CHECK(Nanos("1h 30m") == 5400 * kSecond);
  CHECK(Nanos("1.5d") == 129'600 * kSecond);
  CHECK(Nanos("1.6ns") == 2);
  CHECK(Nanos("9223372036.854775807s") == INT64_MAX);
  CHECK(Nanos("0." + std::string(100, '9')) == kSecond);
}

TEST_CASE("sizes are powers of 1024 in any spelling") {
  for (const char* text : {"2m", "2M", "2MB", "2 MiB", "2Mi", "2048k", "2097152", "2097152b"}) {
    CAPTURE(text);
    CHECK(Bytes(text) == 2'097'152);
  }
  CHECK(Bytes("1.5g") == 1'610'612'736);
}

TEST_CASE("a bad quantity gets its cause and a valid form") {
  for (const char* text : {"", " ", "ms", ".", "1.2.3s", "nan", "+"}) {
    CAPTURE(text);
    CHECK_THAT(DurationError(text), HasText("not a number") && HasText("as in 10ms"));
  }
  CHECK_THAT(DurationError("-1ms"), HasText("negative"));
  CHECK_THAT(DurationError("10mss"), HasText("did you mean 10ms?"));
  CHECK_THAT(DurationError("1e6"), HasText("unknown unit \"e\""));
  CHECK_THAT(DurationError("1\x1b"), HasText("\"\\x1b\""));
  CHECK_THAT(DurationError("1 000ms"), HasText("lacks its unit"));
  CHECK_THAT(DurationError("1m30"), HasText("lacks its unit"));
  CHECK_THAT(DurationError("1s1h"), HasText("larger units"));
  CHECK_THAT(SizeError("-5"), HasText("negative"));
  CHECK_THAT(SizeError("10 apples"), HasText("as in 64m"));
}

TEST_CASE("a quantity that would overflow is refused with the limit") {
  CHECK_THAT(DurationError("9223372036854775808"), HasText("limit is 106751d"));
  CHECK_THAT(DurationError("106751d24h"), HasText("too large"));
  CHECK_THAT(DurationError(std::string(200, '9') + "d"), HasText("too large"));
  CHECK_THAT(SizeError("16777216t"), HasText("limit is 8388607t"));
}

TEST_CASE("formatted quantities are short, and read back exactly") {
  CHECK(FormatDuration(0) == "0s");
  CHECK(FormatDuration(1500 * kMillisecond) == "1500ms");
  CHECK(FormatDuration(3600 * kSecond) == "1h");
  CHECK(FormatDuration(-10 * kMillisecond) == "-10ms");
  CHECK(FormatSize(0) == "0");
  CHECK(FormatSize(524'288) == "512k");
  CHECK(FormatSize(1025) == "1025");
  std::mt19937_64 random(1);
  for (int round = 0; round < 1000; ++round) {
    const uint64_t bytes = (random() >> 1) >> (round % 63) << (round % 63);
    REQUIRE(Bytes(FormatSize(bytes)) == bytes);
    const auto nanos = static_cast<int64_t>(bytes - bytes % (round % 2 == 0 ? kSecond : 1));
    REQUIRE(Nanos(FormatDuration(nanos)) == nanos);
  }
}

TEST_CASE("Readable amounts have three digits, also where rounding carries") {
  CHECK(WithDecimals(0.049, 2) == "0.05");
  CHECK(WithDecimals(-0.001, 2) == "0.00");
  CHECK(ReadableDuration(0) == "0 ns");
  CHECK(ReadableDuration(1.254e9) == "1.25 s");
  CHECK(ReadableDuration(-9.996e6) == "-10.0 ms");
  CHECK(ReadableDuration(999.6e6) == "1.00 s");
  CHECK(ReadableDuration(1800e9) == "30.0 min");
  CHECK(ReadableSize(999) == "999 B");
  CHECK(ReadableSize(512 << 10) == "512 kB");
  CHECK(ReadableSize(3.4 * (1 << 20)) == "3.40 MB");
}

}  // namespace
}  // namespace prof
