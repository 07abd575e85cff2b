// Names of perf events, and what a model of the kernel's folders makes of them.

#include <linux/hw_breakpoint.h>

#include <filesystem>

#include "base/counter_source.h"
#include "tests/support/catch.h"
#include "tests/support/temp_folder.h"

namespace prof {
namespace {

struct ModelKernel {
  ModelKernel() {
    for (const auto& [path, text] : {std::pair("units/cpu/type", "4"),
                                     {"units/cpu/format/event", "config:0-7,32-35"},
                                     {"units/cpu/format/umask", "config:8-15"},
                                     {"units/cpu/format/edge", "config:18"},
                                     {"units/cpu/format/ldlat", "config1:0-15"},
                                     {"units/cpu/events/loads", "event=0xcd,umask=0x1,ldlat=3"},
                                     {"units/kprobe/type", "6"},
                                     {"units/kprobe/format/retprobe", "config:0"},
                                     {"tracing/events/sched/sched_switch/id", "321"}}) {
      std::filesystem::create_directories(std::filesystem::path(folder / path).parent_path());
      WriteFile(folder / path, std::string(text) + "\n");
    }
  }

  StatusOr<perf_event_attr> Try(const char* text) {
    const StatusOr<CounterName> parsed = ParseCounterName(text);
    if (!parsed.ok()) return parsed.status();
    name = *parsed;
    return AttributesOf(name, {folder / "units", folder / "tracing", folder / "none"});
  }
  std::pair<uint32_t, uint64_t> NumbersOf(const char* text) {
    const StatusOr<perf_event_attr> event = Try(text);
    INFO(text << ": " << event.status().message());
    REQUIRE(event.ok());
    return {event->type, event->config};
  }

  TempFolder folder;
  CounterName name;
};

TEST_CASE_METHOD(ModelKernel, "Each form of perf event gets its numbers") {
  using Numbers = std::pair<uint32_t, uint64_t>;
  CHECK(NumbersOf("Cache-Misses") == Numbers(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES));
  CHECK(NumbersOf("LLC-load-misses") == Numbers(PERF_TYPE_HW_CACHE, 0x10002));
  CHECK(NumbersOf("r4d2") == Numbers(PERF_TYPE_RAW, 0x4d2));
  CHECK(NumbersOf("cpu/event=0x1c2,umask=4,edge/") == Numbers(4, 0x1'0004'04c2));
  CHECK(NumbersOf("cpu/loads/") == Numbers(4, 0x1cd));
  CHECK(Try("cpu/loads/")->config1 == 3);
  CHECK(NumbersOf("sched:sched_switch") == Numbers(PERF_TYPE_TRACEPOINT, 321));
  CHECK(NumbersOf("trace:7") == Numbers(PERF_TYPE_TRACEPOINT, 7));
  CHECK(NumbersOf("kretprobe:vfs_read") == Numbers(6, 1));

  const perf_event_attr probe = *Try("kprobe:vfs_read+8");
  CHECK(std::string(reinterpret_cast<const char*>(probe.config1)) == "vfs_read");
  CHECK(probe.config2 == 8);
  const perf_event_attr watch = *Try("mem:0x1000+8/4:w");
  CHECK(watch.bp_addr == 0x1008);
  CHECK(watch.bp_len == 4);
  CHECK(watch.bp_type == HW_BREAKPOINT_W);
  for (const char* function : {"read", "ns::Class::Method"})
    CHECK(ParseCounterName(function)->target == function);
}

TEST_CASE_METHOD(ModelKernel, "A perf event that cannot be had is refused with the cause") {
  for (const auto& [text, cause] : {std::pair("mem:x/3", "write it as"),
                                    {"cpu/../../type/", "write it as"},
                                    {"cpu/umask=0x100/", "umask"},
                                    {"cpu/color=1/", "color"},
                                    {"gpu/event=1/", "gpu"},
                                    {"sched:other", "no such tracepoint"},
                                    {"uprobe:", "write it as"}}) {
    INFO(text);
    CHECK_THAT(Try(text).status().message(), HasText(cause));
  }
}

}  // namespace
}  // namespace prof
