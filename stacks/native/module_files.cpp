#include "stacks/native/module_files.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <sys/auxv.h>

#include <utility>

#include "base/proc_text.h"
#include "binary/debug_files.h"
#include "host/own_file.h"

namespace prof {
namespace {

// With no build id to go by, the extent of the code has to do.
std::unique_ptr<ElfFile> OpenIfSame(const std::string& path, const Module& module) {
  std::unique_ptr<ElfFile> file = ElfFile::Open(path);
  if (file == nullptr || file->BuildId() != module.build_id) return nullptr;
  const AddressRange code = file->Code();
  const bool is_same =
      code.begin + module.bias == module.code.begin && code.end + module.bias == module.code.end;
  return is_same ? std::move(file) : nullptr;
}

// A link to the file that is mapped at `address`. Following it takes CAP_CHECKPOINT_RESTORE.
std::string LinkToMapping(uintptr_t address) {
  const std::string maps = ReadProcFile("/proc/self/maps").value_or("");
  for (const absl::string_view line : absl::StrSplit(maps, '\n')) {
    const std::pair<absl::string_view, absl::string_view> ends =
        absl::StrSplit(line.substr(0, line.find(' ')), '-');
    AddressRange range;
    if (absl::SimpleHexAtoi(ends.first, &range.begin) &&
        absl::SimpleHexAtoi(ends.second, &range.end) && range.Contains(address)) {
      return absl::StrCat("/proc/self/map_files/", absl::Hex(range.begin), "-",
                          absl::Hex(range.end));
    }
  }
  return "";
}

std::unique_ptr<ElfFile> OpenFile(const Module& module) {
  const uintptr_t vdso = getauxval(AT_SYSINFO_EHDR);
  if (module.code.Contains(vdso)) return ElfFile::InMemory(vdso);
  if (const uintptr_t kept = KeptFileOf(module.code)) {
    std::unique_ptr<ElfFile> file = ElfFile::InMemory(kept);
    if (file != nullptr && file->BuildId() == module.build_id) return file;
  }
  if (std::unique_ptr<ElfFile> file = OpenIfSame(module.path, module)) return file;
  // These links still lead to a file that has been deleted or replaced.
  return OpenIfSame(module.is_program ? "/proc/self/exe" : LinkToMapping(module.code.begin),
                    module);
}

}  // namespace

ModuleFiles OpenModuleFiles(const Module& module) {
  ModuleFiles files{OpenFile(module)};
  files.debug_file = files.file != nullptr ? OpenDebugFile(*files.file, module.path)
                                           : OpenDebugFileById(module.build_id);
  return files;
}

}  // namespace prof
