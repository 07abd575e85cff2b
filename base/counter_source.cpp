#include "base/counter_source.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <dirent.h>
#include <linux/hw_breakpoint.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "base/perf_event.h"
#include "base/perf_policy.h"
#include "base/proc_text.h"
#include "base/text.h"

namespace prof {
namespace {

using Halves = std::pair<absl::string_view, absl::string_view>;

std::optional<std::string> ReadLine(const std::string& path) {
  std::optional<std::string> text = ReadProcFile(path);
  if (text) absl::StripAsciiWhitespace(&*text);
  return text;
}

std::optional<uint64_t> ReadNumber(const std::string& path) {
  uint64_t number = 0;
  return ParseInteger(ReadLine(path).value_or(""), number) ? std::optional(number) : std::nullopt;
}

// Less those with a dot, which describe the others.
std::vector<std::string> NamesIn(const std::string& folder) {
  std::vector<std::string> names;
  if (DIR* const entries = opendir(folder.c_str())) {
    while (const dirent* entry = readdir(entries)) {
      if (!absl::StrContains(entry->d_name, '.')) names.emplace_back(entry->d_name);
    }
    closedir(entries);
  }
  std::ranges::sort(names);
  return names;
}

// Empty if it is not mounted, or is root's alone.
std::string TracepointFolder(const KernelFolders& folders) {
  for (const std::string& tracing : {folders.tracing, folders.older_tracing}) {
    if (std::string events = tracing + "/events"; access(events.c_str(), X_OK) == 0) return events;
  }
  return "";
}

// A format is as "config:0-7,32-35", and takes the value's bits from the lowest up.
Status SetTerm(const std::string& unit, absl::string_view term, uint64_t value,
               perf_event_attr& attributes) {
  const std::string format = absl::StartsWith(term, "config")
                                 ? absl::StrCat(term, ":0-63")
                                 : ReadLine(absl::StrCat(unit, "/format/", term)).value_or("");
  const auto [field_name, ranges] = Halves(absl::StrSplit(format, ':'));
  __u64* const field = field_name == "config"    ? &attributes.config
                       : field_name == "config1" ? &attributes.config1
                       : field_name == "config2" ? &attributes.config2
                                                 : nullptr;
  if (field == nullptr) {
    return Failure(
        absl::StrCat("there is no \"", Excerpt(term), "\" under ", unit, "/events or format"));
  }
  for (const absl::string_view range : absl::StrSplit(ranges, ',')) {
    const Halves ends = absl::StrSplit(range, '-');
    uint64_t first = 64;
    ParseInteger(ends.first, first);
    uint64_t last = first;
    ParseInteger(ends.second, last);
    for (uint64_t bit = first; bit <= last && bit < 64; ++bit, value >>= 1) {
      *field = (*field & ~(1ULL << bit)) | (value & 1) << bit;
    }
  }
  return value == 0 ? OkStatus() : Failure(absl::StrCat("the value of ", term, " is too large"));
}

Status SetTerms(const std::string& unit, absl::string_view terms, bool may_name_event,
                perf_event_attr& attributes) {
  for (const absl::string_view term : absl::StrSplit(terms, absl::ByAnyChar(":,"))) {
    const auto [key, text] = Halves(absl::StrSplit(term, '='));
    uint64_t value = 1;
    if (key != term && !ParseInteger(text, value)) {
      return Failure(absl::StrCat("the value of ", Excerpt(key), " is not a number"));
    }
    const std::optional<std::string> event = may_name_event && key == term
                                                 ? ReadLine(absl::StrCat(unit, "/events/", key))
                                                 : std::nullopt;
    Status status = event ? SetTerms(unit, *event, /*may_name_event=*/false, attributes)
                          : SetTerm(unit, key, value, attributes);
    if (!status.ok()) return status;
  }
  return OkStatus();
}

Status SetUnit(const CounterName& name, const KernelFolders& folders, perf_event_attr& attributes) {
  const bool is_probe = name.form != CounterName::kPmu;
  const bool is_kprobe = name.form == CounterName::kKprobe;
  const std::string unit_name = !is_probe ? name.target : is_kprobe ? "kprobe" : "uprobe";
  const std::string unit = absl::StrCat(folders.units, "/", unit_name);
  const std::optional<uint64_t> type = ReadNumber(unit + "/type");
  if (!type) {
    return Failure(absl::StrCat("this kernel has no ", unit_name, " events; it has ",
                                absl::StrJoin(NamesIn(folders.units), ", ")));
  }
  attributes.type = static_cast<uint32_t>(*type);
  if (!is_probe) return SetTerms(unit, name.detail, /*may_name_event=*/true, attributes);
  attributes.config1 = reinterpret_cast<uintptr_t>((is_kprobe ? name.target : name.detail).c_str());
  attributes.config2 = name.offset;
  return name.on_return ? SetTerm(unit, "retprobe", 1, attributes) : OkStatus();
}

Status SetTracepoint(const CounterName& name, const KernelFolders& folders,
                     perf_event_attr& attributes) {
  const std::string events = TracepointFolder(folders);
  if (events.empty()) {
    return Failure(
        absl::StrCat("cannot read ", folders.tracing,
                     "; mount tracefs there, or give the tracepoint's id as trace:NUMBER"));
  }
  const std::optional<uint64_t> id = ReadNumber(absl::StrCat(events, "/", name.target, "/id"));
  if (!id) return Failure(absl::StrCat("there is no such tracepoint under ", events));
  attributes.type = PERF_TYPE_TRACEPOINT;
  attributes.config = *id;
  return OkStatus();
}

// 0, or why it cannot be sampled.
int TryCounter(const NamedCounter& counter, bool user_only) {
  perf_event_attr event{.type = counter.type, .config = counter.config};
  event.disabled = 1;
  const int fd = OpenPerfEvent({event, counter.usual_interval, user_only}, /*tid=*/0, /*cookie=*/0);
  if (fd < 0) return errno;
  close(fd);
  return 0;
}

std::string DescribeNamedCounters() {
  const std::string status = ReadProcFile("/proc/thread-self/status").value_or("");
  std::string why = WhyKernelLacksPerfSignals(KernelRelease());
  if (StatusField(status, "Seccomp") != "0") why = "a seccomp filter may kill for trying them";
  if (!why.empty()) return absl::StrCat("  not known: ", why, "\n");

  std::map<absl::string_view, std::vector<absl::string_view>> by_verdict;
  for (const NamedCounter& counter : NamedCounters()) {
    const int error = TryCounter(counter, /*user_only=*/false);
    const bool is_forbidden = error == EACCES || error == EPERM;
    const int as_user = is_forbidden ? TryCounter(counter, /*user_only=*/true) : error;
    by_verdict[error == 0                              ? "available"
               : as_user == 0                          ? "available with alluser"
               : as_user == EACCES || as_user == EPERM ? "not permitted"
                                                       : "not on this machine"]
        .push_back(counter.name);
  }
  std::string text;
  for (const auto& [verdict, names] : by_verdict) {
    absl::StrAppend(&text, "  ", verdict, ": ", absl::StrJoin(names, " "), "\n");
  }
  return text;
}

}  // namespace

StatusOr<perf_event_attr> AttributesOf(const CounterName& name, const KernelFolders& folders) {
  perf_event_attr attributes{.type = name.type, .config = name.config};
  Status status;
  if (name.form == CounterName::kBreakpoint) {
#ifdef __aarch64__
    // They fire before the instruction, and again each time that our handler returns to it.
    status = Failure(
        "on aarch64 a breakpoint would hang the program; for a function, use uprobe:FILE:NAME");
#endif
    attributes.type = PERF_TYPE_BREAKPOINT;
    attributes.bp_addr = name.offset;
    attributes.bp_type = name.access != 0 ? name.access : uint32_t{HW_BREAKPOINT_RW};
    attributes.bp_len = name.access == HW_BREAKPOINT_X ? sizeof(long) : std::max(name.length, 1U);
  } else if (name.form == CounterName::kTracepoint) {
    status = SetTracepoint(name, folders, attributes);
  } else if (name.form != CounterName::kNumbered) {
    status = SetUnit(name, folders, attributes);
  }
  if (!status.ok()) return status;
  return attributes;
}

std::string ExplainRefusal(const CounterName& name, int error, bool user_only) {
  const bool is_probe = name.form == CounterName::kKprobe || name.form == CounterName::kUprobe;
  if (error == EACCES || error == EPERM) {
    if (is_probe) return "probes need CAP_SYS_ADMIN or CAP_PERFMON";
    return absl::StrCat("perf needs CAP_PERFMON, or kernel.perf_event_paranoid at most ",
                        user_only ? "2" : "1; alluser counts user mode alone, and makes do with 2");
  }
  std::string cause = ErrnoToStatus(error, "perf_event_open").message();
  if (is_probe) return absl::StrCat("the kernel cannot put a probe there (", cause, ")");
  if (name.form == CounterName::kBreakpoint) {
    return absl::StrCat("the processor cannot set that breakpoint (", cause,
                        "); it needs a free debug register, an address that is a multiple of the "
                        "length, and rw rather than r");
  }
  if (error != ENOENT && error != EOPNOTSUPP && error != ENODEV && error != EINVAL) return cause;
  return "this machine cannot sample that event, as is common in a VM; prof list shows what it has";
}

std::string DescribeCounters(const KernelFolders& folders) {
  std::string text = absl::StrCat("Perf events:\n", DescribeNamedCounters());
  for (const std::string& unit : NamesIn(folders.units)) {
    const std::vector<std::string> events =
        NamesIn(absl::StrCat(folders.units, "/", unit, "/events"));
    if (!events.empty()) {
      absl::StrAppend(&text, "  ", unit,
                      "/NAME/, if the unit can sample: ", absl::StrJoin(events, " "), "\n");
    } else if (unit == "breakpoint") {
      text += "  FUNCTION, mem:ADDRESS_OR_SYMBOL: breakpoints\n";
    } else if (unit == "kprobe" || unit == "uprobe") {
      absl::StrAppend(&text, "  ", unit, ":FUNCTION, ", unit.substr(0, 1), "retprobe:FUNCTION\n");
    } else if (unit == "tracepoint") {
      const std::string folder = TracepointFolder(folders);
      absl::StrAppend(&text,
                      folder.empty()
                          ? "  trace:NUMBER: tracepoints; their names need a readable tracefs"
                          : "  GROUP:NAME: the tracepoints under ",
                      folder, "\n");
    }
  }
  return text;
}

}  // namespace prof
