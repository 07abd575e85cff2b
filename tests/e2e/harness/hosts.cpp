#include "tests/e2e/harness/hosts.h"

#include <absl/strings/str_split.h>
#include <sys/prctl.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <stdexcept>
#include <utility>

#include "tests/support/catch.h"

#if PROF_CATCH_VERSION == 3
#include <catch2/generators/catch_generators_range.hpp>
#endif

namespace prof {
namespace {

Words JdkHomes() {
  if (std::getenv("PROF_TEST_SECOND_TIER") == nullptr) return {PROF_JDK_HOME};
  const char* list = std::getenv("PROF_TEST_JDKS");
  Words homes = absl::StrSplit(list == nullptr ? "" : list, ':', absl::SkipEmpty());
  if (homes.empty()) {
    throw std::runtime_error("the second tier needs PROF_TEST_JDKS: JDK homes, colon-separated");
  }
  // The first tier has run on the build's.
  if (homes.size() > 1) {
    std::erase_if(homes, [](const std::string& home) {
      std::error_code missing;
      return std::filesystem::equivalent(home, PROF_JDK_HOME, missing);
    });
  }
  return homes;
}

bool KernelIsAtLeast(const char* version) {
  return strverscmp(ReadFile("/proc/sys/kernel/osrelease").c_str(), version) >= 0;
}

}  // namespace

std::string Workload(const std::string& name) { return PROF_WORKLOADS "/" + name; }

std::string SecondTierPath(const std::string& variable) {
  const char* value = std::getenv(variable.c_str());
  if (value == nullptr) throw std::runtime_error(variable + " is not set; .ci/run sets it");
  return value;
}

Outcome RunGo(const TempFolder& folder, const std::string& program, const Words& arguments) {
  Outcome outcome = Run(folder, Words{SecondTierPath("PROF_TEST_GO") + "/" + program} + arguments);
  REQUIRE(outcome.status == 0);
  REQUIRE((outcome.err.empty() || outcome.err.starts_with("Generating report in ")));
  return outcome;
}

Words Preloaded(const std::string& options, const Words& command, const std::string& library) {
  return Words{"env", "LD_PRELOAD=" + library, "PROF_OPTIONS=" + options} + command;
}

std::string AgentPath(const std::string& options, const std::string& library) {
  return "-agentpath:" + library + "=" + options;
}

Outcome RunWorkload(const TempFolder& folder, const Words& command) {
  Outcome outcome = Run(folder, command);
  REQUIRE(outcome.status == 0);
  REQUIRE(outcome.out.starts_with("ok "));
  REQUIRE(outcome.out.find('\n') == outcome.out.size() - 1);
  return outcome;
}

Jdk::Jdk(std::string home) : home_(std::move(home)) {
  if (!std::filesystem::exists(home_ + "/bin/java")) {
    throw std::runtime_error(home_ + " is not a JDK home: it has no bin/java");
  }
}

int Jdk::version() const {
  // This starts no VM. JDK 8 calls itself 1.8.
  const std::string text = Run(TempFolder(), {home_ + "/bin/java", "-fullversion"}).err;
  return std::max(std::stoi(text.substr(text.find('"') + 1)), 8);
}

Words Jdk::Java(const Words& arguments) const {
  return Words{home_ + "/bin/java", "-cp", kClasses + std::string(":" PROF_JAR)} + arguments;
}

Words Jdk::Tool(const std::string& name, const Words& arguments) const {
  // These flags about halve the CPU time of a short run.
  return Words{home_ + "/bin/" + name, "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC"} +
         arguments;
}

Words Jdk::Attach(pid_t jvm, const std::string& options) const {
  const std::string pid = std::to_string(jvm);
  if (const std::string only_in_8 = home_ + "/lib/tools.jar"; std::filesystem::exists(only_in_8)) {
    return Java({"-cp", only_in_8 + ":" + kClasses, "LoadAgent", pid, kLibrary, options});
  }
  // Without the quotes, jcmd cuts the options at the first "=".
  return Tool("jcmd", {pid, "JVMTI.agent_load", kLibrary, '"' + options + '"'});
}

Jdk BuildJdk() { return Jdk(PROF_JDK_HOME); }

Jdk EachJdk() { return Jdk(GENERATE(from_range(JdkHomes()))); }

bool PerfIsPermitted() {
  return KernelIsAtLeast("5.18") && Run(TempFolder(), {Workload("perf_probe")}).status == 0;
}

bool PerfIsHarmless() {
  return KernelIsAtLeast("6.18") && prctl(PR_GET_SECCOMP) == 0 && PerfIsPermitted();
}

std::string CopyForAnyone(const std::string& path, const TempFolder& folder) {
  namespace fs = std::filesystem;
  const fs::path copy = folder.path() / fs::path(path).filename();
  fs::copy(path, copy, fs::copy_options::recursive);
  fs::permissions(folder.path(), fs::perms::all);
  for (const auto& entry : fs::recursive_directory_iterator(folder.path())) {
    fs::permissions(entry, fs::perms::others_read | fs::perms::others_exec, fs::perm_options::add);
  }
  return copy.string();
}

Words OfThreadsNamed(pid_t pid, const std::string& prefix, const std::string& file) {
  Words lines;
  for (const std::filesystem::path task : FilesIn("/proc/" + std::to_string(pid) + "/task")) {
    std::string name;
    std::string line;
    // A thread may end at any moment.
    if (std::getline(std::ifstream(task / "comm"), name) && name.starts_with(prefix) &&
        std::getline(std::ifstream(task / file), line)) {
      lines.push_back(line);
    }
  }
  return lines;
}

Words FilesIn(const std::string& folder) {
  Words paths;
  std::error_code missing;
  for (const auto& entry : std::filesystem::directory_iterator(folder, missing)) {
    paths.push_back(entry.path().string());
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

}  // namespace prof
