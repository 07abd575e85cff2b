#include "stacks/native/roots.h"

#include <elf.h>
#include <sys/auxv.h>

#include <cstddef>

#include "base/safe_memory.h"
#include "binary/eh_frame.h"
#include "binary/machine_code.h"
#include "binary/unwind_rule.h"

namespace prof {

bool IsEntryCode(AddressRange uncovered, uintptr_t pc) noexcept {
  constexpr uintptr_t kLoaderSize = 128;
  constexpr uintptr_t kProgramSize = 48;  // Other code without rules follows it closely.
  const auto starts_at = [&](uintptr_t entry, uintptr_t size) {
    return uncovered.Contains(entry) && pc - entry < size;
  };
  const uintptr_t loader = getauxval(AT_BASE);
  return starts_at(getauxval(AT_ENTRY), kProgramSize) ||
         (loader != 0 &&
          starts_at(loader + SafeLoad(loader + offsetof(Elf64_Ehdr, e_entry)), kLoaderSize));
}

const char* RootNameAt(const ModuleCode& module, uintptr_t pc) noexcept {
  const std::optional<Fde> fde = FindFde(module.eh_frame_hdr, pc);
  if (!fde) {
    const AddressRange uncovered = FindUncoveredCode(module.eh_frame_hdr, module.code, pc);
    return IsEntryCode(uncovered, pc) ? "_start" : CloneCallBefore(pc);
  }
  if (fde->function.begin == getauxval(AT_ENTRY) || IsEntryCode(fde->function, pc)) {
    return "_start";
  }
  const std::optional<UnwindRule> rule = UnwindRule::At(*fde, pc);
  return rule && rule->is_outermost() ? CloneCallBefore(fde->function.begin) : nullptr;
}

}  // namespace prof
