#include <absl/strings/str_cat.h>

#include <set>
#include <thread>

#include "profile/contexts.h"
#include "tests/support/catch.h"

namespace prof {
namespace {

TEST_CASE("Labels keep their ids, and those beyond a limit are counted") {
  LabelTable table;
  const LabelId first = table.Intern("key", "");
  CHECK(table.Intern("key", "") == first);
  CHECK(table.Intern("", "value") == 0);
  CHECK(table.ValueOf(table.Intern("key", std::string(1000, 'x'))).size() ==
        LabelTable::kMaxValueBytes);
  for (uint32_t i = 2; i < LabelTable::kMaxValuesPerKey; ++i)
    REQUIRE(table.ValueOf(table.Intern("key", absl::StrCat(i))) == absl::StrCat(i));
  CHECK(table.overflows() == 0);
  CHECK(table.ValueOf(table.Intern("key", "one more")) == "[overflow]");
  CHECK(table.Intern("key", "") == first);
  for (size_t i = 1; i < LabelTable::kMaxKeys; ++i)
    REQUIRE(table.Intern(absl::StrCat(i), "value") != 0);
  CHECK(table.Intern("one more", "value") == 0);
  CHECK(table.overflows() == 2);
  CHECK(table.KeyOf(UINT16_MAX).empty());
}

TEST_CASE("Threads that set the same labels at once agree on them") {
  LabelTable table;
  std::array<std::vector<LabelId>, 4> ids;
  {
    std::vector<std::jthread> threads;
    threads.reserve(ids.size());
    for (std::vector<LabelId>& own : ids) {
      threads.emplace_back([&] {
        for (int i = 0; i < 2000; ++i)
          own.push_back(table.Intern(absl::StrCat(i % 20), absl::StrCat(i)));
      });
    }
  }
  for (const std::vector<LabelId>& own : ids) CHECK(own == ids[0]);
  CHECK(std::set(ids[0].begin(), ids[0].end()).size() == 2000);
}

TEST_CASE("A text that changes at its address gets another label") {
  LabelTable table;
  char key[] = "key1";
  char value[] = "a\0";
  std::set<LabelId> ids = {table.InternTerminated(key, value), table.InternTerminated(key, value)};
  CHECK(ids == std::set{table.Intern("key1", "a")});
  value[1] = 'b';
  CHECK(table.ValueOf(table.InternTerminated(key, value)) == "ab");
  key[3] = '\0';
  CHECK(table.KeyOf(table.InternTerminated(key, value)) == "key");
}

TEST_CASE("A context is never seen half written") {
  ContextDirectory directory;
  ContextSlot* const slot = directory.Claim(7);
  const auto numbered = [](uint16_t n) {
    return ThreadContext{{n, n, n, n, n, n, n, n}, {n, n, n}};
  };
  std::jthread owner([&](const std::stop_token& stop) {
    for (uint16_t n = 0; !stop.stop_requested(); ++n) slot->Write(numbered(n));
  });
  int torn = 0;
  for (int whole = 0; whole < 20'000;) {
    const ThreadContext seen = directory.ContextOf(7);
    torn += seen == numbered(seen.labels[0]) ? 0 : 1;
    whole += seen.labels[0] != 0 ? 1 : 0;
  }
  CHECK(torn == 0);
}

TEST_CASE("Changes of single labels are seen in their order") {
  LabelTable table;
  std::vector<LabelId> keys;
  for (char key = 'a'; key <= 'i'; ++key) keys.push_back(table.Intern(std::string(1, key), "x"));
  ContextDirectory directory;
  ContextSlot* const slot = directory.Claim(7);
  for (size_t i = 0; i < 8; ++i) CHECK(slot->Replace(keys[i], keys[i]) == LabelId{0});
  CHECK(!slot->Replace(keys[8], keys[8]));
  CHECK(slot->Replace(keys[5], 0) == keys[5]);
  CHECK(slot->Replace(keys[8], keys[8]) == LabelId{0});
  CHECK(slot->ReadOwn().labels[5] == keys[8]);

  // The last label is there only while the first is.
  slot->Replace(keys[7], 0);
  std::jthread owner([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      slot->Replace(keys[0], keys[0]);
      slot->Replace(keys[7], keys[7]);
      slot->Replace(keys[7], 0);
      slot->Replace(keys[0], 0);
    }
  });
  int torn = 0;
  for (int i = 0; i < 200'000; ++i) {
    const ThreadContext seen = directory.ContextOf(7);
    torn += seen.labels[7] != 0 && seen.labels[0] == 0 ? 1 : 0;
  }
  CHECK(torn == 0);
}

TEST_CASE("Threads have slots of their own, as far as there is room") {
  constexpr int64_t kCapacity = ContextDirectory::kCapacity;
  ContextDirectory directory;
  std::set<ContextSlot*> slots;
  // A run of long-lived threads, and a later run whose ids have the same low bits.
  for (int64_t i = 1; i <= 10'000; ++i) {
    slots.insert(directory.Claim(VirtualOwner(i)));
    slots.insert(directory.Claim(VirtualOwner(i + kCapacity)));
  }
  CHECK(slots.size() == 20'000);
  CHECK(!slots.contains(nullptr));

  uint64_t refused = 1;
  while (directory.Claim(refused) != nullptr) ++refused;
  CHECK(refused < kCapacity);
  for (ContextSlot* slot : slots) directory.Release(*slot);
  CHECK(directory.Find(VirtualOwner(1)) == nullptr);
  CHECK(directory.Find(refused - 1) != nullptr);
  CHECK(directory.Claim(refused) != nullptr);
}

}  // namespace
}  // namespace prof
