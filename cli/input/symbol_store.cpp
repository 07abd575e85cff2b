#include "cli/input/symbol_store.h"

#include <absl/strings/str_cat.h>

#include <filesystem>
#include <utility>

#include "base/text.h"

namespace prof {
namespace {

constexpr int kHasSymbols = 1;
constexpr int kHasDwarf = 2;

}  // namespace

StatusOr<std::shared_ptr<SymbolStore>> SymbolStore::Open(const std::vector<std::string>& paths) {
  namespace fs = std::filesystem;
  auto store = std::make_shared<SymbolStore>();
  for (const std::string& path : paths) {
    std::error_code error;
    bool has_file = store->Add(path);
    if (fs::is_directory(path, error)) {
      for (fs::recursive_directory_iterator
               entry(path, fs::directory_options::skip_permission_denied, error),
           end;
           !error && entry != end; entry.increment(error)) {
        if (std::error_code gone; entry->is_regular_file(gone))
          has_file |= store->Add(entry->path());
      }
    }
    if (error || !has_file) {
      return Failure(
          absl::StrCat("--symbols ", Excerpt(path), ": ",
                       error ? error.message() : "there is no ELF file with a build id"));
    }
  }
  return store;
}

bool SymbolStore::Add(const std::string& path) {
  const std::unique_ptr<ElfFile> file = ElfFile::Open(path);
  const std::string build_id = file != nullptr ? file->BuildId() : "";
  if (build_id.empty()) return false;
  const int detail = (file->FindSectionOfType(SHT_SYMTAB) != nullptr ? kHasSymbols : 0) +
                     (file->FindSection(".debug_info") != nullptr ? kHasDwarf : 0);
  // A stripped copy has nothing that the profile lacks.
  if (detail > 0 && detail > builds_[build_id].detail) builds_[build_id] = {path, detail};
  return true;
}

void SymbolStore::Load(Build& build, Log& log) {
  if (std::unique_ptr<ElfFile> file = ElfFile::Open(build.path)) {
    build.symbols = std::make_unique<SymbolTable>(std::move(file), nullptr);
  }
  if ((build.detail & kHasDwarf) == 0) return;
  if (StatusOr<std::unique_ptr<DebugInfo>> lines = DebugInfo::Open(build.path); lines.ok()) {
    build.lines = std::move(*lines);
  } else {
    log.Warn(absl::StrCat(ToPrintable(build.path),
                          " gives no lines or inlined frames: ", lines.status().message()));
  }
}

std::vector<SourceFrame> SymbolStore::FramesAt(const std::string& build_id, uint64_t address,
                                               Log& log) {
  Build& build = builds_.at(build_id);
  if (!std::exchange(build.is_loaded, true)) Load(build, log);
  std::vector<SourceFrame> frames =
      build.lines ? build.lines->FramesAt(address) : std::vector<SourceFrame>();
  // The name that the agent would have given, so that such profiles compare.
  const std::optional<Symbol> symbol = build.symbols ? build.symbols->Find(address) : std::nullopt;
  if (symbol && !symbol->name.empty() && !symbol->is_plt_entry) {
    if (frames.empty()) frames.emplace_back();
    frames.back().symbol = symbol->name;
  }
  return frames;
}

void SymbolStore::ReportMissing(const std::string& library, const std::string& build_id, Log& log) {
  if (!missing_.insert(build_id).second) return;
  log.Warn(absl::StrCat("--symbols has no symbols for ", Excerpt(library), " with the build id ",
                        Excerpt(build_id)));
}

}  // namespace prof
