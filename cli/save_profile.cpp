#include "cli/save_profile.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <vector>

#include "base/text.h"
#include "base/units.h"
#include "cli/input/scratch_file.h"
#include "cli/report/add_up.h"
#include "cli/report/merged_jfr.h"
#include "cli/report/ranking.h"
#include "control/option_syntax.h"
#include "control/option_table.h"
#include "control/option_values.h"
#include "control/parse_options.h"
#include "output/event_views.h"
#include "output/formats.h"
#include "output/output_file.h"

namespace prof {
namespace {

bool IsStdout(absl::string_view file) {
  return file.empty() || file == "-" || file == "/dev/stdout";
}

bool IsTerminal(const std::string& stream) {
  struct stat status{};
  // To open a FIFO and close it again would end its reader.
  if (stat(stream.c_str(), &status) != 0 || !S_ISCHR(status.st_mode)) return false;
  return isatty(Descriptor(open(stream.c_str(), O_WRONLY | O_NOCTTY | O_NONBLOCK)).get()) != 0;
}

// Null for the table.
StatusOr<const Format*> FormatOf(const OutputSettings& output) {
  if (!output.format.empty()) return FormatNamed(output.format);
  if (IsStdout(output.file)) return nullptr;
  StatusOr<const Format*> format = FormatOfFile(output.file);
  if (format.ok()) return format;
  return Failure(absl::StrCat(ToPrintable(output.file), ": ", format.status().message()));
}

Status InputInTheWay(absl::string_view path) {
  return Failure(absl::StrCat("cannot write ", ToPrintable(path),
                              ": it is one of the inputs; write elsewhere, or remove it first"));
}

// A file to write, or a stream.
struct Piece {
  std::string path;
  std::function<Status(ByteSink)> write;
};

// No file appears until all have been written.
Status WritePieces(const std::vector<Piece>& pieces, const Inputs* inputs, Terminal& terminal) {
  std::vector<std::unique_ptr<OutputFile>> files;
  for (const auto& [path, write] : pieces) {
    if (IsStdout(path)) return write([&](absl::string_view bytes) { terminal.Out(bytes); });
    if (inputs != nullptr && inputs->Has(path)) return InputInTheWay(path);
    auto file = OutputFile::Create(AbsolutePath(path), OutputFile::IfExists::kReplace, {});
    if (!file.ok()) return file.status();
    Status status = write([&](absl::string_view bytes) { (*file)->Append(bytes); });
    status.Update((*file)->status());
    if (!status.ok()) return status;
    files.push_back(*std::move(file));
  }
  for (size_t i = 0; i < files.size(); ++i) {
    if (Status status = files[i]->Commit(); !status.ok()) return status;
    terminal.Info(absl::StrCat("Wrote ", ToPrintable(pieces[i].path), " (",
                               ReadableSize(static_cast<double>(files[i]->size())), ")"));
  }
  return OkStatus();
}

ExitCode Conclude(const Status& status, Terminal& terminal) {
  return status.ok() ? ExitCode::kOk : Fail(terminal, ExitCode::kFailure, status.message());
}

ExitCode SaveJfr(const OutputSettings& output, BatchSource read, const Inputs* inputs,
                 Terminal& terminal) {
  const std::string& path = output.file;
  const bool is_file = !IsStdout(path) && KindOfTarget(path) == TargetKind::kFile;
  StatusOr<Descriptor> scratch =
      CreateScratchFile(is_file ? FolderOf(AbsolutePath(path)) : TemporaryFolder());
  if (!scratch.ok()) return Conclude(scratch.status(), terminal);
  MergedJfr jfr(*std::move(scratch), output.jfr);
  const ExitCode code = ReadDated(read, [&](Batch& batch) { jfr.Add(batch); });
  if (code != ExitCode::kOk) return code;
  if (!jfr.status().ok()) return Conclude(jfr.status(), terminal);
  if (jfr.uncounted() > 0) {
    terminal.Warn(
        absl::StrCat("there are too many samples for an event each, so tools other than "
                     "prof will miss about ",
                     jfr.uncounted(), "; pprof has no such limit"));
  }
  const Piece piece{path, [&](ByteSink sink) { return jfr.WriteTo(sink); }};
  return Conclude(WritePieces({piece}, inputs, terminal), terminal);
}

// Says where the files will not show what the user may expect.
TextStyle StyleFor(const Profile& profile, const Format& format, TextStyle style, Log& log) {
  if (!format.holds_one_event) return style;
  const bool has_snapshot = std::any_of(profile.processes().begin(), profile.processes().end(),
                                        [](const auto& process) { return process.snapshot_ns; });
  for (const EventView& view : ViewsOf(profile, format, style)) {
    const EventKind kind = view.style.event;
    if (IsSnapshotKind(kind) && !has_snapshot) {
      log.Warn(
          "there is no snapshot of what is still allocated; for all allocations, add -e alloc");
    } else if (IsSnapshotKind(kind) && profile.TallyOf(SpecOf(kind).engine).taken > 0) {
      log.Info("Showing what is still allocated; for all allocations, convert with -e alloc");
    }
    if (style.total && !HasWeights(profile, kind)) {
      log.Warn(absl::StrCat("some inputs have only counts of ", SpecOf(kind).name,
                            ", so samples are counted in spite of --total"));
      style.total = false;
    }
  }
  return style;
}

Status SaveViews(const Profile& profile, const Format& format, const OutputSettings& output,
                 const Inputs* inputs, Terminal& terminal) {
  const TextStyle style = StyleFor(profile, format, output.style, terminal);
  std::vector<Piece> pieces;
  if (IsStdout(output.file) || KindOfTarget(output.file) == TargetKind::kStream) {
    pieces.push_back({output.file, [&](ByteSink sink) {
                        WriteAllViews(profile, format, style, sink);
                        return OkStatus();
                      }});
  } else {
    for (const EventView& view : ViewsOf(profile, format, style)) {
      pieces.push_back({PathOfView(output.file, view.event), [&, view](ByteSink sink) {
                          format.write(profile, view.style, sink);
                          return OkStatus();
                        }});
    }
  }
  return WritePieces(pieces, inputs, terminal);
}

}  // namespace

std::vector<absl::string_view> FormatOptions() {
  std::vector<absl::string_view> names = NamesOf(OptionSpecs());
  std::erase_if(names, [](auto name) { return ParseOptions(name).config.format.empty(); });
  return names;
}

StatusOr<OutputSettings> OutputSettingsFrom(const Arguments& arguments) {
  // Any option would pass for the value of -o.
  const std::vector<absl::string_view> formats = FormatOptions();
  for (const std::string& value : arguments.All("output")) {
    for (const OptionItem& item : SplitOptions(value)) {
      if (std::find(formats.begin(), formats.end(), item.name) != formats.end()) continue;
      return Failure(absl::StrCat("there is no format '", Excerpt(item.name), "'; ",
                                  SuggestWord(item.name, formats)));
    }
  }
  const ParsedOptions parsed = ParseOptions(absl::StrCat("start,strict,", arguments.Options()));
  if (!parsed.status.ok()) return parsed.status;
  OutputSettings output = OutputSettingsFor(parsed.config);
  if (const StatusOr<const Format*> format = FormatOf(output); !format.ok()) return format.status();
  return output;
}

bool WritesJfr(const OutputSettings& output) {
  const Format* const format = FormatOf(output).value_or(nullptr);
  return format != nullptr && format->name == kJfrFormat;
}

Status CheckDestination(const OutputSettings& output, const Terminal& terminal) {
  const std::string& file = output.file;
  const TargetKind kind = IsStdout(file) ? TargetKind::kStream : KindOfTarget(file);
  if (kind == TargetKind::kUnusable || absl::EndsWith(file, "/")) return UnusableTargetError(file);
  const StatusOr<const Format*> format = FormatOf(output);
  if (!format.ok()) return format.status();
  if (kind == TargetKind::kFile) return CheckWritableFolder(FolderOf(AbsolutePath(file)));
  if (*format != nullptr && !(*format)->is_text &&
      (IsStdout(file) ? terminal.width() > 0 : IsTerminal(file))) {
    return Failure(absl::StrCat((*format)->name,
                                " is not text, so it cannot go to a terminal; add ", "-f profile",
                                (*format)->suffixes[0]));
  }
  return IsStdout(file) || access(file.c_str(), W_OK) == 0 ? OkStatus() : FileError("write", file);
}

ExitCode SaveProfile(const OutputSettings& output, BatchSource read, Terminal& terminal,
                     const Inputs* inputs) {
  const StatusOr<const Format*> chosen = FormatOf(output);
  if (!chosen.ok()) return Fail(terminal, ExitCode::kUsage, chosen.status().message());
  if (const Status status = CheckDestination(output, terminal); !status.ok()) {
    return Conclude(status, terminal);
  }
  if (inputs != nullptr && !IsStdout(output.file) && inputs->Has(output.file)) {
    return Conclude(InputInTheWay(output.file), terminal);
  }
  const Format* const format = *chosen;
  if (format != nullptr && format->name == kJfrFormat) {
    return SaveJfr(output, read, inputs, terminal);
  }
  Profile profile(kMostProfileBytes, format != nullptr ? format->time_axis : TimeAxis::kNone);
  if (const ExitCode code = AddUp(read, profile, terminal); code != ExitCode::kOk) return code;
  if (format != nullptr) {
    return Conclude(SaveViews(profile, *format, output, inputs, terminal), terminal);
  }
  PrintRankings(profile, {.style = output.style}, absl::LocalTimeZone(), terminal);
  return ExitCode::kOk;
}

Status SaveFile(const std::string& path, absl::FunctionRef<void(ByteSink)> write,
                Terminal& terminal) {
  const Piece piece{path, [&](ByteSink sink) {
                      write(sink);
                      return OkStatus();
                    }};
  return WritePieces({piece}, nullptr, terminal);
}

}  // namespace prof
