// What a window carries beside its samples, as the JDK's reader sees it.

#include <absl/cleanup/cleanup.h>
#include <unistd.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "tests/e2e/harness/harness.h"
#include "tests/e2e/live_host.h"

namespace prof::context {
namespace {

using Json = nlohmann::json;

constexpr double kMiB = 1 << 20;

class Events {
 public:
  Events(const TempFolder& folder, const std::string& path) {
    const std::string types = "libprof.Vitals,libprof.GcPause,jdk.CPULoad,profiler.ProcessSample";
    const Outcome printed =
        Run(folder, BuildJdk().Tool("jfr", {"print", "--json", "--events", types, path}));
    REQUIRE(printed.status == 0);
    const Json all = Json::parse(printed.out);
    for (const Json& event : all["recording"]["events"])
      by_type_[event["type"]].push_back(event["values"]);
  }

  const std::vector<Json>& Of(const std::string& type) { return by_type_[type]; }
  const std::vector<Json>& vitals() { return Of("libprof.Vitals"); }

 private:
  std::map<std::string, std::vector<Json>> by_type_;
};

// Each is printed as "PT0.25S".
double SecondsIn(const std::vector<Json>& events, const std::string& field) {
  double seconds = 0;
  for (const Json& event : events) seconds += std::stod(event[field].get<std::string>().substr(2));
  return seconds;
}

TEST_CASE("a recording has the process's CPU time and memory") {
  live::Host host(Preloaded("start,quiet,file=out.jfr", {Workload("vital_signs")}));
  // A reading is taken when a batch closes, unless the last is very recent.
  const auto do_and_have_it_read = [&](const std::string& phase) {
    host.Do(phase);
    usleep(150'000);
    host.Prof({"status"});
  };
  host.process().Await("its socket", [&] { return !host.SocketName().empty(); });
  for (const char* phase : {"before", "grow", "shrink", "after"}) do_and_have_it_read(phase);
  const Outcome end = host.process().Finish();

  Events events(host.home(), "out.jfr");
  const std::vector<Json>& vitals = events.vitals();
  REQUIRE(vitals.size() >= 4);
  // The process also used some before the first reading, and ours some after the workload's.
  const double cpu_ms = 1e3 * (SecondsIn(vitals, "user") + SecondsIn(vitals, "system"));
  CHECK(cpu_ms >= 100);
  CHECK(cpu_ms <= end.Value("cpu_ms") + 20);
  CHECK(SecondsIn(vitals, "machineBusy") <= SecondsIn(vitals, "machineCapacity"));
  CHECK(SecondsIn(vitals, "capacity") > 0);
  double most = 0;
  for (const Json& reading : vitals) most = std::max<double>(most, reading["resident"]);
  // The profiler's own memory comes and goes too.
  CHECK(most - vitals.back()["resident"].get<double>() == Around{64 * kMiB, 8 * kMiB});
  CHECK(vitals.back()["heapUsed"] < 0);
  CHECK(events.Of("jdk.CPULoad").size() >= 4);
  CHECK(events.Of("profiler.ProcessSample").empty());
}

TEST_CASE("a JVM's recording has its GC pauses and its heap", "[java]") {
  const Jdk jdk = EachJdk();
  const std::string collector = GENERATE("Serial", "G1");
  const TempFolder folder;
  const Outcome truth =
      RunWorkload(folder, jdk.Java({"-XX:+Use" + collector + "GC", "-Xms256m", "-Xmx256m",
                                    "-Xmn160m", AgentPath("start,file=out.jfr"), "HeapAndPauses"}));
  Events events(folder, "out.jfr");
  const std::vector<Json>& pauses = events.Of("libprof.GcPause");
  CHECK(pauses.size() == 5);
  CHECK(SecondsIn(pauses, "duration") * 1e3 >= truth.Value("collecting_ms"));
  CHECK(SecondsIn(pauses, "duration") * 1e9 <= truth.Value("calls_ns"));
  REQUIRE_FALSE(events.vitals().empty());
  // A thread's buffer counts whole or not at all, and only the counters have both survivor spaces.
  const Json& last = events.vitals().back();
  CHECK(last["heapUsed"].get<double>() == Around{truth.Value("used"), 8 * kMiB});
  CHECK(last["heapCommitted"].get<double>() == Around{256 * kMiB, kMiB});
}

// Empty if we may not make one.
std::string MakeCgroupWithATenthOfACore() {
  const std::string name = "/libprof-test-" + std::to_string(getpid());
  for (const std::string root : {"/sys/fs/cgroup/cpu", "/sys/fs/cgroup"}) {
    std::error_code error;
    if (!std::filesystem::exists(root + "/cgroup.procs") ||
        !std::filesystem::create_directory(root + name, error)) {
      continue;
    }
    for (const char* file : {"/cpu.cfs_quota_us", "/cpu.max"}) {
      const std::string path = root + name + file;
      if (std::filesystem::exists(path) && std::ofstream(path) << 10000 << std::flush)
        return root + name;
    }
    std::filesystem::remove(root + name, error);
  }
  return "";
}

TEST_CASE("a recording says how long its cgroup held it back") {
  const std::string cgroup = MakeCgroupWithATenthOfACore();
  if (cgroup.empty()) {
    WARN("not tested: this user may not make a cgroup with a CPU limit");
    return;
  }
  const absl::Cleanup remove = [&] { rmdir(cgroup.c_str()); };
  const auto throttled_periods = [&] {
    const std::string statistics = ReadFile(cgroup + "/cpu.stat");
    return std::stod(statistics.substr(statistics.find("nr_throttled ") + 13));
  };
  live::Host host(Words{"sh", "-ec", "echo $$ >\"$0/cgroup.procs\"; exec \"$@\"", cgroup} +
                  Preloaded("start,quiet,file=out.jfr", {Workload("vital_signs")}));
  host.process().Await("its socket", [&] { return !host.SocketName().empty(); });
  const double at_first = throttled_periods();
  host.Do("spike");
  const double in_spike = throttled_periods() - at_first;
  host.process().Finish();

  Events events(host.home(), "out.jfr");
  const std::vector<Json>& vitals = events.vitals();
  CHECK(in_spike >= 10);
  // A reading cannot have more than its own length, and so may lose a period.
  CHECK(SecondsIn(vitals, "throttled") >= 0.1 * (in_spike - static_cast<double>(vitals.size())));
  CHECK(SecondsIn(vitals, "throttled") <= 0.1 * throttled_periods() + 1e-6);
  CHECK(SecondsIn(vitals, "capacity") == Around{0.1 * SecondsIn(vitals, "duration"), 1e-6});
}

TEST_CASE("proc records a busy neighbour, and its command line only when asked") {
  const bool with_lines = GENERATE(false, true);
  const TempFolder folder;
  const Process neighbour(folder, {Workload("cpu_burn"), "60"});
  const Process idle(folder, {"sleep", "60"});
  Process host(folder, Preloaded(std::string("start,quiet,proc=1,file=out.jfr") +
                                     (with_lines ? ",cmdline" : ""),
                                 {Workload("vital_signs")}));
  host.Await("a look at the neighbours", [&] {
    const std::string journal = folder / ".out.jfr.part";
    return std::filesystem::exists(journal) && live::Has(ReadFile(journal), "cpu_burn");
  });
  const Outcome end = host.Finish();

  std::map<pid_t, Json> last;
  Events events(folder, "out.jfr");
  for (const Json& process : events.Of("profiler.ProcessSample")) last[process["pid"]] = process;
  CHECK(last.contains(end.pid));
  CHECK_FALSE(last.contains(idle.pid()));
  REQUIRE(last.contains(neighbour.pid()));
  const Json& seen = last[neighbour.pid()];
  CHECK(seen["name"] == "cpu_burn");
  CHECK(seen["ppid"] == getpid());
  CHECK(seen["uid"] == getuid());
  CHECK(seen["state"] == 'R' + 0);
  CHECK(seen["cpuPercent"].get<double>() == Around{0.55, 0.5});
  CHECK(seen["rssFiles"] > 0);
  CHECK(seen["cmdLine"] == (with_lines ? Workload("cpu_burn") + " 60" : ""));
}

}  // namespace
}  // namespace prof::context
