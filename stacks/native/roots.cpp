#include "stacks/native/roots.h"

#include <elf.h>
#include <sys/auxv.h>

#include <cstddef>

#include "base/safe_memory.h"
#include "binary/eh_frame.h"
#include "binary/machine_code.h"
#include "binary/unwind_rule.h"

namespace prof {

bool IsLoaderStart(AddressRange uncovered, uintptr_t pc) noexcept {
  constexpr uintptr_t kMaxSize = 128;
  const uintptr_t loader = getauxval(AT_BASE);
  if (loader == 0) return false;
  const uintptr_t entry = loader + SafeLoad(loader + offsetof(Elf64_Ehdr, e_entry));
  return uncovered.Contains(entry) && pc - entry < kMaxSize;
}

const char* RootNameAt(const ModuleCode& module, uintptr_t pc) noexcept {
  const std::optional<Fde> fde = FindFde(module.eh_frame_hdr, pc);
  if (!fde) {
    const AddressRange uncovered = FindUncoveredCode(module.eh_frame_hdr, module.code, pc);
    return IsLoaderStart(uncovered, pc) ? "_start" : CloneCallBefore(pc);
  }
  if (fde->function.begin == getauxval(AT_ENTRY) || IsLoaderStart(fde->function, pc)) {
    return "_start";
  }
  const std::optional<UnwindRule> rule = UnwindRule::At(*fde, pc);
  return rule && rule->is_outermost() ? CloneCallBefore(fde->function.begin) : nullptr;
}

}  // namespace prof
