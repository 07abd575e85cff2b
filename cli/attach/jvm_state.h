// What can be told of a JVM from outside, and whether it may be sent the SIGQUIT that makes it open
// its attach socket. Context: reads /proc; never in a signal handler.
#pragma once

#include <string>

#include "base/status.h"
#include "cli/attach/target.h"

namespace prof {

struct JvmState {
  std::string version;  // "17.0.9" or "1.8.0_392"; empty if unknown.
  bool is_openj9 = false;
  bool is_embedded = false;  // Started by a program other than the JDK's launcher.
  bool has_started = false;
  bool handles_sigquit = false;
  bool has_listener = false;  // The thread that serves the attach socket.
  bool forbids_attach = false;
  bool forbids_agents = false;
};

JvmState InspectJvm(const Target& target);

// Each gives the obstacle and its remedy, as what follows "the JVM".
Status CheckAllowsAttach(const JvmState& jvm);
Status CheckAllowsAgents(const JvmState& jvm);
Status CheckMaySignal(const JvmState& jvm);

}  // namespace prof
