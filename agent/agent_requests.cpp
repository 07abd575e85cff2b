// The part of Agent that answers the control socket.

#include <absl/strings/str_cat.h>

#include <utility>

#include "agent/agent.h"
#include "agent/settings.h"
#include "control/parse_options.h"

namespace prof {
namespace {

bool Starts(const Config& config) {
  return config.action == Action::kStart || config.action == Action::kResume;
}

}  // namespace

StatusOr<Sequel> Agent::Serve(const ClientRequest& request, const std::shared_ptr<Outbox>& outbox) {
  const ParsedOptions parsed = ParseOptions(request.body);
  const Config& config = parsed.config;
  for (const std::string& warning : parsed.warnings) outbox->Warn(warning);
  if (!parsed.status.ok()) return parsed.status;
  if (NeedsKey(config) && !request.has_key) {
    return Failure(
        "the process writes files only for those who may inspect it, which here takes "
        "CAP_SYS_PTRACE; start without -f, --loop, --push, --jfrsync and --log, and give -f to "
        "dump or stop");
  }

  const std::lock_guard lock(mutex_);
  // The messages of a recording that goes on belong to whoever started it.
  if (running() ? config.action == Action::kStop : Starts(config)) log_.DivertTo(outbox);
  switch (request.type) {
    case MessageType::kCommand:
      return ServeCommand(config, *outbox);
    case MessageType::kCollect:
      return Collect(config, outbox);
    case MessageType::kFetch:
      return Fetch(config, *outbox);
    default:
      return Failure("libprof " PROF_VERSION " does not know that request");
  }
}

StatusOr<Sequel> Agent::ServeCommand(const Config& config, Outbox& outbox) {
  const StatusOr<std::string> text = Execute(config, std::nullopt);
  if (!text.ok()) return text.status();
  if (Starts(config)) ConfigureLog(config);
  outbox.Add(EncodeMessage(MessageType::kText, *text));
  return Sequel{};
}

StatusOr<Sequel> Agent::Collect(Config config, const std::shared_ptr<Outbox>& outbox) {
  if (config.action != Action::kStart || !config.timeout) {
    return Failure("collecting takes start and a timeout");
  }
  absl::TimeZone zone;
  if (config.timeout->is_time_of_day) WithPrivateDescriptors([&] { zone = absl::LocalTimeZone(); });
  if (config.lookback_ns) return Failure("trigger and lookback are for: prof start");
  const bool is_tapping = running();
  const Tap::Plan plan{
      .engines = EnginesFor(config, in_jvm()),
      .live = config.live,
      .end_ns =
          Schedule(std::exchange(config.timeout, std::nullopt), zone, Moment::Now()).next_ns(),
      .memory_limit = MemoryShares(is_tapping ? recording_->config() : config).taps / Taps::kMost,
      .owns_recording = !is_tapping,
      .jfr = config.jfr};
  const auto tap = std::make_shared<Tap>(plan, outbox);
  config.quiet = true;
  const Status status = is_tapping ? TapRecording(config, tap)
                                   : StartRecording(config, std::nullopt, /*keep_data=*/false, tap);
  if (!status.ok()) return status;
  if (!is_tapping) outbox->Info(absl::StrCat("recording ", DescribeEngines(recording_->engines())));
  return Sequel{.tap = tap};
}

Status Agent::TapRecording(const Config& wanted, const std::shared_ptr<Tap>& tap) {
  const Config& running = recording_->config();
  const std::vector<EngineInfo> engines = recording_->engines();
  const std::string missing = WhatIsMissing(wanted, running, engines, in_jvm());
  if (!missing.empty()) {
    return Failure(absl::StrCat(kAlreadyStarted, ", without ", missing, ": it records ",
                                DescribeEngines(engines),
                                "; name one of those with -e, or end it first with prof stop"));
  }
  if (Status status = recording_->AddTap(tap); !status.ok()) return status;
  const bool is_alike = IsTakenAlike(wanted, running, in_jvm());
  tap->outbox().Write(is_alike ? LogLevel::kInfo : LogLevel::kWarn,
                      absl::StrCat("sharing the recording that is running",
                                   is_alike ? ": " : ", with its own rates and settings: ",
                                   DescribeEngines(engines)));
  return OkStatus();
}

StatusOr<Sequel> Agent::Fetch(const Config& config, Outbox& outbox) {
  if (recording_ == nullptr) return Failure(kNotActive);
  const bool stops = config.action == Action::kStop;
  if (stops && !running()) {
    return Failure(absl::StrCat(kNotActive, "; prof dump gives what the last recording took"));
  }
  if (const Status status = stops ? Stop() : Flush(); !status.ok()) return status;
  StatusOr<WindowCopy> window =
      writer_->Copy(MonotonicNanos() + kCommandWait, recording_->HeldBack());
  if (!window.ok()) return window.status();
  if (stops) outbox.Add(EncodeMessage(MessageType::kText, writer_->counts().last_file));
  if (window->totals != nullptr) {
    outbox.Write(output_.file.empty() ? LogLevel::kWarn : LogLevel::kInfo,
                 absl::StrCat("the totals are whole, but samples have lost their times; ",
                              output_.file.empty() ? "a larger memlimit or " : "",
                              "a JFR file at the start keeps them"));
  }
  return Sequel{.window = std::make_shared<WindowCopy>(*std::move(window)), .writer = writer_};
}

}  // namespace prof
