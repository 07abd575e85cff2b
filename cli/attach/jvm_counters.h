// The counters that HotSpot publishes in its hsperfdata file.
// Context: reads files; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <string>
#include <vector>

#include "cli/attach/other_process.h"
#include "cli/attach/target.h"

namespace prof {

class JvmCounters {
 public:
  // `bytes` may be anything.
  explicit JvmCounters(std::string bytes = {}) : bytes_(std::move(bytes)) {}
  // Empty if the JVM publishes none, or we may not read them.
  static JvmCounters Read(const Target& target, const std::vector<MappedFile>& files);

  // Whether the JVM says that it has finished starting.
  bool has_started() const;
  // Of a counter that holds text, such as "sun.rt.javaCommand"; empty if there is none.
  std::string Text(absl::string_view name) const;

 private:
  std::string bytes_;
};

}  // namespace prof
