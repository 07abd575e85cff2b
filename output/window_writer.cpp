#include "output/window_writer.h"

#include <absl/strings/str_cat.h>

#include <map>
#include <optional>
#include <vector>

#include "base/clock.h"
#include "base/text.h"
#include "output/default_folder.h"
#include "output/event_views.h"
#include "output/file_pattern.h"
#include "output/formats.h"
#include "output/jfr/jfr_writer.h"
#include "output/memory_journal.h"
#include "output/name_claims.h"
#include "output/output_file.h"
#include "profile/profile.h"

namespace prof {
namespace {

using Purpose = NameClaims::Purpose;

// One of a window's files.
struct Part {
  // Null for a stream until it is written, and after a failure.
  std::shared_ptr<OutputFile> file;
  bool is_counted = false;
};

struct Window {
  explicit Window(size_t memory_limit, TimeAxis time_axis = TimeAxis::kNone)
      : profile(memory_limit, time_axis) {}

  // Kept whatever the format, since a dump may ask for another.
  Profile profile;
  // Empty if there is no file to write.
  std::optional<FileName> name;
  // By EventView::event, which is empty for the only file.
  std::map<std::string, Part> parts;
  // Set while the only file holds every batch so far as JFR. Otherwise files are made from
  // `profile`.
  std::optional<JfrWriter> journal;
  // The same in memory, if there is no file and it has fitted so far.
  std::optional<MemoryJournal> in_memory;
  bool is_up_to_date = false;
};

// A file to write, and what goes into it.
struct Target {
  FileName name;
  std::string event;
  std::optional<TextStyle> style;  // Empty for a stream or a reply, which takes every event.
};

TimeAxis TimeAxisFor(const OutputSettings& settings) {
  // Without a file, the format is not known until a dump names it.
  if (settings.file.empty()) return TimeAxis::kKept;
  const StatusOr<const Format*> format = FormatNamed(settings.format);
  return format.ok() ? (*format)->time_axis : TimeAxis::kNone;
}

StatusOr<std::vector<Target>> TargetsOf(const Window& window, const OutputSettings& request,
                                        const FileName& name) {
  const StatusOr<const Format*> format = FormatNamed(request.format);
  if (!format.ok()) return format.status();
  if (KindOfTarget(name.path) == TargetKind::kStream) return std::vector<Target>{{.name = name}};
  std::vector<Target> targets;
  for (const EventView& view : ViewsOf(window.profile, **format, request.style)) {
    targets.push_back({name, view.event, view.style});
    targets.back().name.path = PathOfView(name.path, view.event);
  }
  return targets;
}

Status CopyJournal(const Window& window, const JfrWriter::Ending& ending, ByteSink sink) {
  sink(ending.header);
  Status status =
      window.parts.at("").file->CopyTo(sink, ending.header.size(), window.journal->size());
  sink(ending.last_bytes);
  return status;
}

Status WriteWindow(const Window& window, const OutputSettings& request, const Target& target,
                   ByteSink sink) {
  if (window.journal && request.format == kJfrFormat) {
    return CopyJournal(window, window.journal->End(), sink);
  }
  if (window.in_memory && request.format == kJfrFormat) {
    window.in_memory->WriteTo(sink);
    return OkStatus();
  }
  const StatusOr<const Format*> format = FormatNamed(request.format);
  if (!format.ok()) return format.status();
  if (target.style) {
    (*format)->write(window.profile, *target.style, sink);
  } else {
    WriteAllViews(window.profile, **format, request.style, sink);
  }
  return OkStatus();
}

}  // namespace

class WindowWriter::State {
 public:
  State(OutputSettings settings, Surroundings surroundings, size_t memory_limit, Log& log)
      : settings_(std::move(settings)),
        surroundings_(std::move(surroundings)),
        memory_limit_(memory_limit),
        log_(log),
        cap_(settings_.folder_limit) {}

  void KeepTimesWithin(size_t bytes) { times_limit_ = bytes; }

  void Add(const Batch& batch) {
    std::erase_if(lent_files_, [](const LentFile& lent) { return lent.ticket.expired(); });
    const bool opens = !window_;
    if (opens) window_ = std::make_unique<Window>(memory_limit_, TimeAxisFor(settings_));
    Window& window = *window_;
    window.profile.Add(batch);
    window.is_up_to_date = false;
    if (opens) Report(Open(window, batch.start_ns));
    if (window.in_memory) {
      window.in_memory->Add(batch);
      if (window.in_memory->bytes() > times_limit_) window.in_memory.reset();
    }
    if (!window.journal) return;
    std::shared_ptr<OutputFile>& file = window.parts[""].file;
    if (const Status status = AddToJournal(window, file, batch); !status.ok()) {
      Report(status);
      window.journal.reset();
      if (!file->committed()) file.reset();
    }
  }

  Status Publish() {
    if (!window_ || !window_->name || window_->is_up_to_date) return OkStatus();
    Window& window = *window_;
    const StatusOr<std::vector<Target>> targets = TargetsOf(window, settings_, *window.name);
    Status status = targets.status();
    for (const Target& target : targets.value_or({})) status.Update(Publish(window, target));
    Report(status);
    if (!status.ok()) return status;

    if (!targets->empty() && std::exchange(is_failing_, false)) {
      const std::string& path = window.parts[targets->front().event].file->path();
      log_.Info(absl::StrCat("writing works again: ", ToPrintable(path)));
    }
    window.is_up_to_date = true;
    return status;
  }

  Status Rotate() {
    Status status = Publish();
    window_.reset();
    return status;
  }

  StatusOr<std::string> Dump(const OutputSettings& request) {
    const Window nothing(memory_limit_);
    const Window& window = window_ ? *window_ : nothing;
    std::string text;
    Status status =
        request.file.empty()
            ? WriteWindow(window, request, {},
                          [&](absl::string_view piece) { absl::StrAppend(&text, piece); })
            : DumpToFiles(window, request);
    if (!status.ok()) return status;
    return text;
  }

  StatusOr<WindowCopy> Copy() {
    if (!window_) return WindowCopy{};
    if (window_->in_memory) return window_->in_memory->Copy();
    if (window_->journal) {
      JfrWriter::Ending ending = window_->journal->End();
      const auto ticket = std::make_shared<char>();
      lent_files_.push_back({ticket, window_->parts.at("").file});
      return WindowCopy{.header = std::move(ending.header),
                        .file = ticket,
                        .file_end = window_->journal->size(),
                        .last_bytes = std::move(ending.last_bytes)};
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
    if (window_) counts.bytes = window_->profile.bytes();
    if (window_ && window_->in_memory) counts.bytes += window_->in_memory->bytes();
    return counts;
  }

 private:
  struct LentFile {
    std::weak_ptr<const void> ticket;
    std::shared_ptr<const OutputFile> file;
  };

  NameClaims& ClaimsFor(const std::string& event) {
    return claims_.try_emplace(event, surroundings_.pid).first->second;
  }

  Status Open(Window& window, int64_t start_ns) {
    if (settings_.file.empty()) {
      if (times_limit_ > 0) window.in_memory.emplace(start_ns);
      return OkStatus();
    }
    StatusOr<FileName> name = windows_.Next(settings_.file, surroundings_, start_ns);
    if (!name.ok()) return name.status();
    window.name = *name;
    const StatusOr<std::vector<Target>> targets = TargetsOf(window, settings_, *name);
    Status status = targets.status();
    for (const Target& target : targets.value_or({})) status.Update(Claim(window, target));
    if (const auto only = window.parts.find("");
        only != window.parts.end() && settings_.format == kJfrFormat) {
      only->second.file->Append(window.journal.emplace(start_ns).Header());
    }
    return status;
  }

  Status Claim(Window& window, const Target& target) {
    if (KindOfTarget(target.name.path) == TargetKind::kStream) return OkStatus();
    WarnIfReplacing(target.name);
    NameClaims& claims = ClaimsFor(target.event);
    if (counts_.files == 0) claims.GiveWayIfWrittenSince(target.name, surroundings_.start_ns);
    auto file = claims.Create(target.name, Purpose::kWindow, nullptr);
    if (!file.ok()) return file.status();
    window.parts[target.event].file = *std::move(file);
    return OkStatus();
  }

  void WarnIfReplacing(const FileName& name) {
    if (!settings_.rotates || name.has_time || name.has_sequence) return;
    if (std::exchange(has_warned_of_replacing_, true)) return;
    log_.Warn(absl::StrCat("each window replaces ", ToPrintable(name.path),
                           "; put %t or %n in file= to keep them all"));
  }

  Status AddToJournal(Window& window, std::shared_ptr<OutputFile>& file, const Batch& batch) {
    JfrWriter& journal = *window.journal;
    // A file that has been ended never changes; a longer copy replaces it.
    if (file->committed() || file->size() != journal.size()) {
      auto copy = WriteNewFile(
          window, {.name = *window.name}, Purpose::kWindow,
          [&](ByteSink sink) { return CopyJournal(window, {.header = journal.Header()}, sink); });
      if (!copy.ok()) return copy.status();
      file = *std::move(copy);
    }
    journal.Add(batch, [&](absl::string_view piece) { file->Append(piece); });
    file->OverwriteStart(journal.Header());
    return file->status();
  }

  Status Publish(Window& window, const Target& target) {
    Part& part = window.parts[target.event];
    if (Status status = Commit(window, target, part.file); !status.ok()) return status;
    if (!std::exchange(part.is_counted, true)) ++counts_.files;
    counts_.last_file = part.file->path();
    ClaimsFor(target.event).Keep(part.file, target.name, Purpose::kWindow);
    if (settings_.folder_limit > 0) cap_.AfterWriting(part.file->path(), part.file->size());
    return OkStatus();
  }

  Status Commit(Window& window, const Target& target, std::shared_ptr<OutputFile>& file) {
    if (window.journal && file->size() == window.journal->size()) {
      const JfrWriter::Ending ending = window.journal->End();
      file->Append(ending.last_bytes);
      file->OverwriteStart(ending.header);
      if (file->Commit().ok()) return OkStatus();
      // If only the folder has been deleted, the bytes are still there to copy.
      if (!file->status().ok()) {
        window.journal.reset();
        file.reset();
      }
    }
    auto fresh = WriteNewFile(window, target, Purpose::kWindow, [&](ByteSink sink) {
      return WriteWindow(window, settings_, target, sink);
    });
    if (!fresh.ok()) return fresh.status();
    file = *std::move(fresh);
    return file->Commit();
  }

  Status DumpToFiles(const Window& window, const OutputSettings& request) {
    // A series of its own would run into the names of earlier windows.
    const StatusOr<FileName> name =
        window.name && request.file == settings_.file && !window.name->has_time
            ? *window.name
            : dumps_.Next(request.file, surroundings_,
                          window_ ? window.profile.end_ns() : EpochNanos());
    if (!name.ok()) return name.status();
    const StatusOr<std::vector<Target>> targets = TargetsOf(window, request, *name);
    Status status = targets.status();
    for (const Target& target : targets.value_or({})) {
      status.Update(DumpToFile(window, request, target));
    }
    return status;
  }

  Status DumpToFile(const Window& window, const OutputSettings& request, const Target& target) {
    auto file = WriteNewFile(window, target, Purpose::kDump, [&](ByteSink sink) {
      return WriteWindow(window, request, target, sink);
    });
    if (!file.ok()) return file.status();
    if (Status status = (*file)->Commit(); !status.ok()) return status;
    ClaimsFor(target.event).Keep(*std::move(file), target.name, Purpose::kDump);
    ++counts_.files;
    return OkStatus();
  }

  StatusOr<std::shared_ptr<OutputFile>> WriteNewFile(const Window& window, const Target& target,
                                                     Purpose purpose,
                                                     absl::FunctionRef<Status(ByteSink)> write) {
    // A dump may take the window's name only if that is the very name that was asked for.
    const auto part = window.parts.find(target.event);
    const bool shares =
        part != window.parts.end() && (purpose == Purpose::kWindow || !target.name.has_time);
    auto file = ClaimsFor(target.event)
                    .Create(target.name, purpose, shares ? part->second.file.get() : nullptr);
    if (!file.ok()) return file;
    OutputFile& created = **file;
    Status status = write([&](absl::string_view piece) { created.Append(piece); });
    status.Update(created.status());
    if (!status.ok()) return status;
    return file;
  }

  void Report(const Status& status) {
    if (status.ok()) return;
    ++counts_.failures;
    counts_.last_failure = status.message();
    if (std::exchange(is_failing_, true)) return;
    log_.Error(
        absl::StrCat(status.message(), settings_.rotates ? "; each window tries again" : ""));
  }

  const OutputSettings settings_;
  const Surroundings surroundings_;
  const size_t memory_limit_;
  Log& log_;
  FileSeries windows_;
  FileSeries dumps_;
  std::map<std::string, NameClaims> claims_;  // By EventView::event.
  FolderCap cap_;
  std::unique_ptr<Window> window_;
  size_t times_limit_ = 0;
  std::vector<LentFile> lent_files_;
  std::weak_ptr<const Profile> lent_totals_;
  Counts counts_;
  bool is_failing_ = false;
  bool has_warned_of_replacing_ = false;
};

WindowWriter::WindowWriter(OutputSettings settings, Surroundings surroundings, size_t memory_limit,
                           Log& log)
    : state_(std::make_unique<State>(std::move(settings), std::move(surroundings), memory_limit,
                                     log)) {}
WindowWriter::~WindowWriter() = default;

void WindowWriter::KeepTimesWithin(size_t bytes) { state_->KeepTimesWithin(bytes); }
void WindowWriter::Add(const Batch& batch) { state_->Add(batch); }
Status WindowWriter::Rotate() { return state_->Rotate(); }
Status WindowWriter::Publish() { return state_->Publish(); }
StatusOr<std::string> WindowWriter::Dump(const OutputSettings& request) {
  return state_->Dump(request);
}
StatusOr<WindowCopy> WindowWriter::Copy() { return state_->Copy(); }
StatusOr<std::string> WindowWriter::ReadFile(const WindowCopy::FileTicket& file, uint64_t begin,
                                             uint64_t end) {
  return state_->ReadFile(file, begin, end);
}
WindowWriter::Counts WindowWriter::counts() const { return state_->counts(); }

}  // namespace prof
