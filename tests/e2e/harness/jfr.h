// JFR files as the JDK's own `jfr` tool sees them. Anything that it cannot read fails the test.
// Not for signal handlers.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tests/e2e/harness/hosts.h"
#include "tests/e2e/harness/stacks.h"

namespace prof {

inline constexpr char kCpuSample[] = "jdk.ExecutionSample";

// From `jfr summary`, which gives times in whole seconds.
struct JfrSummary {
  double start_seconds = 0;  // Since the epoch.
  double duration_seconds = 0;
  double cpu_samples = 0;
};
JfrSummary SummarizeJfr(const Jdk& jdk, const std::string& path);

struct JfrEvent {
  std::string type;
  std::map<std::string, std::string> fields;  // As printed, less the quotes around a string.
  Words frames;                               // Root first, each as "pkg.Class.method:LINE".
};

// From `jfr print`.
class JfrFile {
 public:
  JfrFile(const Jdk& jdk, const std::string& path);

  std::vector<JfrEvent> Events(const std::string& type) const;
  // The first event of a type, which must exist.
  JfrEvent Event(const std::string& type) const;
  // One count for each kCpuSample.
  Stacks CpuStacks() const;

 private:
  std::vector<JfrEvent> events_;
};

}  // namespace prof
