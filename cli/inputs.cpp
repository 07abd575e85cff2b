#include "cli/inputs.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "base/clock.h"
#include "base/text.h"
#include "cli/input/coverage.h"
#include "cli/input/label_roots.h"
#include "cli/input/read_ahead.h"
#include "cli/input/selector.h"
#include "cli/input/slow_spans.h"
#include "cli/input/symbolizer.h"
#include "output/event_views.h"

namespace prof {
namespace {

// A sample may be a little older than its file, and windows may overlap by a step of the clock.
constexpr int64_t kTimeSlack = kSecond;

// Warns once of each thing, with the name of the file in front.
class FileLog final : public Log {
 public:
  FileLog(std::set<std::string>& given, Log& log) : given_(given), log_(log) {}

  void SetPath(absl::string_view path) { path_ = ToPrintable(path); }
  void Write(LogLevel level, absl::string_view message) override {
    const auto [text, is_new] = given_.insert(absl::StrCat(path_, ": ", message));
    if (is_new) log_.Write(level, *text);
  }

 private:
  std::set<std::string>& given_;
  Log& log_;
  std::string path_;
};

// An unfinished file's is that of the name that it will get.
std::string SuffixOf(absl::string_view path) {
  const std::string finished = FinishedPathOf(path);
  if (!finished.empty()) path = finished;
  return absl::AsciiStrToLower(path.substr(std::min(path.rfind('.'), path.size())));
}

}  // namespace

// One pass over the files.
class Inputs::Reading {
 public:
  Reading(Inputs& inputs, const Selection& selection, BatchSink sink, Log& log)
      : inputs_(inputs),
        selection_(selection),
        sink_(sink),
        log_(log),
        file_log_(inputs.warnings_, log),
        coverage_(inputs.time()) {}

  ExitCode Run() {
    std::vector<const InputFile*> wanted;
    for (const InputFile& file : inputs_.files_) {
      if (MayHold(file.time, selection_.time)) wanted.push_back(&file);
    }
    bool has_usable_file = wanted.size() < inputs_.files_.size();
    ReadAhead files(wanted, selection_.keeps_jvm_events ? JvmEvents::kKept : JvmEvents::kSkipped);
    for (const InputFile* file : wanted) has_usable_file |= Read(*file, files);
    for (auto& [process, snapshot] : snapshots_) Emit(snapshot);
    if (has_samples_) return ExitCode::kOk;
    if (!has_usable_file) {
      log_.Error("no input could be read");
      return ExitCode::kNoInput;
    }
    log_.Error(absl::StrCat("no samples are selected; the inputs cover\n",
                            coverage_.Describe(selection_)));
    return ExitCode::kNoSamples;
  }

 private:
  using ProcessKey = std::tuple<std::string, uint32_t, std::string>;
  struct LastRead {
    const InputFile* file = nullptr;
    int64_t end_ns = 0;
  };

  static ProcessKey KeyOf(const Source& source) {
    return {source.host, source.pid, source.program};
  }

  bool Read(const InputFile& file, ReadAhead& files) {
    file_log_.SetPath(file.path);
    if (inputs_.IsReplacedByAnother(file)) {
      file_log_.Warn("a later window has replaced it meanwhile");
      files.SkipNext();
      return false;
    }
    Selector selector(selection_, file_log_);
    std::optional<Symbolizer> symbolizer;
    if (selection_.symbols != nullptr) symbolizer.emplace(*selection_.symbols, log_);
    LabelRoots roots(selection_.group_by);
    const auto take = [&](Batch& batch) {
      if (symbolizer) symbolizer->Apply(batch);
      if (!has_samples_) coverage_.Add(batch);
      if (!selector.Apply(batch)) return;
      if (!selection_.group_by.empty()) roots.Apply(batch);
      if (batch.is_snapshot) return KeepIfLatest(batch);
      WarnOfOverlap(file, batch);
      Emit(batch);
    };
    const Status status = files.ReadNext(take, file_log_);
    if (!status.ok()) {
      file_log_.Warn(IdentityOf(file.ReadablePath()) ? status.message()
                                                     : "it was deleted before it could be read");
    }
    return status.ok();
  }

  void KeepIfLatest(Batch& snapshot) {
    Batch& latest = snapshots_[KeyOf(*snapshot.source)];
    if (latest.source == nullptr || snapshot.end_ns >= latest.end_ns) latest = std::move(snapshot);
  }

  // Both are read, since two selections from one recording overlap too, and share no sample.
  void WarnOfOverlap(const InputFile& file, const Batch& batch) {
    if (batch.source->pid == 0 || batch.start_ns == 0 || has_warned_of_overlap_) return;
    for (const EngineInfo& engine : batch.source->engines) {
      LastRead& last = last_read_[{KeyOf(*batch.source), engine.kind}];
      const int64_t shared_ns = std::min(last.end_ns, batch.end_ns) - batch.start_ns;
      if (last.file != nullptr && last.file != &file &&
          shared_ns > std::min(kTimeSlack, (batch.end_ns - batch.start_ns) / 2)) {
        has_warned_of_overlap_ = true;
        return file_log_.Warn(
            absl::StrCat("it covers the same time of ", DescribeProcess(*batch.source), " as ",
                         ToPrintable(last.file->path), "; samples that are in both count twice"));
      }
      if (batch.end_ns > last.end_ns) last = {&file, batch.end_ns};
    }
  }

  void Emit(Batch& batch) {
    has_samples_ = has_samples_ || std::any_of(batch.samples.begin(), batch.samples.end(),
                                               [](const Sample& sample) {
                                                 return sample.kind != EventKind::kNativeFree;
                                               });
    sink_(batch);
  }

  Inputs& inputs_;
  const Selection& selection_;
  BatchSink sink_;
  Log& log_;
  FileLog file_log_;
  Coverage coverage_;
  std::map<ProcessKey, Batch> snapshots_;
  std::map<std::pair<ProcessKey, EventKind>, LastRead> last_read_;
  bool has_samples_ = false;
  bool has_warned_of_overlap_ = false;
};

StatusOr<Inputs> Inputs::Find(const std::vector<std::string>& paths, Log& log) {
  Inputs inputs;
  inputs.files_ = FindInputFiles(paths, log);
  if (inputs.files_.empty()) return Failure("there is no input to read");
  return inputs;
}

TimeRange Inputs::time() const {
  TimeRange all;
  for (const InputFile& file : files_) all.Widen(file.time);
  return all;
}

StatusOr<int64_t> Inputs::ParseTime(absl::string_view text, absl::TimeZone zone) const {
  return ParseMoment(text, time(), zone);
}

StatusOr<Selection> Inputs::Select(const Arguments& arguments, absl::TimeZone zone) const {
  return ParseSelection(arguments, time(), zone);
}

void Inputs::LeaveOutResults(const std::string& output, Log& log) {
  std::set<FileIdentity> results;
  std::vector<absl::string_view> views = SelectableEvents();
  views.emplace_back();
  for (const absl::string_view event : views) {
    if (const auto identity = IdentityOf(PathOfView(output, event))) results.insert(*identity);
  }
  const auto is_result = [&](const InputFile& file) {
    return !file.is_named && results.contains(file.identity);
  };
  const auto is_lookalike = [&](const InputFile& file) {
    return !is_result(file) && SuffixOf(file.path) == SuffixOf(output);
  };
  if (std::all_of(files_.begin(), files_.end(), is_result) ||
      std::any_of(files_.begin(), files_.end(), is_lookalike)) {
    return;
  }
  std::erase_if(files_, [&](const InputFile& file) {
    if (!is_result(file)) return false;
    log.Warn(absl::StrCat(ToPrintable(file.path), ": taken for an earlier result, and not read"));
    return true;
  });
}

bool Inputs::Has(const std::string& path) const {
  const std::optional<FileIdentity> identity = IdentityOf(path);
  return std::any_of(files_.begin(), files_.end(),
                     [&](const InputFile& file) { return file.identity == identity; });
}

ExitCode Inputs::Read(const Selection& selection, BatchSink sink, Log& log) {
  WarnOfMixedFolders(log);
  if (!selection.slower_than_ns) return Reading(*this, selection, sink, log).Run();

  // A span is recorded at its end, after its samples. Bad files are reported by the second pass.
  const auto slow = std::make_shared<SlowSpans>(*selection.slower_than_ns);
  std::vector<const InputFile*> wanted;
  for (const InputFile& file : files_) {
    if (MayHold(file.time, selection.time)) wanted.push_back(&file);
  }
  ReadAhead files(wanted);
  FileLog file_log(warnings_, log);
  for (const InputFile* file : wanted) {
    file_log.SetPath(file->path);
    files.ReadNext([&](Batch& batch) { slow->Add(batch); }, file_log).IgnoreError();
  }
  slow->Finish();
  if (!slow->has_seen_spans()) {
    log.Error(
        "--slower-than: the inputs have no spans; the program reports them through prof.h or "
        "prof.jar, and only JFR files keep them");
    return ExitCode::kNoSamples;
  }
  Selection within = selection;
  within.slow_spans = slow;
  return Reading(*this, within, sink, log).Run();
}

// Other formats need not say which process they are of, so their overlaps cannot be seen.
void Inputs::WarnOfMixedFolders(Log& log) {
  const auto find = [&](bool is_jfr) {
    return std::find_if(files_.begin(), files_.end(), [&](const InputFile& file) {
      if (!is_jfr && IsSeparateJournal(file.path)) return false;
      return !file.is_named && (SuffixOf(file.path) == ".jfr") == is_jfr;
    });
  };
  if (find(true) == files_.end() || find(false) == files_.end()) return;
  FileLog file_log(warnings_, log);
  file_log.SetPath(find(false)->path);
  file_log.Warn(
      "it is read along with the JFR files; if it was made from them, samples count twice");
}

// Under a fixed name, the unfinished file that we hold may have taken its place, or one that was
// made from a journal that we hold.
bool Inputs::IsReplacedByAnother(const InputFile& file) const {
  const std::optional<FileIdentity> now = IdentityOf(file.path);
  return file.held == nullptr && now && now != file.identity &&
         std::any_of(files_.begin(), files_.end(), [&](const InputFile& other) {
           const bool has_ended =
               IsSeparateJournal(other.path) && IdentityOf(other.path) != other.identity;
           return other.held != nullptr && (other.identity == now || has_ended);
         });
}

}  // namespace prof
