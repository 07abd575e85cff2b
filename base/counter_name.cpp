#include "base/counter_name.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>

#include <algorithm>
#include <utility>

#include "base/method_pattern.h"

namespace prof {
namespace {

constexpr uint64_t kOften = 1'000'000;
constexpr uint64_t kSeldom = 1000;

constexpr uint64_t LoadMisses(uint64_t cache) {
  return cache | PERF_COUNT_HW_CACHE_OP_READ << 8 | PERF_COUNT_HW_CACHE_RESULT_MISS << 16;
}

constexpr NamedCounter kNamedCounters[] = {
    {"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 1},
    {"minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN, 1},
    {"major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1},
    {"context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, 1},
    {"cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS, 1},
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, kOften},
    {"ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES, kOften},
    {"bus-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES, kOften},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, kOften},
    {"cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, kOften},
    {"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, kSeldom},
    {"branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, kOften},
    {"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, kSeldom},
    {"l1-dcache-load-misses", PERF_TYPE_HW_CACHE, LoadMisses(PERF_COUNT_HW_CACHE_L1D), kOften},
    {"llc-load-misses", PERF_TYPE_HW_CACHE, LoadMisses(PERF_COUNT_HW_CACHE_LL), kSeldom},
    {"dtlb-load-misses", PERF_TYPE_HW_CACHE, LoadMisses(PERF_COUNT_HW_CACHE_DTLB), kSeldom},
};

using Halves = std::pair<absl::string_view, absl::string_view>;

Status Write(absl::string_view form) { return Failure(absl::StrCat("write it as ", form)); }

// Letters, digits, and any of `others`.
bool IsWord(absl::string_view text, absl::string_view others) {
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains(others, c);
  });
}

// Takes the text after the last `mark` off the end, if `fits` accepts it.
template <typename Fits>
void TakeSuffix(absl::string_view& text, char mark, Fits fits) {
  const size_t at = text.rfind(mark);
  if (at != text.npos && fits(text.substr(at + 1))) text = text.substr(0, at);
}

// "SYMBOL", "SYMBOL+OFFSET" or "ADDRESS".
void ReadPlace(absl::string_view text, CounterName& name) {
  TakeSuffix(text, '+', [&](absl::string_view rest) { return ParseInteger(rest, name.offset); });
  if (uint64_t address = 0; ParseInteger(text, address)) {
    name.offset += address;
  } else {
    name.target = std::string(text);
  }
}

Status ReadBreakpoint(absl::string_view text, CounterName& name) {
  TakeSuffix(text, ':', [&](absl::string_view access) {
    if (access == "x") name.access = HW_BREAKPOINT_X;
    if (access == "w") name.access = HW_BREAKPOINT_W;
    if (access == "r") name.access = HW_BREAKPOINT_R;
    if (access == "rw" || access == "wr") name.access = HW_BREAKPOINT_RW;
    return name.access != 0;
  });
  uint64_t length = 0;
  TakeSuffix(text, '/', [&](absl::string_view rest) { return ParseInteger(rest, length); });
  name.form = CounterName::kBreakpoint;
  name.length = static_cast<uint32_t>(length);
  ReadPlace(text, name);
  if (text.empty() || length > 8 || (length & (length - 1)) != 0) {
    return Write("mem:ADDRESS_OR_SYMBOL[+OFFSET][/1, 2, 4 or 8][:rw, w or x]");
  }
  return OkStatus();
}

Status ReadUprobe(absl::string_view text, CounterName& name) {
  name.form = CounterName::kUprobe;
  if (absl::StartsWith(text, "/")) {
    const size_t end = absl::StrContains(text, ':') ? text.find(':') : text.rfind('+');
    name.detail = std::string(text.substr(0, end));
    text = end == text.npos ? "" : text.substr(end + 1);
  }
  ReadPlace(text, name);
  if (!name.target.empty() || (!name.detail.empty() && !text.empty())) return OkStatus();
  return Write("uprobe:FUNCTION, uprobe:/PATH:FUNCTION or uprobe:/PATH+OFFSET");
}

Status ReadPmu(absl::string_view text, CounterName& name) {
  const Halves halves = absl::StrSplit(text, absl::MaxSplits('/', 1));
  name.form = CounterName::kPmu;
  name.target = std::string(halves.first);
  name.detail = absl::StrReplaceAll(absl::StripSuffix(halves.second, "/"), {{",", ":"}, {" ", ""}});
  name.text = absl::StrCat(name.target, "/", name.detail, "/");
  name.usual_interval = kSeldom;
  if (IsWord(name.target, "_-") && IsWord(name.detail, "_-.=:")) return OkStatus();
  return Write("UNIT/NAME/ or UNIT/event=0x3c:umask=0x1/");
}

Status ReadPrefixed(absl::string_view prefix, absl::string_view rest, CounterName& name) {
  const std::string kind = absl::AsciiStrToLower(prefix);
  name.on_return = kind == "kretprobe" || kind == "uretprobe";
  if (kind == "mem") return ReadBreakpoint(rest, name);
  if (kind == "uprobe" || kind == "uretprobe") return ReadUprobe(rest, name);
  if (kind == "kprobe" || kind == "kretprobe") {
    name.form = CounterName::kKprobe;
    ReadPlace(rest, name);
    return IsWord(name.target, "_.:") ? OkStatus() : Write("kprobe:FUNCTION[+OFFSET]");
  }
  if (kind == "function") {
    name.form = CounterName::kBreakpoint;
    name.access = HW_BREAKPOINT_X;
    ReadPlace(rest, name);
    return name.target.empty() ? Write("function:NAME") : OkStatus();
  }
  if (kind == "trace") {
    name.type = PERF_TYPE_TRACEPOINT;
    return ParseInteger(rest, name.config) ? OkStatus() : Write("trace:NUMBER");
  }
  if (LooksLikeJavaMethod(prefix)) return Write("pkg.Class.method; only trace= takes a threshold");
  name.form = CounterName::kTracepoint;
  name.target = absl::StrCat(prefix, "/", rest);
  return IsWord(prefix, "_-") && IsWord(rest, "_-") ? OkStatus() : Write("GROUP:TRACEPOINT");
}

Status ReadJavaMethod(absl::string_view text, CounterName& name) {
  const StatusOr<MethodPattern> pattern = MethodPattern::Parse(text);
  if (!pattern.ok()) return pattern.status();
  name.form = CounterName::kJavaMethod;
  name.text = name.target = pattern->text();
  return OkStatus();
}

Status Read(absl::string_view text, CounterName& name) {
  if (LooksLikeJavaMethod(text)) return ReadJavaMethod(text, name);
  const size_t mark = text.find_first_of(":/");
  const bool is_cpp = absl::StartsWith(absl::ClippedSubstr(text, mark), "::");
  if (mark != text.npos && text[mark] == '/') return ReadPmu(text, name);
  if (mark != text.npos && !is_cpp)
    return ReadPrefixed(text.substr(0, mark), text.substr(mark + 1), name);
  // It needs a decimal digit, or "read" would be one.
  if (absl::string_view digits = text; absl::ConsumePrefix(&digits, "r") &&
                                       std::ranges::any_of(digits, absl::ascii_isdigit) &&
                                       absl::SimpleHexAtoi(digits, &name.config)) {
    name.type = PERF_TYPE_RAW;
    name.usual_interval = kSeldom;
    return OkStatus();
  }
  if (Status status = ReadPrefixed("function", text, name); !status.ok()) return status;
  return is_cpp || IsWord(name.target, "_") ? OkStatus() : Failure("it is no function's name");
}

}  // namespace

std::span<const NamedCounter> NamedCounters() { return kNamedCounters; }

bool ParseInteger(absl::string_view text, uint64_t& value) {
  uint64_t number = 0;
  const bool is_number = IsWord(text, "") && (absl::StartsWithIgnoreCase(text, "0x")
                                                  ? absl::SimpleHexAtoi(text, &number)
                                                  : absl::SimpleAtoi(text, &number));
  if (is_number) value = number;
  return is_number;
}

StatusOr<CounterName> ParseCounterName(absl::string_view text) {
  for (const NamedCounter& named : kNamedCounters) {
    if (!absl::EqualsIgnoreCase(text, named.name)) continue;
    return CounterName{.text = std::string(named.name),
                       .type = named.type,
                       .config = named.config,
                       .usual_interval = named.usual_interval};
  }
  CounterName name{.text = std::string(text)};
  if (Status status = Read(text, name); !status.ok()) return status;
  return name;
}

}  // namespace prof
