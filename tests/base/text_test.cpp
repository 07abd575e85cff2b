#include "base/text.h"

#include <random>
#include <string>

#include "tests/support/catch.h"

namespace prof {
namespace {

TEST_CASE("valid UTF-8 is kept, controls included") {
  const std::string text = "a\n\x7f \u0080 \u07ff \u0800 \ud7ff \uffff \U00010000 \U0010ffff";
  CHECK(ToValidUtf8(text) == text);
  CHECK(ToValidUtf8("").empty());
}

TEST_CASE("bytes that are not UTF-8 are replaced") {
  CHECK(ToValidUtf8("caf\xe9 au lait") == "caf\ufffd au lait");
  CHECK(ToValidUtf8("\x80x") == "\ufffdx");
  CHECK(ToValidUtf8("x\xe2\x82") == "x\ufffd\ufffd");
  CHECK(ToValidUtf8("\xc0\xaf") == "\ufffd\ufffd");                      // An overlong slash.
  CHECK(ToValidUtf8("\xf4\x90\x80\x80") == "\ufffd\ufffd\ufffd\ufffd");  // Past U+10FFFF.
}

TEST_CASE("Java's surrogates are joined when they pair, and replaced when they do not") {
  const std::string high = "\xed\xa0\xbd";
  const std::string low = "\xed\xb8\x80";
  CHECK(ToValidUtf8(high + low) == "\U0001f600");
  CHECK(ToValidUtf8(high) == "\ufffd");
  CHECK(ToValidUtf8(low + high + "x") == "\ufffd\ufffdx");
  CHECK(ToValidUtf8(high + high + low) == "\ufffd\U0001f600");
}

TEST_CASE("printable text has no control characters") {
  CHECK(ToPrintable("a\r\n\x1b[2J\x7f") == "a\\x0d\\x0a\\x1b[2J\\x7f");
  CHECK(ToPrintable(std::string("a\0b", 3)) == "a\\x00b");
  CHECK(ToPrintable("\u009b \u2028 \u00e9") == "\\x9b \\u2028 \u00e9");
  CHECK(ToPrintable(std::string{'\xe2', '\x80', '\xae'}) == "\\u202e");
}

TEST_CASE("cleaning any bytes twice changes nothing more") {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string bytes(random() % 12, ' ');
    for (char& byte : bytes) byte = static_cast<char>(random());
    const std::string printable = ToPrintable(bytes);
    REQUIRE(ToPrintable(printable) == printable);
    REQUIRE(ToPrintable(ToValidUtf8(bytes)) == printable);
  }
}

TEST_CASE("an excerpt is cut between characters") {
  CHECK(Excerpt(std::string(80, 'x')) == std::string(80, 'x'));
  CHECK(Excerpt(std::string(79, 'x') + "\u20ac") == std::string(79, 'x') + "...");
}

TEST_CASE("only a close word is offered") {
  constexpr absl::string_view kWords[] = {"interval", "loop", "log"};
  const auto nearest = [&](const char* word) { return std::string(NearestWord(word, kWords)); };
  CHECK(nearest("Intreval") == "interval");
  CHECK(nearest("lopo") == "loop");
  CHECK(nearest("logs") == "log");
  CHECK(nearest("memory").empty());
  CHECK(nearest("").empty());
}

}  // namespace
}  // namespace prof
