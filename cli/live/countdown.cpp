#include "cli/live/countdown.h"

#include <absl/strings/str_cat.h>

#include <csignal>
#include <utility>

#include "control/option_values.h"

namespace prof {
namespace {

volatile sig_atomic_t was_interrupted = 0;

}  // namespace

Countdown::Countdown(std::string process, Deadline duration, Terminal& terminal)
    : process_(std::move(process)), duration_(duration), terminal_(terminal) {
  struct sigaction action{};
  action.sa_handler = [](int) { was_interrupted = 1; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  struct sigaction earlier{};
  sigaction(SIGHUP, nullptr, &earlier);
  if (earlier.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);  // Not under nohup.
}

bool Countdown::Tick(size_t received_bytes) {
  if (was_interrupted != 0) {
    terminal_.Progress("Finishing; press Ctrl+C again to give up");
    return true;
  }
  const int64_t second = (MonotonicNanos() - start_ns_) / kSecond;
  if (std::exchange(shown_second_, second) != second) {
    terminal_.Progress(absl::StrCat(
        "Profiling ", process_, ": ", second, "s", duration_.is_time_of_day ? " until " : " of ",
        FormatDeadline(duration_), ", ", received_bytes >> 10, " KiB; Ctrl+C ends early"));
  }
  return false;
}

}  // namespace prof
