#include "output/window_writer.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cerrno>
#include <deque>
#include <optional>
#include <vector>

#include "base/clock.h"
#include "base/text.h"
#include "output/formats.h"
#include "output/retention.h"
#include "output/window.h"
#include "output/window_files.h"

namespace prof {
namespace {

// Each may hold a descriptor.
constexpr size_t kMostWaitingWindows = 512;
// Without loop=, a window may stay open for months.
constexpr uint64_t kMostJournalBytes = uint64_t{1} << 30;
// From the second failure on, writing must have worked for this long before the log says so. A disk
// that fails in every window then gets no further warning.
constexpr int64_t kCalm = 600 * kSecond;

TimeAxis TimeAxisFor(const OutputSettings& settings) {
  // Without a file, the format is not known until a dump names it.
  if (settings.file.empty()) return TimeAxis::kKept;
  const StatusOr<const Format*> format = FormatNamed(settings.format);
  return format.ok() ? (*format)->time_axis : TimeAxis::kNone;
}

MemoryJournal JournalInMemory(const SharedBatches& batches, const JfrOptions& options) {
  MemoryJournal journal({batches.front()->start_ns, batches.front()->monotonic_zero_ns, options});
  for (const auto& batch : batches) journal.Add(*batch);
  return journal;
}

Window WindowInMemory(const SharedBatches& batches, const JfrOptions& options,
                      size_t memory_limit) {
  if (batches.empty()) return Window(memory_limit);
  Window window(memory_limit, TimeAxis::kKept);
  for (const auto& batch : batches) window.profile.Add(*batch);
  window.in_memory.emplace(JournalInMemory(batches, options));
  return window;
}

// Whether other windows would fail alike.
bool IsFaultOfDisk(const Status& status) { return status.error() != EFBIG && status.error() != 0; }

}  // namespace

class WindowWriter::State {
 public:
  State(OutputSettings settings, Surroundings surroundings, size_t memory_limit, Log& log)
      : settings_(std::move(settings)),
        surroundings_(std::move(surroundings)),
        memory_limit_(memory_limit),
        log_(log),
        retention_(settings_, surroundings_, log) {}

  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    if (owes_publishing_) waiting_.push_back(std::move(window_));
    for (const auto& window : waiting_) {
      if (window->journal) window->journal->Leave();
    }
  }

  void KeepTimesWithin(size_t bytes) { times_limit_ = bytes; }
  void SpareFilesSince(int64_t epoch_ns) { files_.SpareFilesSince(epoch_ns); }
  void HandWindowsTo(std::function<void(FinishedWindow)> taker) { taker_ = std::move(taker); }

  void HandOverOpenWindow(bool is_last) {
    if (!taker_ || !window_) return;
    Window& window = *window_;
    FinishedWindow finished{.start_ns = window.profile.start_ns(), .is_last = is_last};
    if (window.is_up_to_date && !window.was_handed_over_in_memory)
      finished.path = LastingJfrOf(window);
    if (finished.path.empty()) {
      finished.bytes = ZippedJfrOf(window, memory_limit_ / 4);
      window.was_handed_over_in_memory = true;
      for (const auto& [event, part] : window.parts) MentionCopy(window, part);
    }
    taker_(std::move(finished));
  }

  void Add(const Batch& batch) {
    std::erase_if(lent_files_, [](const LentFile& lent) { return lent.ticket.expired(); });
    if (batch.is_snapshot) return AddToWindow(batch);
    while (!waiting_.empty() &&
           (bytes() > memory_limit_ || waiting_.size() > kMostWaitingWindows)) {
      GiveUp(*waiting_.front());
      waiting_.pop_front();
    }
    if (!gap_) return AddToWindow(batch);
    Batch with_gap = batch;
    AddTallies(with_gap.tallies, *std::exchange(gap_, std::nullopt));
    AddToWindow(with_gap);
  }

  Status Publish() {
    WriteWaiting().IgnoreError();
    return PublishOpenWindow();
  }

  Status Rotate() {
    Status status = Publish();
    HandOverOpenWindow(/*is_last=*/false);
    owes_publishing_ = false;
    std::unique_ptr<Window> window = std::move(window_);
    if (status.ok()) return status;
    if (IsStream(*window)) {
      GiveUp(*window);
      return status;
    }
    if (window->journal) window->journal->Seal(window->is_journal_the_file);
    for (auto& [event, part] : window->parts) {
      if (part.file && !part.file->committed()) part.file.reset();
    }
    waiting_.push_back(std::move(window));
    return status;
  }

  Status Retry() {
    Status status = WriteWaiting();
    if (owes_publishing_) status.Update(PublishOpenWindow());
    return status;
  }

  StatusOr<std::string> Dump(const OutputSettings& request, const SharedBatches& instead) {
    Window stand_in = WindowInMemory(instead, settings_.jfr, memory_limit_);
    Window& window = window_ && instead.empty() ? *window_ : stand_in;
    const int64_t time_ns = window.profile.end_ns() != 0 ? window.profile.end_ns() : EpochNanos();
    std::string text;
    Status status =
        request.file.empty()
            ? WriteWindow(window, request, {},
                          [&](absl::string_view piece) { absl::StrAppend(&text, piece); })
            : files_.Dump(window, request, time_ns, counts_.files);
    if (!status.ok()) return status;
    return text;
  }

  StatusOr<WindowCopy> Copy(const SharedBatches& instead) {
    if (!instead.empty()) return JournalInMemory(instead, settings_.jfr).Copy();
    if (!window_) return WindowCopy{};
    if (window_->in_memory) return window_->in_memory->Copy();
    if (window_->HasWholeJournal() && !window_->journal->is_behind()) {
      const Journal& journal = *window_->journal;
      JfrWriter::Ending ending = journal.End();
      const auto ticket = std::make_shared<char>();
      lent_files_.push_back({ticket, journal.file()});
      return WindowCopy{.header = std::move(ending.header),
                        .file = ticket,
                        .file_end = journal.size_on_disk(),
                        .later_headers = std::move(ending.later_headers),
                        .last_bytes = std::move(ending.last_bytes),
                        .jvm_chunks = std::move(ending.jvm_chunks)};
    }
    if (!lent_totals_.expired()) return Failure("another dump is still being sent; try again");
    const auto totals = std::make_shared<const Profile>(CopyOfTotals(window_->profile));
    lent_totals_ = totals;
    return WindowCopy{.totals = totals};
  }

  StatusOr<std::string> ReadFile(const WindowCopy::FileTicket& ticket, uint64_t begin,
                                 uint64_t end) {
    std::string bytes;
    Status status = Failure("the window's file is gone");
    for (const LentFile& lent : lent_files_) {
      if (lent.ticket.lock() != ticket) continue;
      status = lent.file->CopyTo([&](absl::string_view piece) { absl::StrAppend(&bytes, piece); },
                                 begin, end);
    }
    if (!status.ok()) return status;
    return bytes;
  }

  Counts counts() const {
    Counts counts = counts_;
    counts.bytes = bytes();
    counts.files_deleted = retention_.files_deleted();
    counts.waiting_windows = waiting_.size() + (owes_publishing_ ? 1 : 0);
    counts.wants_new_ids = window_ && window_->journal && window_->journal->wants_new_ids();
    return counts;
  }

 private:
  struct LentFile {
    std::weak_ptr<const void> ticket;
    std::shared_ptr<const OutputFile> file;
  };

  // It cannot wait, since what a stream has taken cannot be taken back.
  static bool IsStream(const Window& window) {
    return !window.journal && KindOfTarget(window.name->path) == TargetKind::kStream;
  }

  // Whether it is a file that the next window will not replace.
  bool Lasts(const Window& window, const Window::Part& part) const {
    return part.file != nullptr && part.file->committed() && !part.file->is_stream() &&
           window.name &&
           (!settings_.rotates || window.name->has_time || window.name->has_sequence);
  }

  // Empty if it has none.
  std::string LastingJfrOf(const Window& window) const {
    const auto part = window.parts.find("");
    const bool has_one =
        settings_.format == kJfrFormat && part != window.parts.end() && Lasts(window, part->second);
    return has_one ? part->second.file->path() : "";
  }

  // Of the formats that `prof push` would send again.
  void MentionCopy(const Window& window, const Window::Part& part) const {
    if (Lasts(window, part) &&
        (settings_.format == kJfrFormat || settings_.format == kPprofFormat)) {
      taker_({.path = part.file->path(), .start_ns = window.profile.start_ns(), .is_copy = true});
    }
  }

  size_t bytes() const {
    size_t bytes = window_ ? window_->bytes() : 0;
    for (const auto& window : waiting_) bytes += sizeof(Window) + window->bytes();
    return bytes;
  }

  void AddToWindow(const Batch& batch) {
    const bool opens = !window_;
    if (opens) Open({batch.start_ns, batch.monotonic_zero_ns, settings_.jfr});
    Window& window = *window_;
    window.profile.Add(batch);
    window.is_up_to_date = false;
    owes_publishing_ = false;
    now_ns_ = batch.end_ns;
    if (window.in_memory) {
      window.in_memory->Add(batch);
      if (window.in_memory->bytes() > times_limit_) window.in_memory.reset();
    }
    if (batch.jvm_chunks && !window.journal && !settings_.file.empty()) WarnOfNoJvmEvents();
    if (!window.journal) return AddTallies(window.stake, StakeOf(batch));

    // Under a fixed name, it would push a window that waits into another.
    const bool may_write = std::ranges::none_of(
        waiting_, [&](const auto& earlier) { return earlier->meant_path == window.meant_path; });
    AddToJournal(window, batch);
    if (!may_write) return;
    Status status = opens ? files_.Claim(window) : OkStatus();
    status.Update(files_.SyncJournal(window));
    Report(status, window);
  }

  void WarnOfNoJvmEvents() {
    if (std::exchange(has_warned_of_jvm_events_, true)) return;
    log_.Warn(
        "jfrsync: a FIFO or a device gets only totals, without the JVM's events; write to a file");
  }

  void Open(const JfrPlan& plan) {
    window_ = std::make_unique<Window>(memory_limit_, TimeAxisFor(settings_));
    if (settings_.file.empty()) {
      if (times_limit_ > 0) window_->in_memory.emplace(plan);
    } else if (const Status named = files_.Name(*window_, plan); !named.ok()) {
      Report(named, *window_);
    }
    if (window_->name) retention_.AfterOpening(window_->name->path);
  }

  void AddToJournal(Window& window, const Batch& batch) {
    Journal& journal = *window.journal;
    Tallies stake = StakeOf(batch);
    if (batch.is_snapshot || HasRoomInJournal(window)) {
      journal.Add(batch);
    } else {
      journal.Skip(batch);
      // Any other file is made from the totals, which have the batch.
      if (window.is_journal_the_file) stake = CountAsDropped(stake);
    }
    AddTallies(window.stake, stake);
  }

  bool HasRoomInJournal(const Window& window) {
    const Journal& journal = *window.journal;
    if (window.is_journal_the_file || journal.size_on_disk() < kMostJournalBytes) {
      // The totals may yet grow, and are all that the file of any other format needs.
      const size_t share = memory_limit_ / (window.is_journal_the_file ? 2 : 4);
      return !journal.is_behind() || (bytes() <= memory_limit_ && journal.bytes() < share);
    }
    if (!std::exchange(has_warned_of_size_, true)) {
      log_.Warn(absl::StrCat("the journal of ", ToPrintable(window.name->path),
                             " has reached 1 GiB and stops there; add loop= for shorter windows"));
    }
    return false;
  }

  Status PublishOpenWindow() {
    if (!window_ || !window_->name || window_->is_up_to_date) return OkStatus();
    // These would have been replaced by now.
    counts_.lost_windows += std::erase_if(
        waiting_, [&](const auto& earlier) { return earlier->meant_path == window_->meant_path; });
    Status status = Write(*window_);
    owes_publishing_ = !status.ok() && !IsStream(*window_);
    Report(status, *window_);
    return status;
  }

  // Stops at a failure, so that a long queue makes a try no dearer.
  Status WriteWaiting() {
    while (!waiting_.empty()) {
      Status status = Write(*waiting_.front());
      std::unique_ptr<Window> window = std::move(waiting_.front());
      waiting_.pop_front();
      Report(status, *window);
      if (status.ok()) continue;
      waiting_.insert(IsFaultOfDisk(status) ? waiting_.begin() : waiting_.end(), std::move(window));
      return status;
    }
    return OkStatus();
  }

  Status Write(Window& window) {
    return files_.Publish(window, [&](Window::Part& part) {
      if (!std::exchange(part.is_counted, true)) ++counts_.files;
      counts_.last_file = part.file->path();
      if (window.was_handed_over_in_memory) MentionCopy(window, part);
      retention_.AfterWriting(part.file->path());
    });
  }

  // What has reached the disk stays there, and is not counted a second time.
  void GiveUp(Window& window) {
    const Tallies journalled = window.journal ? window.journal->Leave() : Tallies{};
    Tallies lost = window.stake;
    for (size_t kind = 0; kind < kEventKindCount; ++kind) {
      const Tally& published = window.published_stake[kind];
      const Tally& saved = journalled[kind].taken > published.taken ? journalled[kind] : published;
      lost[kind].taken -= saved.taken;
      lost[kind].dropped -= saved.dropped;
      lost[kind].dropped_weight -= saved.dropped_weight;
    }
    if (!gap_) gap_.emplace();
    AddTallies(*gap_, CountAsDropped(lost));
    ++counts_.lost_windows;
  }

  Tallies CountAsDropped(const Tallies& stake) {
    for (size_t kind = 0; kind < kEventKindCount; ++kind) {
      counts_.dropped[kind] += stake[kind].taken - stake[kind].dropped;
    }
    return AllDropped(stake);
  }

  void Report(const Status& status, const Window& window) {
    if (status.ok()) return ReportRecovery(window);
    ++counts_.failures;
    counts_.last_failure = status.message();
    counts_.is_failing = true;
    last_failure_ns_ = now_ns_;
    if (std::exchange(has_warned_, true)) return;
    log_.Warn(absl::StrCat(status.message(),
                           !window.name || IsStream(window)
                               ? "; windows count as dropped until writing works again"
                               : "; samples wait within memlimit until writing works again"));
  }

  void ReportRecovery(const Window& window) {
    if (!waiting_.empty() || owes_publishing_) return;
    const bool is_behind =
        window_ && !window_->is_up_to_date && window_->journal && window_->journal->is_behind();
    if (is_behind) return;
    counts_.is_failing = false;
    if (!has_warned_ || (has_recovered_ && now_ns_ - last_failure_ns_ < kCalm)) return;
    has_warned_ = false;
    has_recovered_ = true;
    log_.Info(absl::StrCat("writing works again: ", ToPrintable(window.name->path)));
  }

  const OutputSettings settings_;
  const Surroundings surroundings_;
  const size_t memory_limit_;
  Log& log_;
  WindowFiles files_{settings_, surroundings_, log_};
  Retention retention_;
  std::unique_ptr<Window> window_;
  bool owes_publishing_ = false;                 // Of `window_`, as it is now.
  std::deque<std::unique_ptr<Window>> waiting_;  // Finished, oldest first.
  std::optional<Tallies> gap_;                   // Given up, and for the next batch to state.
  size_t times_limit_ = 0;
  std::function<void(FinishedWindow)> taker_;
  std::vector<LentFile> lent_files_;
  std::weak_ptr<const Profile> lent_totals_;
  Counts counts_;
  int64_t now_ns_ = 0;  // The end of the latest batch.
  int64_t last_failure_ns_ = 0;
  bool has_warned_ = false;  // Of a failure, and not yet said that it is over.
  bool has_recovered_ = false;
  bool has_warned_of_size_ = false;
  bool has_warned_of_jvm_events_ = false;
};

WindowWriter::WindowWriter(OutputSettings settings, Surroundings surroundings, size_t memory_limit,
                           Log& log)
    : state_(std::make_unique<State>(std::move(settings), std::move(surroundings), memory_limit,
                                     log)) {}
WindowWriter::~WindowWriter() = default;

void WindowWriter::KeepTimesWithin(size_t bytes) { state_->KeepTimesWithin(bytes); }
void WindowWriter::SpareFilesSince(int64_t epoch_ns) { state_->SpareFilesSince(epoch_ns); }
void WindowWriter::HandWindowsTo(std::function<void(FinishedWindow)> taker) {
  state_->HandWindowsTo(std::move(taker));
}
void WindowWriter::HandOverLast() { state_->HandOverOpenWindow(/*is_last=*/true); }
void WindowWriter::Add(const Batch& batch) { state_->Add(batch); }
Status WindowWriter::Rotate() { return state_->Rotate(); }
Status WindowWriter::Publish() { return state_->Publish(); }
Status WindowWriter::Retry() { return state_->Retry(); }
StatusOr<std::string> WindowWriter::Dump(const OutputSettings& request,
                                         const SharedBatches& instead) {
  return state_->Dump(request, instead);
}
StatusOr<WindowCopy> WindowWriter::Copy(const SharedBatches& instead) {
  return state_->Copy(instead);
}
StatusOr<std::string> WindowWriter::ReadFile(const WindowCopy::FileTicket& file, uint64_t begin,
                                             uint64_t end) {
  return state_->ReadFile(file, begin, end);
}
WindowWriter::Counts WindowWriter::counts() const { return state_->counts(); }

}  // namespace prof
