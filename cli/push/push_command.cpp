#include "cli/push/push_command.h"

#include <absl/strings/str_cat.h>
#include <dlfcn.h>
#include <sys/utsname.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <random>
#include <utility>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "base/wakeup.h"
#include "cli/push/watcher.h"
#include "cli/report/add_up.h"
#include "control/option_syntax.h"
#include "control/parse_options.h"
#include "output/push/curl_client.h"
#include "output/push/uploader.h"

namespace prof {
namespace {

constexpr int64_t kDefaultPatience = 60 * kSecond;
constexpr int64_t kLookPeriod = kSecond;
// However many files there are, looking takes a hundredth of the time.
constexpr int64_t kRestPerLook = 100;
constexpr int64_t kLongestSpread = 60 * kSecond;
constexpr int64_t kWaitAfterSignal = 5 * kSecond;

// Not 0 from the first SIGINT or SIGTERM on. A second one ends the process.
constinit std::atomic<int64_t> stop_signal_ns{0};
constinit Wakeup stop_signal;

void CatchStopSignals() {
  struct sigaction action{};
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  action.sa_handler = [](int /*signo*/) {
    stop_signal_ns.store(MonotonicNanos());
    stop_signal.Signal();
  };
  for (const int signo : {SIGINT, SIGTERM}) sigaction(signo, &action, nullptr);
  signal(SIGPIPE, SIG_IGN);
}

bool IsPastStop() {
  const int64_t signal_ns = stop_signal_ns.load();
  return signal_ns != 0 && MonotonicNanos() - signal_ns > kWaitAfterSignal;
}

StatusOr<std::unique_ptr<CurlClient>> LoadCurl() {
  for (const char* file : kCurlFiles) {
    if (void* const library = dlopen(file, RTLD_NOW)) {
      return CurlClient::Create({[library](const char* name) { return dlsym(library, name); }},
                                IsPastStop);
    }
  }
  return Failure("cannot load libcurl; install it (on Debian: libcurl4)");
}

struct PushJob {
  std::vector<std::string> inputs;
  Uploader::Plan plan;
  size_t backlog = SIZE_MAX;
  int64_t patience_ns = kDefaultPatience;
  bool follows = false;
};

StatusOr<PushJob> JobFrom(const Arguments& arguments, Terminal& terminal) {
  if (arguments.operands.size() < 2) {
    return Failure(
        "name the profiles and then the backend, as in: prof push profiles/ "
        "pyroscope+https://HOST");
  }
  const ParsedOptions parsed = ParseOptions(absl::StrCat(
      "start,", JoinOption("push", arguments.operands.back()), ",", arguments.Options()));
  if (!parsed.status.ok()) return parsed.status;
  for (const std::string& warning : parsed.warnings) terminal.Warn(warning);

  utsname system{};
  uname(&system);
  std::error_code ignored;
  const Surroundings surroundings{.host = system.nodename,
                                  .start_folder = std::filesystem::current_path(ignored),
                                  .environment = CopyEnvironment()};
  StatusOr<Endpoint> endpoint = ResolveEndpoint(parsed.config.push, surroundings);
  if (!endpoint.ok()) return endpoint.status();
  PushJob job{.inputs = {arguments.operands.begin(), arguments.operands.end() - 1},
              .plan = {.endpoint = *std::move(endpoint),
                       .packing = {.style = OutputSettingsFor(parsed.config).style,
                                   .memory_limit = kMostProfileBytes},
                       .retries_refused = arguments.Has("retry-refused"),
                       .warns_of_each = true,
                       .seed = std::random_device()(),
                       .clock = MonotonicNanos},
              .follows = arguments.Has("follow")};
  job.plan.packing.backend = job.plan.endpoint.backend;
  TakeLabelsFrom(surroundings, job.plan.packing);
  if (job.follows || arguments.Has("backlog")) job.backlog = parsed.config.push.backlog;
  if (const std::optional<std::string> folder = arguments.Last("state")) {
    job.plan.receipts_root = std::filesystem::absolute(*folder, ignored);
    if (Status status = CheckWritableFolder(job.plan.receipts_root); !status.ok()) return status;
  }
  if (const std::optional<std::string> text = arguments.Last("retry-for")) {
    const StatusOr<int64_t> nanos = ParseDuration(*text, kSecond);
    if (!nanos.ok())
      return Failure(absl::StrCat("--retry-for ", Excerpt(*text), ": ", nanos.status().message()));
    job.patience_ns = std::min(*nanos, kLatestTime);
  }
  return job;
}

class PushRun {
 public:
  PushRun(const PushJob& job, HttpClient& client, Terminal& terminal)
      : job_(job),
        terminal_(terminal),
        phase_(job.follows ? Random(~job.plan.seed).Fraction() : 0),
        watcher_(job.inputs, Receipts(job.plan.endpoint.id, job.plan.receipts_root),
                 job.plan.retries_refused, terminal),
        queue_(job.backlog, SIZE_MAX),
        uploader_(job.plan, queue_, client, terminal) {}

  ExitCode Once() {
    if (Look() + watcher_.sent_before() + watcher_.refused_before() == 0) {
      return Fail(terminal_, ExitCode::kNoInput,
                  "there are no finished JFR or pprof files to push");
    }
    uint64_t progress = 0;
    int64_t progress_ns = MonotonicNanos();
    while (stop_signal_ns.load() == 0) {
      const int64_t next_ns = uploader_.Step();
      const PushCounts counts = queue_.counts();
      terminal_.Progress(absl::StrCat(counts.sent, " sent, ", counts.queued, " to go"));
      const uint64_t steps = counts.requests + counts.sent + counts.refused;
      if (std::exchange(progress, steps) != steps) progress_ns = MonotonicNanos();
      const bool is_stuck = next_ns > MonotonicNanos() && next_ns > progress_ns + job_.patience_ns;
      if (counts.queued == 0 || is_stuck) break;
      stop_signal.WaitUntil(next_ns);
    }
    const PushCounts counts = Summarize();
    if (counts.queued + counts.refused + counts.dropped > 0) return ExitCode::kFailure;
    return watcher_.has_unreadable_input() ? ExitCode::kNoInput : ExitCode::kOk;
  }

  ExitCode Follow() {
    terminal_.Info(absl::StrCat("Pushing each new window to ", job_.plan.endpoint.Name(),
                                ". Ctrl+C stops it"));
    for (int64_t look_ns = 0; stop_signal_ns.load() == 0;) {
      if (const int64_t now_ns = MonotonicNanos(); now_ns >= look_ns) {
        Look();
        look_ns =
            now_ns + std::max(kLookPeriod,
                              std::min((MonotonicNanos() - now_ns) * kRestPerLook, kLongestSpread));
      }
      stop_signal.WaitUntil(std::min(look_ns, uploader_.Step()));
    }
    // In a pod, the service has had the same signal, and is writing its last window.
    stop_signal.WaitUntil(0);
    stop_signal.WaitUntil(MonotonicNanos() + kLookPeriod);
    Look();
    queue_.Hurry();
    uploader_.SkipBackoff();
    while (!IsPastStop() && uploader_.Step() <= MonotonicNanos()) {
    }
    Summarize();
    return ExitCode::kOk;
  }

 private:
  size_t Look() {
    const std::vector<Watcher::Found> files = watcher_.Look();
    for (const Watcher::Found& file : files) {
      const auto spread_ns = static_cast<double>(std::min(file.length_ns, kLongestSpread));
      const bool fits =
          queue_.Add({.path = file.path,
                      .due_ns = MonotonicNanos() + static_cast<int64_t>(spread_ns * phase_),
                      .is_found = true});
      if (!fits && !std::exchange(has_warned_of_dropping_, true)) {
        terminal_.Warn(absl::StrCat("over ", job_.backlog,
                                    " windows wait, so the oldest are left out; raise --backlog"));
      }
    }
    return files.size();
  }

  PushCounts Summarize() {
    PushCounts counts = queue_.counts();
    std::string line = absl::StrCat("windows: ", counts.sent, " sent, ", counts.queued, " queued, ",
                                    counts.refused, " refused, ", counts.dropped, " dropped; ",
                                    counts.requests, " requests, ", counts.bytes, " bytes");
    if (watcher_.sent_before() + watcher_.refused_before() > 0) {
      absl::StrAppend(&line, "; earlier: ", watcher_.sent_before(), " sent, ",
                      watcher_.refused_before(), " refused");
    }
    terminal_.Out(line + "\n");
    return counts;
  }

  const PushJob& job_;
  Terminal& terminal_;
  const double phase_;  // So that a fleet's sidecars do not upload in step.
  Watcher watcher_;
  PushQueue queue_;
  Uploader uploader_;
  bool has_warned_of_dropping_ = false;
};

ExitCode Push(const Arguments& arguments, Terminal& terminal) {
  const StatusOr<PushJob> job = JobFrom(arguments, terminal);
  if (!job.ok()) return Fail(terminal, ExitCode::kUsage, job.status().message());
  const auto client = LoadCurl();
  if (!client.ok()) return Fail(terminal, ExitCode::kFailure, client.status().message());
  CatchStopSignals();
  PushRun run(*job, **client, terminal);
  return job->follows ? run.Follow() : run.Once();
}

constexpr Flag kQueueFlags[] = {
    {"follow", 0, "", "Keep running, and send each new window"},
    {"state", 0, "DIR", "Keep the receipts here, not beside the windows"},
    {"retry-for", 0, "TIME",
     "Without --follow, give up after this long with no progress; 1m by default"},
    {"retry-refused", 0, "", "Send again what the backend has refused before"},
    {"backlog", 0, "N", "The most windows that wait; 1000 with --follow", "pushbacklog"},
};

constexpr Flag kConnectionFlags[] = {
    {"token", 0, "SECRET", "A bearer token, as file:PATH or env:NAME", "pushtoken"},
    {"user", 0, "NAME", "The user for basic authentication", "pushuser"},
    {"password", 0, "SECRET", "That user's password, as file:PATH or env:NAME", "pushpassword"},
    {"tenant", 0, "ID", "The tenant, for the header X-Scope-OrgID", "pushtenant"},
    {"header", 0, "NAME:VALUE", "A further header; the value may be file:PATH or env:NAME",
     "pushheader"},
    {"ca", 0, "FILE", "Trust these certificates, not the system's", "pushca"},
    {"proxy", 0, "URL", "A proxy, or none; by default as HTTPS_PROXY and its kin say", "pushproxy"},
    {"timeout", 0, "TIME", "How long one request may take; 10s by default", "pushtimeout"},
};

constexpr Flag kContentFlags[] = {
    {"service", 0, "NAME", "The name of the service, in place of the recorded one", "service"},
    {"service-version", 0, "TEXT", "The version of the service", "version"},
    {"commit", 0, "ID", "The commit that the service was built from", "commit"},
    {"tag", 0, "KEY:VALUE", "A label for every process", "label"},
    {"threads", 't', "", "Label each sample with its thread's name", "threads"},
    {"options", 'O', "OPTIONS", "Options that spell or filter frames, such as dot,foldidle",
     kBareOption},
};

constexpr FlagGroup kPushGroups[] = {{"The queue", kQueueFlags},
                                     {"The connection", kConnectionFlags},
                                     {"What is sent", kContentFlags}};

constexpr Example kPushExamples[] = {
    {"prof push profiles/ --follow parca+http://parca:7070", "As a sidecar, over a shared volume"},
    {"prof push app.jfr --token env:TOKEN pyroscope+https://example.com", "One recording"},
};

}  // namespace

constexpr Command kPushCommand{
    .name = "push",
    .operands = "INPUT... BACKEND+URL",
    .summary = "Send profiles to Pyroscope, Parca, Datadog or an OTLP collector",
    .description =
        "BACKEND is pyroscope, parca, datadog or otlp. Without an address, the last two go by "
        "their usual variables. An INPUT is a JFR or pprof file, or a folder of them.\n\n"
        "A hidden receipt beside each file says what has been sent, so a second run sends only the "
        "rest. Without --follow, the exit status is 0 only if nothing is left queued or is "
        "refused.",
    .groups = kPushGroups,
    .examples = kPushExamples,
    .run = Push};

}  // namespace prof
