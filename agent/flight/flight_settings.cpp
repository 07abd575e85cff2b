#include "agent/flight/flight_settings.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <initializer_list>
#include <utility>

#include "base/text.h"
#include "control/jfr_options.h"

namespace prof {
namespace {

std::vector<std::string> DuplicatesOf(const Config& config) {
  std::vector<std::string> names = {"jdk.CPULoad"};
  const auto add = [&](bool runs, std::initializer_list<const char*> events) {
    if (runs) names.insert(names.end(), events.begin(), events.end());
  };
  // Other tools would take the JDK's samples for whichever of these we write.
  add(config.cpu || config.counter || config.wall,
      {"jdk.ExecutionSample", "jdk.NativeMethodSample"});
  add(config.cpu.has_value(), {"jdk.CPUTimeSample", "jdk.CPUTimeSamplesLost"});
  add(config.alloc_bytes.has_value(),
      {"jdk.ObjectAllocationInNewTLAB", "jdk.ObjectAllocationOutsideTLAB",
       "jdk.ObjectAllocationSample"});
  add(config.alloc_bytes && config.live, {"jdk.OldObjectSample"});
  add(config.lock_ns.has_value(), {"jdk.JavaMonitorEnter", "jdk.ThreadPark"});
  add(!config.traced.empty(), {"jdk.MethodTrace"});
  return names;
}

// They hold variables, properties, or a command line or parts of one.
constexpr const char* kSecretEvents[] = {"jdk.InitialEnvironmentVariable",
                                         "jdk.InitialSystemProperty",
                                         "jdk.InitialSecurityProperty",
                                         "jdk.SecurityPropertyModification",
                                         "jdk.JVMInformation",
                                         "jdk.StringFlag",
                                         "jdk.StringFlagChanged",
                                         "jdk.JavaAgent",
                                         "jdk.NativeAgent",
                                         "jdk.SystemProcess",
                                         "jdk.ProcessStart"};

}  // namespace

FlightSettings::FlightSettings(const Config& config) : duplicates(DuplicatesOf(config)) {
  if (!config.record_command_line)
    secrets.assign(std::begin(kSecretEvents), std::end(kSecretEvents));
  const std::string text = config.jfr.sync.value_or("");
  if (!absl::StartsWith(text, "+")) {
    (NamesJfcFile(text) ? file : configuration) = text;
    return;
  }
  for (const absl::string_view item : absl::StrSplit(text, '+', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> event = absl::StrSplit(item, absl::MaxSplits('#', 1));
    const std::pair<std::string, std::string> setting =
        absl::StrSplit(event.second, absl::MaxSplits('=', 1));
    choices.push_back({event.first, "enabled", "true"});
    if (!setting.first.empty()) choices.push_back({event.first, setting.first, setting.second});
  }
}

Status FlightSettings::Check() const {
  if (file.empty()) return OkStatus();
  struct stat facts{};
  if (stat(file.c_str(), &facts) != 0)
    return ErrnoToStatus(errno, absl::StrCat("cannot read ", ToPrintable(file)));
  // The JVM would wait on a FIFO.
  return S_ISREG(facts.st_mode) ? OkStatus() : Failure(ToPrintable(file) + " is not a file");
}

std::vector<std::string> FlightSettings::Refusals() const {
  std::vector<std::string> refusals;
  for (const Choice& choice : choices) {
    if (choice.name != "enabled") continue;
    const auto is_among = [&](const std::vector<std::string>& names) {
      return std::ranges::count(names, choice.event) +
                 std::ranges::count(names, "jdk." + choice.event) >
             0;
    };
    if (is_among(duplicates))
      refusals.push_back(choice.event + " is left out, since libprof records the same itself");
    if (is_among(secrets))
      refusals.push_back(choice.event + " may hold secrets, and is left out without cmdline");
  }
  return refusals;
}

}  // namespace prof
