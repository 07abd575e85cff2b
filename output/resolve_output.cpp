// ResolveOutput, which output/window_writer.h declares.

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include "base/text.h"
#include "output/default_folder.h"
#include "output/file_pattern.h"
#include "output/files.h"
#include "output/formats.h"
#include "output/window_writer.h"

namespace prof {
namespace {

// Of NAME_MAX, leaving room for a temporary name, a pid and a growing sequence number.
constexpr size_t kMaxNameBytes = 220;

StatusOr<const Format*> ChooseFormat(const OutputSettings& settings) {
  if (!settings.format.empty()) return FormatNamed(settings.format);
  if (!settings.file.empty()) return FormatOfFile(settings.file);
  return FormatNamed(settings.rotates ? kJfrFormat : kCollapsedFormat);
}

Status CheckPattern(const std::string& pattern, const Surroundings& surroundings) {
  const StatusOr<FileName> name = ExpandPattern(pattern, surroundings, Occasion{});
  if (!name.ok()) return name.status();
  const std::string& path = name->path;
  const absl::string_view base_name = BaseNameOf(path);
  if (base_name.empty()) return Failure("it names a folder; add a file's name");
  if (base_name.size() > kMaxNameBytes) {
    return Failure(absl::StrCat("the file's name is longer than ", kMaxNameBytes, " bytes"));
  }
  const TargetKind kind = KindOfTarget(path);
  if (kind == TargetKind::kUnusable) return UnusableTargetError(path);
  if (kind == TargetKind::kFile) return CheckWritableFolder(FolderOf(path));
  return access(path.c_str(), W_OK) == 0 ? OkStatus() : FileError("write", path);
}

Status Resolve(OutputSettings& settings, const Surroundings& surroundings) {
  const StatusOr<const Format*> chosen = ChooseFormat(settings);
  if (!chosen.ok()) return chosen.status();
  const Format& format = **chosen;
  settings.format = std::string(format.name);

  if (settings.file.empty() && !settings.rotates) {
    if (format.is_text) return OkStatus();
    return Failure(absl::StrCat(format.name, " is not text, so it needs a file; add file=profile",
                                format.suffixes[0]));
  }
  if (settings.file.empty()) {
    StatusOr<std::string> pattern = DefaultPattern(format, surroundings);
    if (!pattern.ok()) return pattern.status();
    settings.file = *std::move(pattern);
    if (settings.retention.bytes == 0) settings.folder_limit = kDefaultFolderLimit;
  } else if (!absl::StartsWith(settings.file, "/")) {
    settings.file = absl::StrCat(EscapePattern(absl::StripSuffix(surroundings.start_folder, "/")),
                                 "/", absl::StripPrefix(settings.file, "./"));
  }
  return CheckPattern(settings.file, surroundings);
}

}  // namespace

StatusOr<OutputSettings> ResolveOutput(OutputSettings settings, const Surroundings& surroundings) {
  const std::string as_given = settings.file;
  Status status = Resolve(settings, surroundings);
  if (status.ok()) return settings;
  if (as_given.empty()) return status;
  return Status(absl::StrCat("file=", ToPrintable(as_given), ": ", status.message()),
                status.error());
}

}  // namespace prof
