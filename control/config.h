// What an option string asks for. Context: allocates; never in a signal handler.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/counter_name.h"
#include "base/log.h"
#include "base/url.h"

namespace prof {

enum class Action : uint8_t {
  kNone,
  kStart,
  kResume,
  kStop,
  kDump,
  kStatus,
  kMetrics,
  kList,
  kListen,
  kThreadDump,
  kAddThread,
  kRemoveThread,
  kVersion,
  kHelp,
};

enum class CpuEngineChoice : uint8_t {
  kBest,          // event=cpu
  kPerf,          // event=cpu-clock
  kThreadTimers,  // event=ctimer
  kProcessTimer,  // event=itimer
};

struct CpuConfig {
  CpuEngineChoice engine = CpuEngineChoice::kBest;
  int64_t interval_ns = 10 * kMillisecond;

  bool operator==(const CpuConfig&) const = default;
};

struct CounterConfig {
  CounterName name;
  uint64_t interval = 1;

  bool operator==(const CounterConfig&) const = default;
};

struct WallConfig {
  int64_t interval_ns = 50 * kMillisecond;
  bool blocked_only = false;  // event=offcpu

  friend bool operator==(const WallConfig&, const WallConfig&) = default;
};

struct TracedMethod {
  std::string pattern;       // As "pkg.Class.method", perhaps with stars and a descriptor.
  int64_t threshold_ns = 0;  // A shorter call is not recorded.

  bool operator==(const TracedMethod&) const = default;
};

// Native functions between whose calls samples are taken.
struct WindowConfig {
  std::string begin;
  std::string end;
  bool only_marks = false;  // nostop

  bool operator==(const WindowConfig&) const = default;
};

struct Trigger {
  enum Measure : uint8_t {
    kCpu,       // Thousandths of the CPU time that the process may use.
    kResident,  // Bytes.
    kHeap,      // Bytes.
    kGcPause,   // Nanoseconds.
  };

  Measure measure = kCpu;
  int64_t above = 0;
  std::string text;  // In normal form.

  bool operator==(const Trigger&) const = default;
};

enum class JfrClock : uint8_t { kOwn, kMonotonic };

struct JfrOptions {
  uint64_t chunk_bytes = uint64_t{100} << 20;
  int64_t chunk_ns = 3600 * kSecond;
  JfrClock clock = JfrClock::kOwn;
  bool no_batch = false;
  std::optional<std::string> sync;  // The settings for the JVM's own recorder.

  bool operator==(const JfrOptions&) const = default;
};

// A length of time, or the next time that the local clock shows hh:mm:ss.
struct Deadline {
  int64_t nanos = 0;  // The length, or the time since midnight.
  bool is_time_of_day = false;

  bool operator==(const Deadline&) const = default;
};

enum class NativeStacks : uint8_t {
  kUnwindTables,   // cstack=dwarf, vm
  kEverywhere,     // cstack=vmx: also between and below Java frames
  kFramePointers,  // cstack=fp
  kNone,           // cstack=no
};

// How the HTML report opens.
struct PageOptions {
  std::string title;
  double min_width_percent = 0;
  bool reverse = false;
  bool inverted = false;
  bool by_samples = false;  // `samples` was given.
  std::string source_url;   // A template.

  bool operator==(const PageOptions&) const = default;
};

// How much of a pattern's files stays on disk. Zero is no limit.
struct RetentionLimits {
  uint32_t windows = 0;  // keep
  uint64_t bytes = 0;    // maxsize
  int64_t age_ns = 0;    // maxage

  bool operator==(const RetentionLimits&) const = default;
};

enum class Backend : uint8_t { kPyroscope, kParca, kDatadog, kOtlp };

// Where a secret is.
struct Secret {
  bool is_in_file = false;
  std::string name;  // Of the file, or else of the variable.

  bool operator==(const Secret&) const = default;
};

struct PushConfig {
  std::optional<Backend> backend;  // Without one, nothing is sent.
  std::optional<Url> url;          // Without one, the backend's own variables say where.
  std::optional<Secret> token;
  std::string user;
  std::optional<Secret> password;
  std::string tenant;
  std::map<std::string, std::string> headers;  // A value may say where a secret is.
  std::string authority_file;
  std::string proxy;  // An address, or "none".
  std::optional<int64_t> timeout_ns;
  uint32_t backlog = 1000;  // Windows.

  bool operator==(const PushConfig&) const = default;
};

struct Config {
  Action action = Action::kNone;
  std::string text;  // The options in normal form, for profiles and status.

  // Engines. A start or resume that names none gets cpu.
  std::optional<CpuConfig> cpu;
  std::optional<CounterConfig> counter;  // Never with `cpu`.
  std::optional<WallConfig> wall;
  std::optional<uint64_t> alloc_bytes;  // The mean between samples.
  std::optional<uint64_t> native_alloc_bytes;
  std::optional<int64_t> lock_ns;  // The threshold.
  std::optional<int64_t> native_lock_ns;
  std::vector<TracedMethod> traced;
  bool live = false;
  bool force_tlab = false;
  bool no_free = false;
  std::vector<std::string> thread_filter;  // Ids, ranges of ids, and name patterns.
  int signal = 0;                          // For CPU timers; 0 picks a free one.

  int64_t span_ns = kMillisecond;  // The threshold.
  int64_t java_thread_id = 0;      // To add or remove; 0 is the caller.

  WindowConfig window;
  std::map<std::string, uint32_t> rate_limits;  // Samples a second, by event or "span".
  std::optional<int64_t> neighbours_ns;         // proc

  std::vector<Trigger> triggers;
  std::optional<int64_t> lookback_ns;

  // For `cpu` and `counter`.
  std::optional<std::string> perf_lender;  // fdtransfer
  bool user_only = false;                  // alluser
  std::optional<uint32_t> target_cpu;
  bool record_cpu = false;
  bool record_policy = false;  // sched

  std::optional<Deadline> loop;
  std::optional<Deadline> timeout;
  uint64_t memory_limit = uint64_t{64} << 20;
  double budget = 0;  // A share of the CPU time; 0 for none.

  // A stack deeper than max_depth keeps its top kept_depth frames.
  uint32_t max_depth = 2048;
  uint32_t kept_depth = 2048;
  NativeStacks native_stacks = NativeStacks::kUnwindTables;
  // Features.
  bool force_agct = false;
  bool cross_check = false;
  bool show_receivers = false;  // vtable
  bool show_compile_tasks = false;
  bool show_pc = false;

  std::string file;    // The pattern, unexpanded.
  std::string format;  // Such as "jfr"; empty follows the file's suffix.
  RetentionLimits retention;
  JfrOptions jfr;
  bool total = false;
  bool threads = false;
  bool simple = false;
  bool signatures = false;
  bool annotate = false;
  bool libraries = false;
  bool dotted = false;
  bool normalize = false;
  bool language_names = false;
  std::vector<std::string> include;
  std::vector<std::string> exclude;
  bool holders = false;
  bool fold_idle = false;
  std::optional<uint32_t> flat;  // The most rows of each, in the text format.
  std::optional<uint32_t> traces;
  bool record_command_line = false;           // cmdline
  std::map<std::string, std::string> labels;  // Of the process, such as service and version.
  PageOptions page;
  PushConfig push;

  bool no_fork = false;
  std::vector<std::string> only;  // Patterns for the program's name.

  bool listen = false;  // Even where that may not be safe.
  bool no_listen = false;
  bool json = false;

  std::string log_file;
  std::optional<LogLevel> log_level;
  bool quiet = false;
  bool strict = false;

  bool operator==(const Config&) const = default;
};

}  // namespace prof
