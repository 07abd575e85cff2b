#include "stacks/native/native_walker.h"

#include "binary/debug_frame.h"
#include "binary/eh_frame.h"
#include "binary/machine_code.h"
#include "binary/unwind_rule.h"
#include "stacks/native/frame_search.h"
#include "stacks/native/function_code.h"
#include "stacks/native/roots.h"
#include "stacks/native/rule_cache.h"

namespace prof {
namespace {

NativeWalkEnd Broken(const char* reason) noexcept { return {NativeWalkEnd::kBroken, reason}; }

NativeWalkEnd EndFor(StepResult result) noexcept {
  switch (result) {
    case StepResult::kOutermost:
      return {NativeWalkEnd::kRoot};
    case StepResult::kNoRule:
      return Broken("[broken: no unwind rule]");
    case StepResult::kBadRule:
      return Broken("[broken: bad unwind rule]");
    case StepResult::kUnknownRegister:
      return Broken("[broken: unknown register]");
    default:
      return Broken("[broken: bad stack pointer]");
  }
}

// One walk. The rarer steps are kept out of line, so that their stack needs do not add up.
class Cursor {
 public:
  Cursor(const Modules& modules, RuleCache& cache, AddressRange foreign_code,
         Registers& registers) noexcept
      : modules_(modules), cache_(cache), foreign_code_(foreign_code), registers_(registers) {}

  NativeWalkEnd Walk(UnwindMethod method, FrameList& frames) noexcept {
    for (bool is_first = true;; is_first = false) {
      if (foreign_code_.Contains(registers_.pc())) return {NativeWalkEnd::kForeignCode};
      // A call may be the last instruction of its function.
      const uintptr_t pc = registers_.pc() - (registers_.interrupted() ? 0 : 1);
      if (!module_.code.Contains(pc) && !EnterModuleAt(pc)) {
        return Broken("[broken: bad return address]");
      }
      if (!frames.Add({pc, module_.tag, RawFrameKind::kNative})) return {NativeWalkEnd::kFull};

      // With a link register, a leaf has no frame even where frame pointers are kept.
      if (method == UnwindMethod::kFramePointers &&
          !(Registers::kHasLink && registers_.interrupted())) {
        if (StepByFramePointer(registers_)) continue;
        if (is_first) return Broken("[broken: no frame pointer]");
        // libc's outermost frames seldom keep a frame pointer, even where the program does.
        method = UnwindMethod::kUnwindTables;
      }
      CompactRule rule;
      const bool is_cached = module_.module_id != 0 && cache_.Find(pc, module_.module_id, rule);
      StepResult result = is_cached ? rule.Step(registers_) : StepByTables(pc);
      if (result == StepResult::kNoRule) result = StepWithoutRule(pc);
      if (result == StepResult::kUnknownRegister && !registers_.Has(Registers::kSp)) {
        result = StepWithoutSp(pc);
      } else if (result == StepResult::kUnknownRegister &&
                 method == UnwindMethod::kTablesAndSearch) {
        result = StepBySearch(pc, frames);
      }
      if (result != StepResult::kStepped) return EndFor(result);
    }
  }

 private:
  // False if `pc` does not seem to be code. Some is in no module: a JIT compiler's, for one.
  bool EnterModuleAt(uintptr_t pc) noexcept {
    module_ = modules_.FindCode(pc).value_or(ModuleCode{});
    return module_.tag != 0 || registers_.interrupted() || FollowsCall(registers_.pc());
  }

  std::optional<Fde> FindEntry(uintptr_t pc) const noexcept {
    std::optional<Fde> fde = FindFde(module_.eh_frame_hdr, pc);
    const DebugFrame* const more = fde ? nullptr : modules_.RulesOf(module_.module_id);
    if (more != nullptr) fde = more->Find(pc);
    return fde;
  }

  [[gnu::noinline]] StepResult StepByTables(uintptr_t pc) noexcept {
    const std::optional<Fde> fde = FindEntry(pc);
    if (!fde) return StepResult::kNoRule;
    const std::optional<UnwindRule> rule = UnwindRule::At(*fde, pc);
    if (!rule) return StepResult::kBadRule;
    const std::optional<CompactRule> compact = CompactRule::From(*rule);
    if (!compact) return rule->Step(registers_);
    // If the module went away meanwhile, its tables read as zeros and the rule may be wrong.
    if (module_.module_id != 0 && IsStillLoaded(pc)) cache_.Add(pc, module_.module_id, *compact);
    return compact->Step(registers_);
  }

  [[gnu::noinline]] StepResult StepWithoutSp(uintptr_t pc) noexcept {
    const std::optional<Fde> fde = FindEntry(pc);
    if (!fde || !registers_.Has(Registers::kFp)) return StepResult::kUnknownRegister;
    const FrameSize size = ReadFrameSize(fde->function, pc);
    if (!size.is_exact) return StepResult::kUnknownRegister;
    registers_.Set(Registers::kSp, registers_.fp() - size.bytes);
    return StepByTables(pc);
  }

  [[gnu::noinline]] StepResult StepWithoutLink(const Fde& fde, const UnwindRule& rule, uintptr_t pc,
                                               FrameList& frames) noexcept {
    const std::optional<LostCaller> caller =
        SearchCaller(fde.function, registers_.sp() + rule.cfa_offset, modules_, foreign_code_);
    if (!caller) return StepResult::kUnknownRegister;
    registers_.Set(Registers::kFp, caller->fp);
    if (caller->pc != 0) {
      registers_.Set(Registers::kLink, caller->pc);
      return StepByTables(pc);
    }
    // If the list is full, the next frame ends the walk.
    static_cast<void>(frames.Add(RawFrame::Synthetic(kUnknownNativeFrames)));
    return StepByFramePointer(registers_) ? StepResult::kStepped : StepResult::kUnknownRegister;
  }

  [[gnu::noinline]] StepResult StepBySearch(uintptr_t pc, FrameList& frames) noexcept {
    const std::optional<Fde> fde = FindEntry(pc);
    if (!fde || registers_.Has(Registers::kFp)) return StepResult::kUnknownRegister;
    if (Registers::kHasLink && registers_.interrupted()) {
      const std::optional<UnwindRule> rule = UnwindRule::At(*fde, pc);
      if (rule && rule->saved[Registers::kPc].kind == UnwindRule::kInRegister) {
        return StepWithoutLink(*fde, *rule, pc, frames);
      }
    }
    const std::optional<uintptr_t> fp =
        SearchFramePointer(fde->function, pc, registers_.sp(), modules_, foreign_code_);
    if (!fp) return StepResult::kUnknownRegister;
    registers_.Set(Registers::kFp, *fp);
    return StepByTables(pc);
  }

  bool IsStillLoaded(uintptr_t pc) const noexcept {
    const std::optional<ModuleCode> module = modules_.FindCode(pc);
    return module && module->module_id == module_.module_id;
  }

  [[gnu::noinline]] StepResult StepWithoutRule(uintptr_t pc) noexcept {
    const AddressRange uncovered = FindUncoveredCode(module_.eh_frame_hdr, module_.code, pc);
    if (IsEntryCode(uncovered, pc)) return StepResult::kOutermost;
    if (StepOutOfHandler(registers_)) return StepResult::kStepped;
    if (module_.tag != 0 && CloneCallBefore(pc) != nullptr && IsNewThread(registers_)) {
      return StepResult::kOutermost;
    }
    const auto is_code = [this](uintptr_t address) {
      return foreign_code_.Contains(address) || modules_.FindCode(address).has_value();
    };
    return StepByGuess(uncovered, registers_, is_code) ? StepResult::kStepped : StepResult::kNoRule;
  }

  const Modules& modules_;
  RuleCache& cache_;
  const AddressRange foreign_code_;
  Registers& registers_;
  ModuleCode module_;  // That of the current frame.
};

}  // namespace

struct NativeWalker::State {
  explicit State(const Modules& all_modules) : modules(all_modules) {}

  const Modules& modules;
  RuleCache cache;
};

NativeWalker::NativeWalker(const Modules& modules) : state_(std::make_unique<State>(modules)) {}
NativeWalker::~NativeWalker() = default;

NativeWalkEnd NativeWalker::Walk(Registers& registers, UnwindMethod method,
                                 AddressRange foreign_code, FrameList& frames) const noexcept {
  if (!registers.Has(Registers::kPc) || !registers.Has(Registers::kSp)) {
    return EndFor(StepResult::kUnknownRegister);
  }
  const NativeWalkEnd end =
      Cursor(state_->modules, state_->cache, foreign_code, registers).Walk(method, frames);
  if (!registers.interrupted()) {
    registers.KeepOnly(kCalleeSavedMask | Registers::Bit(Registers::kPc) |
                       Registers::Bit(Registers::kSp));
  }
  return end;
}

}  // namespace prof
