// The commands that tests run: workloads, JDK tools, and the ways to load the library into them.
// Not for signal handlers.
#pragma once

#include <string>

#include "tests/e2e/harness/process.h"

namespace prof {

inline constexpr char kLibrary[] = PROF_LIBRARY;
inline constexpr char kProf[] = PROF_PROGRAM;
inline constexpr char kClasses[] = PROF_WORKLOADS "/classes";

// The path of a program from tests/workloads.
std::string Workload(const std::string& name);

Words Preloaded(const std::string& options, const Words& command,
                const std::string& library = kLibrary);
std::string AgentPath(const std::string& options, const std::string& library = kLibrary);

// The value of a variable by which .ci/run tells the second tier where its tools are.
std::string SecondTierPath(const std::string& variable);
// Runs one of the programs of .ci/go.sh, and requires that it succeeds with no complaint.
Outcome RunGo(const TempFolder& folder, const std::string& program, const Words& arguments);

// Runs a workload, and requires that it succeeds with nothing on stdout but its own "ok" line.
Outcome RunWorkload(const TempFolder& folder, const Words& command);

class Jdk {
 public:
  explicit Jdk(std::string home);

  const std::string& home() const { return home_; }
  int version() const;  // Such as 8 or 21.

  // `java`, with the workloads on its class path.
  Words Java(const Words& arguments) const;
  // A tool from bin/, such as `jfr` or `jcmd`.
  Words Tool(const std::string& name, const Words& arguments) const;
  // Hands options to the library in a running JVM, loading it if need be. Prints "return code: N".
  Words Attach(pid_t jvm, const std::string& options) const;

 private:
  std::string home_;
};

// The JDK that CMake found.
Jdk BuildJdk();
// BuildJdk(), or in the second tier each other JDK in PROF_TEST_JDKS: the calling test is then
// repeated, as with GENERATE. A test that calls this is tagged [java].
Jdk EachJdk();

// Whether event=cpu-clock can work for this user on this machine.
bool PerfIsPermitted();
// Whether event=cpu must also choose it: with no seccomp filter, on a kernel with no known fault.
bool PerfIsHarmless();

// Copies a file or folder into `folder`, opens both to every user, and returns the copy's path.
// Another user may not be able to read the build folder.
std::string CopyForAnyone(const std::string& path, const TempFolder& folder);

// The first line of a file of each of a process's threads whose name starts so.
Words OfThreadsNamed(pid_t pid, const std::string& prefix, const std::string& file = "comm");

// The paths of the files in a folder, sorted; none if it does not exist.
Words FilesIn(const std::string& folder);

}  // namespace prof
