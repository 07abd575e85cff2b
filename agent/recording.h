// One run of the engines, from start to stop, and the collector thread that owns it: that thread
// drains the samples, keeps the loop and timeout clocks, and does all the work of stopping.
// Context: never in a signal handler. Threads: one caller at a time.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "agent/agent_log.h"
#include "agent/collector.h"
#include "agent/cost_keeper.h"
#include "agent/engine_set.h"
#include "agent/flight/flight_recorder.h"
#include "agent/host.h"
#include "agent/monitor.h"
#include "agent/push/pusher.h"
#include "agent/remote/tap.h"
#include "agent/report.h"
#include "agent/schedule.h"
#include "agent/trigger/incidents.h"
#include "agent/writer_thread.h"
#include "base/status.h"
#include "control/config.h"
#include "engines/span_sink.h"

namespace prof {

// A process that ends sooner may be a helper in a script.
inline constexpr int64_t kProbation = kSecond;

class Recording {
 public:
  struct Plan {
    Config config;
    Source source;
    OutputSettings output;  // Resolved.
    absl::TimeZone time_zone;
    // Keep quiet, and write nothing, until a second has passed.
    bool on_probation = false;
    bool is_forked = false;
    bool in_jvm = false;                    // Or in a launcher that is about to start one.
    std::function<void()> after_probation;  // Called on the collector thread.
    std::shared_ptr<Pusher> pusher;         // Null without push.
  };

  Recording(Plan plan, Host& host, AgentLog& log);
  // Only if it never started, or has finished and its engines have stopped.
  ~Recording() = default;

  // Needs private descriptors.
  Status MakeEngines() { return engines_.Make(config(), plan_.in_jvm); }
  // `writer` must outlive the recording.
  Status Start(WriterThread& writer);

  // Before Start() for a tap that owns the recording.
  Status AddTap(std::shared_ptr<Tap> tap);

  // These wait until a deadline on the monotonic clock, and return false if that passes. They take
  // no lock and allocate nothing, since the host may call exit() from anywhere.
  // Hands all samples so far, and a snapshot of the live ones, to the writer.
  // With `for_counts` the JVM's own events are left where they are, since fetching them is dear.
  bool Flush(int64_t deadline_ns, bool for_counts = false);
  // Also has the open window written as a finished file, unless the recording is on probation.
  bool Checkpoint(int64_t deadline_ns);
  // Stops the engines and writes the last window.
  bool Stop(int64_t deadline_ns, bool at_exit);

  // With `trigger` or `lookback`, what a dump gives in place of the open window. Otherwise empty.
  SharedBatches HeldBack() const { return incidents_ ? incidents_->Held() : SharedBatches{}; }
  // With one of those: has it written to the recording's own file by the next Flush().
  void WriteHeldBack() { incidents_->WriteOnce(); }

  // Whether a process that ended now would leave nothing, and so need not wait for a stop.
  bool IsHelper() const;
  bool running() const { return !finished_.load(); }
  bool ended_on_probation() const { return !running() && plan_.on_probation; }
  // May come long after the end. Until then no other recording can start.
  bool engines_stopped() const { return engines_stopped_.load(); }
  const Config& config() const { return plan_.config; }
  std::vector<EngineInfo> engines() const { return engines_.infos(); }
  int64_t elapsed_ns() const { return MonotonicNanos() - start_.monotonic_ns; }
  RecordingCounts counts() const;

 private:
  // Wakes the collector, and waits until it is done or has finished altogether.
  bool Await(absl::FunctionRef<bool()> is_done, int64_t deadline_ns);
  void Run();
  bool StartMonitorLate();
  void CloseBatch(Moment now, bool rotates, bool is_asked);
  void Finish();
  bool IsWantedThoughYoung() const;
  void StopEngines();
  void Collect();
  // False if the writer is so far behind that the samples had to be dropped.
  bool EmitBatch(Moment now, FlightRecorder::Cut cut);
  void EmitSnapshot();
  void HandOn(Batch batch);
  bool IsWriting() const { return incidents_ == nullptr || incidents_->is_writing(); }
  void UpdateCounts(const std::array<uint64_t, kEventKindCount>& dropped_for_disk = {});
  std::shared_ptr<const Source> CurrentSource();
  void EndProbation();
  void Announce();

  Plan plan_;
  Host& host_;
  AgentLog& log_;
  const Moment start_ = Moment::Now();
  WriterThread* writer_ = nullptr;
  const int64_t probation_end_ns_;

  Wakeup wakeup_;
  SampleBuffer buffer_;
  StackWalker walker_;
  SampleRecorder recorder_{
      buffer_, walker_, host_.threads, {config().record_cpu, config().record_policy}};
  SpanSink spans_{recorder_, config().span_ns};
  FrameNamer namer_;
  LiveTickets tickets_;
  LiveSet live_;
  Collector collector_;
  VitalsKeeper vitals_{config(), host_.jvm};
  Monitor monitor_;
  CostMeter meter_;
  EngineSet engines_;
  CostKeeper costs_{config().budget, meter_, engines_, log_};
  FlightRecorder flight_{config(), host_.jvm, log_};

  std::atomic<uint64_t> flushes_wanted_{0};
  std::atomic<uint64_t> flushes_done_{0};
  std::atomic<bool> jvm_events_wanted_{false};
  std::atomic<bool> checkpoint_wanted_{false};
  std::atomic<bool> stop_wanted_{false};
  std::atomic<bool> exiting_{false};
  std::atomic<bool> finished_{false};
  Wakeup progress_;
  std::shared_ptr<const Source> source_;
  std::atomic<bool> has_written_{false};  // Or been asked for its samples.

  Taps taps_;
  std::unique_ptr<Incidents> incidents_;
  Tallies emitted_{};
  int64_t haste_end_ns_ = 0;

  mutable std::mutex counts_mutex_;
  RecordingCounts counts_;

  bool is_stopping_ = false;
  std::atomic<bool> engines_stopped_{false};
  Wakeup engines_done_;
  OwnThread stopper_;
  OwnThread thread_;
};

}  // namespace prof
