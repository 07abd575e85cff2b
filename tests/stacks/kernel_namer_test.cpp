#include "stacks/kernel/kernel_namer.h"

#include <absl/strings/str_cat.h>

#include "tests/support/catch.h"
#include "tests/support/temp_folder.h"

namespace prof {
namespace {

std::string NameAt(KernelNamer& namer, uintptr_t address) {
  Dictionary dictionary;
  const FrameId id = namer.Name({address, 0, RawFrameKind::kKernel}, dictionary);
  const Frame frame = dictionary.all().frames[id];
  CHECK(frame.type == FrameType::kKernel);
  return dictionary.all().functions[frame.function].name;
}

TEST_CASE("Kernel frames take the name of the function that covers them") {
  const TempFolder folder;
  WriteFile(folder / "kallsyms",
            "0000000000000000 A fixed_percpu_data\n"
            "ffffffff81000000 T do_syscall_64\n"
            "ffffffff810000f0 t __pfx_tcp_ack.isra.0\n"
            "ffffffff81000100 t tcp_ack.isra.0\n"
            "not a symbol\n"
            "ffffffff81000200 T _etext\n"
            "ffffffff81000300 D jiffies\n"
            "ffffffffc0002000 t later_in_module\t[xfs]\n"
            "ffffffffc0001000 t earlier_in_module\t[xfs]\n");
  KernelNamer namer(folder / "kallsyms");
  CHECK(namer.bytes() == 0);
  CHECK(NameAt(namer, 0xffffffff81000000) == "do_syscall_64");
  CHECK(NameAt(namer, 0xffffffff810001ff) == "tcp_ack");
  CHECK(NameAt(namer, 0xffffffffc0001010) == "earlier_in_module");
  CHECK(NameAt(namer, 0xffffffffc0002010) == "later_in_module");
  for (const uintptr_t outside :
       {0xffffffff80000000, 0xffffffff81000200, 0xffffffff81000310, 0xffffffffc0800000}) {
    CHECK(NameAt(namer, outside) == "[kernel]");
  }
}

TEST_CASE("A long list of kernel symbols is read whole, and kept compactly") {
  constexpr uintptr_t kBase = 0xffffffff81000000;
  constexpr size_t kCount = 10000;
  std::string list;
  for (size_t i = 0; i < kCount; ++i) {
    absl::StrAppend(&list, absl::Hex(kBase + i * 16), " T function_", i, "\n");
  }
  const TempFolder folder;
  WriteFile(folder / "kallsyms", list);
  KernelNamer namer(folder / "kallsyms");
  Dictionary dictionary;
  size_t right = 0;
  for (size_t i = 0; i < kCount; ++i) {
    namer.Name({kBase + i * 16 + 15, 0, RawFrameKind::kKernel}, dictionary);
    right += dictionary.all().functions.back().name == absl::StrCat("function_", i) ? 1 : 0;
  }
  CHECK(right == kCount);
  CHECK(namer.bytes() < list.size());
}

TEST_CASE("Hidden or missing kernel symbols give one common frame") {
  const TempFolder folder;
  WriteFile(folder / "hidden", "0000000000000000 T _stext\n0000000000000000 T do_syscall_64\n");
  KernelNamer namer(folder / GENERATE("hidden", "missing"));
  CHECK(NameAt(namer, 0xffffffff81000000) == "[kernel]");
}

}  // namespace
}  // namespace prof
