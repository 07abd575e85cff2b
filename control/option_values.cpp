#include "control/option_values.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <csignal>
#include <optional>

#include "base/text.h"
#include "base/units.h"

namespace prof {
namespace {

constexpr int64_t kMinute = 60 * kSecond;
constexpr int64_t kHour = 60 * kMinute;
// So that adding a length of time to a clock's reading cannot overflow.
constexpr int64_t kLongestTime = kHour * 24 * 3650;

StatusOr<int64_t> ParseBoundedDuration(absl::string_view text, int64_t bare_unit_ns,
                                       int64_t shortest_ns) {
  StatusOr<int64_t> nanos = ParseDuration(text, bare_unit_ns);
  if (!nanos.ok()) return nanos;
  if (*nanos > kLongestTime) {
    return Failure(absl::StrCat("must be at most ", FormatDuration(kLongestTime)));
  }
  if (*nanos >= shortest_ns) return nanos;
  std::string message = absl::StrCat("must be at least ", FormatDuration(shortest_ns));
  if (bare_unit_ns == 1 && *nanos > 0 && absl::ascii_isdigit(text.back())) {
    absl::StrAppend(&message, ", and a bare number is nanoseconds; write a unit, as in 10ms");
  }
  return Failure(message);
}

StatusOr<Deadline> ParseTimeOfDay(absl::string_view text) {
  std::vector<absl::string_view> parts = absl::StrSplit(text, absl::MaxSplits(':', 2));
  parts.resize(3, "0");
  const StatusOr<uint32_t> hours = ParseCount(parts[0], 0, 23);
  const StatusOr<uint32_t> minutes = ParseCount(parts[1], 0, 59);
  const StatusOr<uint32_t> seconds = ParseCount(parts[2], 0, 59);
  if (!hours.ok() || !minutes.ok() || !seconds.ok()) {
    return Failure(
        "not a time of day; write hh:mm:ss from 00:00:00 to 23:59:59, or a duration such as 90s");
  }
  return Deadline{*hours * kHour + *minutes * kMinute + *seconds * kSecond, true};
}

struct Signal {
  absl::string_view name;
  int number;
  absl::string_view objection;  // Empty if it may be used.
};

constexpr absl::string_view kUncatchable = "it cannot be caught";
constexpr absl::string_view kFault = "it reports faults";
constexpr absl::string_view kEnds = "it is how the host is told to end or reload";
constexpr absl::string_view kJobControl = "it is for job control";
constexpr absl::string_view kNotice = "it tells the host of its own children, pipes or limits";
constexpr absl::string_view kJvm = "the JVM uses it";

constexpr Signal kSignals[] = {
    {"PROF", SIGPROF},
    {"VTALRM", SIGVTALRM},
    {"ALRM", SIGALRM},
    {"USR1", SIGUSR1},
    {"URG", SIGURG},
    {"IO", SIGIO},
    {"POLL", SIGPOLL},
    {"PWR", SIGPWR},
    {"STKFLT", SIGSTKFLT},
    {"WINCH", SIGWINCH},
    {"KILL", SIGKILL, kUncatchable},
    {"STOP", SIGSTOP, kUncatchable},
    {"SEGV", SIGSEGV, kFault},
    {"BUS", SIGBUS, kFault},
    {"ILL", SIGILL, kFault},
    {"FPE", SIGFPE, kFault},
    {"TRAP", SIGTRAP, kFault},
    {"SYS", SIGSYS, kFault},
    {"ABRT", SIGABRT, kFault},
    {"HUP", SIGHUP, kEnds},
    {"INT", SIGINT, kEnds},
    {"QUIT", SIGQUIT, kEnds},
    {"TERM", SIGTERM, kEnds},
    {"CONT", SIGCONT, kJobControl},
    {"TSTP", SIGTSTP, kJobControl},
    {"TTIN", SIGTTIN, kJobControl},
    {"TTOU", SIGTTOU, kJobControl},
    {"CHLD", SIGCHLD, kNotice},
    {"PIPE", SIGPIPE, kNotice},
    {"XCPU", SIGXCPU, kNotice},
    {"XFSZ", SIGXFSZ, kNotice},
    {"USR2", SIGUSR2, kJvm},
};

// `name` is in upper case, without SIG.
std::optional<int> SignalNumber(absl::string_view name) {
  if (const Signal* signal = FindRow(kSignals, name)) return signal->number;
  if (name == "RTMIN") return SIGRTMIN;
  if (name == "RTMAX") return SIGRTMAX;
  const int sign = absl::StartsWith(name, "RTMAX-") ? -1 : 1;
  const bool is_real_time =
      absl::ConsumePrefix(&name, "RTMIN+") || absl::ConsumePrefix(&name, "RTMAX-");
  const StatusOr<uint32_t> count =
      ParseCount(name, 0, is_real_time ? SIGRTMAX - SIGRTMIN : SIGRTMAX);
  if (!count.ok()) return std::nullopt;
  const int origin = !is_real_time ? 0 : sign > 0 ? SIGRTMIN : SIGRTMAX;
  return origin + sign * static_cast<int>(*count);
}

absl::string_view ObjectionTo(int number) {
  for (const Signal& signal : kSignals) {
    if (signal.number == number) return signal.objection;
  }
  if (number == SIGRTMAX - 2) return kJvm;  // To wake threads that are blocked in I/O.
  return number != 0 && number < SIGRTMIN ? "the C library uses it" : "";
}

}  // namespace

std::vector<std::string> SplitList(absl::string_view list) {
  std::vector<std::string> words;
  for (const absl::string_view word : absl::StrSplit(list, absl::ByAnyChar("+,"))) {
    words.push_back(absl::AsciiStrToLower(absl::StripAsciiWhitespace(word)));
  }
  return words;
}

StatusOr<int64_t> ParseInterval(absl::string_view text, int64_t shortest_ns) {
  StatusOr<int64_t> nanos = ParseBoundedDuration(text, 1, shortest_ns);
  // Nobody samples once in minutes, and the profile would be silently empty.
  if (nanos.ok() && absl::EndsWithIgnoreCase(text, "m")) {
    return Failure(absl::StrCat("m would mean minutes; did you mean ", Excerpt(text), "s?"));
  }
  return nanos;
}

StatusOr<Deadline> ParseDeadline(absl::string_view text, int64_t shortest_ns) {
  if (absl::StrContains(text, ':')) return ParseTimeOfDay(text);
  const StatusOr<int64_t> nanos = ParseBoundedDuration(text, kSecond, shortest_ns);
  if (!nanos.ok()) return nanos.status();
  return Deadline{*nanos};
}

std::string FormatDeadline(const Deadline& deadline) {
  if (!deadline.is_time_of_day) return FormatDuration(deadline.nanos);
  return absl::StrCat(absl::Dec(deadline.nanos / kHour, absl::kZeroPad2), ":",
                      absl::Dec(deadline.nanos % kHour / kMinute, absl::kZeroPad2), ":",
                      absl::Dec(deadline.nanos % kMinute / kSecond, absl::kZeroPad2));
}

StatusOr<uint32_t> ParseCount(absl::string_view text, uint32_t least, uint32_t most) {
  uint32_t count = 0;
  if (absl::SimpleAtoi(text, &count) && count >= least && count <= most) return count;
  return Failure(absl::StrCat("must be a whole number from ", least, " to ", most));
}

StatusOr<bool> ParseSwitch(absl::string_view text) {
  bool on = true;
  if (text.empty() || absl::EqualsIgnoreCase(text, "on")) return true;
  if (absl::EqualsIgnoreCase(text, "off")) return false;
  if (absl::SimpleAtob(text, &on)) return on;
  return Failure("is a switch; write its name alone, or with =true or =false");
}

StatusOr<int> ParseSignal(absl::string_view text) {
  const std::string upper = absl::AsciiStrToUpper(absl::StripAsciiWhitespace(text));
  const std::optional<int> number = SignalNumber(absl::StripPrefix(upper, "SIG"));
  if (!number) {
    return Failure(absl::StrCat("no such signal; write a number up to ", SIGRTMAX,
                                ", or a name like SIGPROF or SIGRTMIN+3"));
  }
  const absl::string_view objection = ObjectionTo(*number);
  if (objection.empty()) return *number;
  return Failure(absl::StrCat("cannot sample with signal ", *number, ", since ", objection,
                              "; use SIGPROF or SIGRTMIN+3"));
}

std::string SuggestWord(absl::string_view text, std::span<const absl::string_view> words) {
  const absl::string_view nearest = NearestWord(text, words);
  if (!nearest.empty()) return absl::StrCat("did you mean ", nearest, "?");
  return absl::StrCat("use ", absl::StrJoin(words.begin(), words.end() - 1, ", "),
                      words.size() > 1 ? " or " : "", words.back());
}

}  // namespace prof
