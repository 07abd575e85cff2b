// JFR files as the JDK's own `jfr` tool sees them. Anything that it cannot read fails the test.
// Not for signal handlers.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tests/e2e/harness/hosts.h"
#include "tests/e2e/harness/stacks.h"

namespace prof {

// From `jfr summary`: the number of events of a type.
double CountJfrEvents(const Jdk& jdk, const std::string& path, const std::string& type);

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
  // One count for each jdk.ExecutionSample.
  Stacks CpuStacks() const;

 private:
  std::vector<JfrEvent> events_;
};

}  // namespace prof
