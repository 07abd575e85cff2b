#include "agent/push/pusher.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "agent/push/leftovers.h"
#include "agent/settings.h"
#include "host/isolated_library.h"
#include "output/checksum.h"
#include "output/push/curl_client.h"

namespace prof {
namespace {

constexpr int64_t kLongestDelay = 60 * kSecond;
// A backlog is worked off with at most a fifth of a core.
constexpr int64_t kRestPerWork = 4;
constexpr size_t kMostRemembered = 1024;
// A request notices its deadline this late.
constexpr int64_t kTimeToEnd = 100 * kMillisecond;

// What libcurl and its TLS library may see of the environment.
Environment EnvironmentForCurl(const Environment& environment) {
  // Without it, GnuTLS cleans up at exit, before our last window has gone.
  Environment kept = {{"GNUTLS_NO_IMPLICIT_INIT", "1"}};
  for (const auto& [name, value] : environment) {
    if (absl::StartsWith(name, "OPENSSL_") || name == "RES_OPTIONS" || name == "LOCALDOMAIN") {
      kept.emplace(name, value);
    }
  }
  return kept;
}

StatusOr<std::unique_ptr<CurlClient>> LoadCurl(const Environment& environment,
                                               std::function<bool()> should_stop) {
  constexpr const char* kRivals[] = {"SSL_new", "EVP_DigestInit", "gnutls_init", "curl_easy_init"};
  StatusOr<IsolatedLibrary> library =
      IsolatedLibrary::Open(kCurlFiles, EnvironmentForCurl(environment));
  if (library.status().error() == ENOTSUP) {
    const Status cause = library.status();
    library = IsolatedLibrary::OpenShared(kCurlFiles, kRivals);
    if (!library.ok())
      return Failure(absl::StrCat(library.status().message(), ", and ", cause.message()));
  }
  if (!library.ok()) return library.status();
  return CurlClient::Create({[found = *library](const char* name) { return found.Find(name); },
                             IsolatedLibrary::Run, IsolatedLibrary::RunSlow},
                            std::move(should_stop));
}

Uploader::Plan PlanFor(const Charter& charter, Endpoint endpoint) {
  const Surroundings& surroundings = charter.surroundings;
  Uploader::Plan plan{.endpoint = std::move(endpoint),
                      .packing = {.style = charter.output.style,
                                  .memory_limit = MemoryShares(charter.config).push_window},
                      // In containers every process may have the same pid.
                      .seed = static_cast<uint64_t>(EpochNanos()) ^ surroundings.pid ^
                              uint64_t{Checksum(surroundings.host)} << 32,
                      .clock = MonotonicNanos};
  plan.packing.backend = plan.endpoint.backend;
  plan.packing.style.labels.clear();  // The windows have them, and an earlier run's have their own.
  TakeLabelsFrom(surroundings, plan.packing);
  return plan;
}

int64_t DelayFor(const std::optional<Deadline>& loop, uint64_t seed) {
  const bool is_short = loop && !loop->is_time_of_day && loop->nanos < kLongestDelay;
  const auto longest_ns = static_cast<double>(is_short ? loop->nanos : kLongestDelay);
  return static_cast<int64_t>(longest_ns * Random(~seed).Fraction());
}

}  // namespace

Pusher::Pusher(const Charter& charter, Endpoint endpoint, OutputSettings output, bool adopts,
               Log& log)
    : config_(charter.config.push),
      surroundings_(charter.surroundings),
      output_(std::move(output)),
      destination_(endpoint.Name()),
      receipts_(endpoint.id),
      adopts_(adopts),
      log_(log),
      plan_(PlanFor(charter, std::move(endpoint))),
      delay_ns_(DelayFor(charter.config.loop, plan_.seed)),
      queue_(config_.backlog, MemoryShares(charter.config).push_queue) {}

Pusher::~Pusher() {
  deadline_ns_.store(0);
  wakeup_.Signal();
  thread_.Join();
}

void Pusher::Start() {
  const std::lock_guard lock(start_mutex_);
  if (thread_.running() || deadline_ns_.load() != INT64_MAX) return;
  is_running_.store(true);
  const Status status = thread_.Start("prof-push", Descriptors::kPrivate, [this] { Run(); });
  if (status.ok()) return;
  is_running_.store(false);
  if (!std::exchange(has_warned_of_thread_, true)) {
    log_.Warn(absl::StrCat("nothing can be pushed for now: ", status.message()));
  }
}

void Pusher::Add(FinishedWindow window) {
  if (window.is_copy) return NoteCopies(window.start_ns, window.path, /*is_sent=*/false);
  is_latest_in_memory_.store(window.path.empty());
  const bool fits = queue_.Add({.path = std::move(window.path),
                                .bytes = std::move(window.bytes),
                                .start_ns = window.start_ns,
                                .due_ns = MonotonicNanos() + delay_ns_});
  if (!fits && !has_warned_of_dropping_.exchange(true)) {
    log_.Warn(absl::StrCat("too many windows wait for ", destination_,
                           ", so the oldest are dropped; raise pushbacklog or memlimit"));
  }
  if (window.is_last) queue_.Hurry();
  Start();
  wakeup_.Signal();
}

void Pusher::NoteCopies(int64_t start_ns, const std::string& path, bool is_sent) {
  std::vector<std::string> paths;
  {
    const std::lock_guard lock(copies_mutex_);
    Copies& copies = copies_[start_ns];
    if (!path.empty()) copies.paths.push_back(path);
    copies.is_sent |= is_sent;
    if (copies.is_sent) paths.swap(copies.paths);
    if (copies_.size() > kMostRemembered) copies_.erase(copies_.begin());
  }
  for (const std::string& file : paths) receipts_.Settle(file);
}

void Pusher::Reopen() {
  const std::lock_guard lock(start_mutex_);
  if (deadline_ns_.load() == INT64_MAX || is_running_.load()) return;
  thread_.Join();
  has_warned_of_unsent_.store(false);
  deadline_ns_.store(INT64_MAX);
}

bool Pusher::Finish(int64_t deadline_ns) noexcept {
  int64_t unset = INT64_MAX;
  deadline_ns_.compare_exchange_strong(unset, deadline_ns - kTimeToEnd);
  wakeup_.Signal();
  while (is_running_.load() && ended_.WaitUntil(deadline_ns)) {
  }
  ended_.Signal();  // For any other who waits.
  return !is_running_.load();
}

void Pusher::WarnOfUnsent() {
  const uint64_t windows = counts().queued;
  if (windows == 0 || has_warned_of_unsent_.exchange(true)) return;
  log_.Warn(absl::StrCat(
      windows, windows == 1 ? " window was" : " windows were", " not pushed to ", destination_,
      is_latest_in_memory_.load() ? ", and no later run will find what waited in memory"
                                  : "; the next run, or prof push, will go on"));
}

void Pusher::Run() {
  const absl::Cleanup report_the_end = [this] {
    is_running_.store(false);
    ended_.Signal();
  };
  const auto client = LoadCurl(surroundings_.environment, [this] { return IsOutOfTime(); });
  if (!client.ok()) {
    const std::string cause = absl::StrCat("cannot load libcurl: ", client.status().message());
    log_.Error(absl::StrCat("nothing is pushed: ", cause,
                            "; install it, or run prof push FOLDER --follow beside this process"));
    has_warned_of_dropping_.store(true);
    queue_.CountFailure(cause);
    return queue_.Close();
  }
  if (std::exchange(adopts_, false)) {
    for (std::string& path : FindLeftovers(config_, output_, surroundings_, receipts_)) {
      queue_.Add(
          {.path = std::move(path), .due_ns = MonotonicNanos() + delay_ns_, .is_found = true});
    }
  }
  Uploader::Plan plan = plan_;
  plan.after_sending = [this](const QueuedWindow& window) {
    if (window.path.empty()) NoteCopies(window.start_ns, "", /*is_sent=*/true);
  };
  Uploader uploader(std::move(plan), queue_, **client, log_);
  Serve(uploader);
  SendLast(uploader);
}

void Pusher::Serve(Uploader& uploader) {
  int64_t rested_ns = 0;
  while (deadline_ns_.load() == INT64_MAX) {
    if (wakeup_.WaitUntil(rested_ns)) continue;
    const int64_t cpu_ns = ReadClock(CLOCK_THREAD_CPUTIME_ID);
    const int64_t next_ns = uploader.Step();
    rested_ns = MonotonicNanos() + (ReadClock(CLOCK_THREAD_CPUTIME_ID) - cpu_ns) * kRestPerWork;
    if (next_ns > rested_ns) wakeup_.WaitUntil(next_ns);
  }
}

void Pusher::SendLast(Uploader& uploader) {
  queue_.Hurry();
  if (!uploader.SkipBackoff()) return;
  while (!IsOutOfTime() && uploader.Step() <= MonotonicNanos()) {
  }
}

}  // namespace prof
