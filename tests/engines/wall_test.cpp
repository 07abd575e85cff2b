// The parts of the wall-clock engine that need no running thread.

#include <array>

#include "engines/probe/kept_stacks.h"
#include "engines/wall/sample_times.h"
#include "engines/wall/thread_selection.h"
#include "host/thread_activity.h"
#include "tests/support/catch.h"

namespace prof {
namespace {

TEST_CASE("one wall sample is due in each interval, out of step with any period") {
  const SampleTimes times(5000, 1000, 7);
  CHECK(times.DueBy(4999) == 0);
  int in_first_half = 0;
  for (int64_t number = 1; number <= 1000; ++number) {
    const int64_t time = times.TimeOf(number);
    REQUIRE(time / 1000 == 4 + number);
    REQUIRE(times.DueBy(time) == number);
    REQUIRE(times.DueBy(time - 1) == number - 1);
    in_first_half += time % 1000 < 500 ? 1 : 0;
  }
  CHECK(std::abs(in_first_half - 500) < 64);
}

TEST_CASE("threads are selected by id, range and pattern") {
  CHECK(ThreadSelection::Parse({})->HasId(42));
  const auto selection = ThreadSelection::Parse({"7", "120-127", "pool-*-thread-1", "io?", "*gc*"});
  REQUIRE(selection.ok());
  for (const pid_t tid : {7, 120, 127}) CHECK(selection->HasId(tid));
  for (const pid_t tid : {8, 119, 128}) CHECK(!selection->HasId(tid));
  for (const char* name : {"pool-3-thread-1", "pool--thread-2-thread-1", "io?", "gc", "a gc b"}) {
    CHECK(selection->HasName(name));
  }
  for (const char* name : {"pool-3-thread-12", "io1", "", "7"}) CHECK(!selection->HasName(name));
  CHECK(!ThreadSelection::Parse({"9-3"}).ok());
  CHECK(!ThreadSelection::Parse({"99999999999"}).ok());
}

TEST_CASE("a thread's syscall and stat files give its activity") {
  const ThreadActivity in_call = ParseSyscallFile("7 0x1 0x2 0x3 0x4 0x5 0x6 0x7ffc10 0x7f2000\n");
  REQUIRE(in_call.kind == ThreadActivity::kBlocked);
  CHECK(in_call.registers.value_or(Registers()).sp() == 0x7ffc10);
  CHECK(in_call.registers.value_or(Registers()).pc() == 0x7f2000);
  CHECK(ParseSyscallFile("-1 0x10 0x20\n").registers.value_or(Registers()).pc() == 0x20);
  CHECK(ParseSyscallFile("running\n").kind == ThreadActivity::kRunning);
  CHECK(ParseSyscallFile("-1 0x0 0x0\n").kind == ThreadActivity::kEnded);
  for (const char* text : {"", "7", "7 0x1 0x2 0x3", "7 x y", "1 1 1 1 1 1 1 1 1 1 1"}) {
    CHECK(ParseSyscallFile(text).kind == ThreadActivity::kUnknown);
  }
  CHECK(ParseStatFile("9 (a) R (b) S 1 2").kind == ThreadActivity::kBlocked);
  CHECK(ParseStatFile("9 (a) R 1 2").kind == ThreadActivity::kRunning);
  CHECK(ParseStatFile("9 (a) Z 1 2").kind == ThreadActivity::kEnded);
  CHECK(ParseStatFile("9 (a)").kind == ThreadActivity::kUnknown);
}

std::shared_ptr<const KeptStack> KeepDeep(KeptStacks& stacks, uintptr_t root) {
  std::array<RawFrame, 101> storage{};
  FrameList list(storage);
  for (uintptr_t i = 0; i < 100; ++i) {
    REQUIRE(list.Add({i == 99 ? root : i, 0, RawFrameKind::kNative}));
  }
  return stacks.Keep(list);
}

TEST_CASE("kept stacks are shared, cut short when memory is full, and freed") {
  KeptStacks stacks(2000);
  auto first = KeepDeep(stacks, 1);
  CHECK(KeepDeep(stacks, 1) == first);
  auto second = KeepDeep(stacks, 2);
  CHECK(second->frames.size() == KeptStacks::kFramesWhenFull);
  CHECK(second->truncated);
  first = second = nullptr;
  stacks.Sweep();
  CHECK(stacks.bytes() == 0);
  CHECK(KeepDeep(stacks, 2)->frames.size() == 100);
}

TEST_CASE("a kept stack is copied with how it ended") {
  KeptStacks stacks(1 << 20);
  std::array<RawFrame, 8> storage{};
  FrameList unsampled(storage);
  stacks.Unsampled("[unsampled: test]")->CopyTo(unsampled);
  CHECK(unsampled.size() == 1);
  CHECK(unsampled.broken());
  FrameList too_small(storage);
  KeepDeep(stacks, 1)->CopyTo(too_small);
  CHECK(too_small.truncated());
}

}  // namespace
}  // namespace prof
