#include "output/window_writer.h"

#include <absl/strings/str_cat.h>

#include <optional>

#include "base/clock.h"
#include "base/text.h"
#include "output/default_folder.h"
#include "output/file_pattern.h"
#include "output/formats.h"
#include "output/jfr/jfr_writer.h"
#include "output/name_claims.h"
#include "output/output_file.h"
#include "profile/profile.h"

namespace prof {
namespace {

using Purpose = NameClaims::Purpose;

struct Window {
  explicit Window(size_t memory_limit) : profile(memory_limit) {}

  // Kept whatever the format, since a dump may ask for another.
  Profile profile;
  // Empty if there is no file to write.
  std::optional<FileName> name;
  // Null for a stream until it is written, and after a failure.
  std::shared_ptr<OutputFile> file;
  // Set while `file` holds every batch so far as JFR. Otherwise the file is made from `profile`.
  std::optional<JfrWriter> journal;
  bool is_counted = false;
  bool is_up_to_date = false;
};

Status WriteWindow(const Window& window, const OutputSettings& request, ByteSink sink) {
  if (window.journal && request.format == kJfrFormat) return window.file->CopyTo(sink);
  const StatusOr<const Format*> format = FormatNamed(request.format);
  if (!format.ok()) return format.status();
  (*format)->write(window.profile, request.style, sink);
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
        claims_(surroundings_.pid),
        cap_(settings_.folder_limit) {}

  void Add(const Batch& batch) {
    if (!window_) Report(Open(batch.start_ns));
    Window& window = *window_;
    window.profile.Add(batch);
    window.is_up_to_date = false;
    if (!window.journal) return;
    if (const Status status = AddToJournal(window, batch); !status.ok()) {
      Report(status);
      window.journal.reset();
      if (!window.file->committed()) window.file.reset();
    }
  }

  Status Publish() {
    if (!window_ || !window_->name || window_->is_up_to_date) return OkStatus();
    Window& window = *window_;
    Status status = Commit(window);
    Report(status);
    if (!status.ok()) return status;

    if (std::exchange(is_failing_, false)) {
      log_.Info(absl::StrCat("writing works again: ", ToPrintable(window.file->path())));
    }
    window.is_up_to_date = true;
    if (!std::exchange(window.is_counted, true)) ++files_written_;
    claims_.Keep(window.file, *window.name, Purpose::kWindow);
    if (settings_.folder_limit > 0) cap_.AfterWriting(window.file->path(), window.file->size());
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
            ? WriteWindow(window, request,
                          [&](absl::string_view piece) { absl::StrAppend(&text, piece); })
            : DumpToFile(window, request);
    if (!status.ok()) return status;
    return text;
  }

  size_t files_written() const { return files_written_; }

 private:
  Status Open(int64_t start_ns) {
    Window& window = *(window_ = std::make_unique<Window>(memory_limit_));
    if (settings_.file.empty()) return OkStatus();
    StatusOr<FileName> name = windows_.Next(settings_.file, surroundings_, start_ns);
    if (!name.ok()) return name.status();
    window.name = *std::move(name);
    if (KindOfTarget(window.name->path) == TargetKind::kStream) return OkStatus();
    WarnIfReplacing(*window.name);
    if (files_written_ == 0) claims_.GiveWayIfWrittenSince(*window.name, surroundings_.start_ns);

    auto file = claims_.Create(*window.name, Purpose::kWindow, nullptr);
    if (!file.ok()) return file.status();
    window.file = *std::move(file);
    if (settings_.format == kJfrFormat) {
      window.journal.emplace(start_ns);
      window.file->Append(window.journal->Header());
    }
    return OkStatus();
  }

  void WarnIfReplacing(const FileName& name) {
    if (!settings_.rotates || name.has_time || name.has_sequence) return;
    if (std::exchange(has_warned_of_replacing_, true)) return;
    log_.Warn(absl::StrCat("each window replaces ", ToPrintable(name.path),
                           "; put %t or %n in file= to keep them all"));
  }

  Status AddToJournal(Window& window, const Batch& batch) {
    // A file that has appeared never changes; a longer copy replaces it.
    if (window.file->committed()) {
      if (Status status = Rewrite(window); !status.ok()) return status;
    }
    window.journal->Add(batch, [&](absl::string_view piece) { window.file->Append(piece); });
    window.file->OverwriteStart(window.journal->Header());
    return window.file->status();
  }

  Status Commit(Window& window) {
    if (window.journal) {
      if (window.file->Commit().ok()) return OkStatus();
      // The folder may have been deleted, but the bytes are still there to copy.
    }
    if (Status status = Rewrite(window); !status.ok()) return status;
    return window.file->Commit();
  }

  // Gives the window a new temporary file that holds everything so far.
  Status Rewrite(Window& window) {
    auto file = WriteNewFile(window, settings_, *window.name, Purpose::kWindow);
    if (!file.ok()) return file.status();
    window.file = *std::move(file);
    return OkStatus();
  }

  Status DumpToFile(const Window& window, const OutputSettings& request) {
    // A series of its own would run into the names of earlier windows.
    const StatusOr<FileName> name =
        window.name && request.file == settings_.file && !window.name->has_time
            ? *window.name
            : dumps_.Next(request.file, surroundings_,
                          window_ ? window.profile.end_ns() : EpochNanos());
    if (!name.ok()) return name.status();
    auto file = WriteNewFile(window, request, *name, Purpose::kDump);
    if (!file.ok()) return file.status();
    if (Status status = (*file)->Commit(); !status.ok()) return status;
    claims_.Keep(*std::move(file), *name, Purpose::kDump);
    ++files_written_;
    return OkStatus();
  }

  StatusOr<std::shared_ptr<OutputFile>> WriteNewFile(const Window& window,
                                                     const OutputSettings& request,
                                                     const FileName& name, Purpose purpose) {
    // A dump may take the window's name only if that is the very name that was asked for.
    const bool may_share = purpose == Purpose::kWindow || !name.has_time;
    auto file = claims_.Create(name, purpose, may_share ? window.file.get() : nullptr);
    if (!file.ok()) return file;
    OutputFile& created = **file;
    Status status =
        WriteWindow(window, request, [&](absl::string_view piece) { created.Append(piece); });
    status.Update(created.status());
    if (!status.ok()) return status;
    return file;
  }

  void Report(const Status& status) {
    if (status.ok() || std::exchange(is_failing_, true)) return;
    log_.Error(
        absl::StrCat(status.message(), settings_.rotates ? "; each window tries again" : ""));
  }

  const OutputSettings settings_;
  const Surroundings surroundings_;
  const size_t memory_limit_;
  Log& log_;
  FileSeries windows_;
  FileSeries dumps_;
  NameClaims claims_;
  FolderCap cap_;
  std::unique_ptr<Window> window_;
  size_t files_written_ = 0;
  bool is_failing_ = false;
  bool has_warned_of_replacing_ = false;
};

WindowWriter::WindowWriter(OutputSettings settings, Surroundings surroundings, size_t memory_limit,
                           Log& log)
    : state_(std::make_unique<State>(std::move(settings), std::move(surroundings), memory_limit,
                                     log)) {}
WindowWriter::~WindowWriter() = default;

void WindowWriter::Add(const Batch& batch) { state_->Add(batch); }
Status WindowWriter::Rotate() { return state_->Rotate(); }
Status WindowWriter::Publish() { return state_->Publish(); }
StatusOr<std::string> WindowWriter::Dump(const OutputSettings& request) {
  return state_->Dump(request);
}
size_t WindowWriter::files_written() const { return state_->files_written(); }

}  // namespace prof
