#include <map>

#include "agent/context/cpu_quota.h"
#include "agent/context/process_stat.h"
#include "base/clock.h"
#include "tests/support/catch.h"

namespace prof {
namespace {

struct CgroupFiles : std::map<std::string, std::string> {
  using map::map;

  std::optional<std::string> operator()(const std::string& path) const {
    return contains(path) ? std::optional(at(path)) : std::nullopt;
  }
};

constexpr char kUnifiedMount[] = "30 25 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw\n";

TEST_CASE("the lowest quota on the way up counts, with its own throttling") {
  const CgroupFiles files = {
      {"/proc/self/cgroup", "0::/pods/one/app\n"},
      {"/proc/self/mountinfo", kUnifiedMount},
      {"/sys/fs/cgroup/pods/one/app/cpu.max", "200000 100000\n"},
      {"/sys/fs/cgroup/pods/one/app/cpu.stat", "nr_throttled 0\n"},
      {"/sys/fs/cgroup/pods/one/cpu.max", "25000 50000\n"},
      {"/sys/fs/cgroup/pods/one/cpu.stat", "nr_periods 9\nnr_throttled 7\nthrottled_usec 5\n"},
      {"/sys/fs/cgroup/pods/cpu.max", "max 100000\n"}};
  const CpuQuota expected{"/sys/fs/cgroup/pods/one", 0.5, 50 * kMillisecond};
  CHECK(FindCpuQuota(files) == expected);
  CHECK(ThrottledPeriods(expected, files) == 7);
}

TEST_CASE("a quota is found in a container's own part of version 1") {
  const CgroupFiles files = {
      {"/proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/docker/a b\n0::/other\n"},
      {"/proc/self/mountinfo",
       std::string(kUnifiedMount) +
           "31 25 0:27 /docker/a\\040b /cg/set ro - cgroup cgroup rw,cpuset\n"
           "32 25 0:28 /docker/a\\040b /cg/cpu ro master:1 - cgroup cgroup rw,cpu,cpuacct\n"
           "33 25 0:28 /docker/a /cg/neighbour ro - cgroup cgroup rw,cpu,cpuacct\n"},
      {"/cg/cpu/cpu.cfs_quota_us", "150000\n"},
      {"/cg/cpu/cpu.cfs_period_us", "100000\n"}};
  CHECK(FindCpuQuota(files) == CpuQuota{"/cg/cpu", 1.5, 100 * kMillisecond});
}

TEST_CASE("no quota means no throttling, and a cgroup out of sight means that it is not known") {
  CgroupFiles files = {{"/proc/self/cgroup", "0::/\n"}, {"/proc/self/mountinfo", kUnifiedMount}};
  CHECK(FindCpuQuota(files) == CpuQuota{});
  CHECK(ThrottledPeriods({}, files) == 0);
  CHECK_FALSE(ThrottledPeriods({.folder = "/gone"}, files));
  files["/proc/self/cgroup"] = "0::/../outside\n";
  CHECK_FALSE(FindCpuQuota(files));
  CHECK_FALSE(FindCpuQuota(CgroupFiles{}));
}

TEST_CASE("a process's statistics are read past a name that looks like them") {
  const std::string text =
      "7 (a) R 1 (b) S 3 7 7 0 -1 64 10 0 12 0 14 15 0 0 20 0 2 0 22 23 24 9\n";
  const ProcessStat stat = ParseProcessStat(text).value_or(ProcessStat{});
  CHECK(stat.name == "a) R 1 (b");
  CHECK(stat.state == 'S');
  CHECK(std::vector{stat.parent, stat.minor_faults, stat.major_faults, stat.user_ticks,
                    stat.system_ticks, stat.threads, stat.born_ticks, stat.virtual_bytes,
                    stat.resident_pages} == std::vector<int64_t>{3, 10, 12, 14, 15, 2, 22, 23, 24});
  for (size_t size = 0; size < text.find(" 24"); ++size)
    CHECK_FALSE(ParseProcessStat(text.substr(0, size)));
}

}  // namespace
}  // namespace prof
