#include "stacks/native/jit_map.h"

#include <absl/strings/str_cat.h>

#include <filesystem>
#include <fstream>

#include "tests/support/catch.h"
#include "tests/support/temp_folder.h"

namespace prof {
namespace {

struct Map {
  void Append(const std::string& text) const {
    std::ofstream(folder / "map", std::ios::app) << text;
  }

  TempFolder folder;
  JitMap map{folder / "map"};
};

TEST_CASE_METHOD(Map, "A JIT map is followed as it grows, and later lines win") {
  CHECK(map.NameAt(0x1000).empty());
  Append("1000 100 first one\n0x2000 0x10 second\nnonsense\n3000 0 empty\n4000 10 unfini");
  CHECK(map.NameAt(0x10ff) == "first one");
  CHECK(map.NameAt(0x2000) == "second");
  for (const uintptr_t pc : {0xfff, 0x1100, 0x3000, 0x4000}) CHECK(map.NameAt(pc).empty());

  Append("shed\n1080 10 newer\nffffffffffffffff 10 wraps\n");
  CHECK(map.NameAt(0x4000) == "unfinished");
  CHECK(map.NameAt(0x1080) == "newer");
  CHECK(map.NameAt(0x1000).empty());

  WriteFile(folder / "map", "5000 10 afresh\n");
  CHECK(map.NameAt(0x5000) == "afresh");
  CHECK(map.NameAt(0x2000).empty());
}

TEST_CASE_METHOD(Map, "A JIT map behind a symlink is not read") {
  WriteFile(folder / "other", "1000 100 planted\n");
  std::filesystem::create_symlink(folder / "other", folder / "map");
  CHECK(map.NameAt(0x1000).empty());
}

TEST_CASE_METHOD(Map, "A JIT map stays within its limit, and keeps the latest lines") {
  const std::string name(500, 'x');
  std::string text = std::string(100'000, '?') + "\n";
  for (int i = 1; i <= 40'000; ++i) absl::StrAppend(&text, absl::Hex(i), "0 10 ", name, "\n");
  Append(text);
  CHECK(map.NameAt(uintptr_t{40'000} * 16) == name);
  CHECK(map.bytes() < JitMap::kMaxBytes + 1000);
}

}  // namespace
}  // namespace prof
