// Everything that an end-to-end test needs. Not for signal handlers.
#pragma once

#include "tests/e2e/harness/hosts.h"
#include "tests/e2e/harness/jfr.h"
#include "tests/e2e/harness/process.h"
#include "tests/e2e/harness/stacks.h"
#include "tests/e2e/harness/tolerance.h"
#include "tests/support/catch.h"
#include "tests/support/temp_folder.h"

namespace prof {

inline constexpr char kCpuFile[] = "cpu.collapsed";

// Options under which a count in kCpuFile is one millisecond of CPU time.
inline std::string EveryMs(const std::string& more = "event=cpu") {
  return std::string("start,interval=1ms,file=") + kCpuFile + "," + more;
}

// The stacks that `prof convert` selects from a file in the folder.
inline Stacks Convert(const TempFolder& folder, const Words& flags,
                      const std::string& file = "out.jfr") {
  REQUIRE(Run(folder, Words{kProf, "convert", file, "-f", "out.collapsed"} + flags).status == 0);
  return Stacks::Read(folder / "out.collapsed");
}

struct Profiled {
  Outcome outcome;
  Stacks stacks;
};

// Runs a workload whose options came from EveryMs, in a folder of its own.
inline Profiled RunProfiled(const Words& command) {
  const TempFolder folder;
  return {RunWorkload(folder, command), Stacks::Read(folder / kCpuFile)};
}

}  // namespace prof
