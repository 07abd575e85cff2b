// Which of the JVM's own events `jfrsync` asks for, and which it must leave out.
// Context: allocates; never in a signal handler.
#pragma once

#include <string>
#include <vector>

#include "base/status.h"
#include "control/config.h"

namespace prof {

struct FlightSettings {
  // `config` has `jfrsync`.
  explicit FlightSettings(const Config& config);

  // What can be told without a JVM.
  Status Check() const;
  // For each that the user has named, and that is left out, why.
  std::vector<std::string> Refusals() const;

  // One setting, as "jdk.CPULoad", "period" and "1s".
  struct Choice {
    std::string event;
    std::string name;
    std::string value;
  };

  // Only one of these three is set.
  std::string configuration;  // One of the JDK's.
  std::string file;
  std::vector<Choice> choices;

  // Names of events.
  std::vector<std::string> duplicates;  // Of ours.
  std::vector<std::string> secrets;
};

}  // namespace prof
