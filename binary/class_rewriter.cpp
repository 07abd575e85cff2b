#include "binary/class_rewriter.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "binary/class_code.h"
#include "binary/class_constructor.h"
#include "binary/class_probe.h"
#include "binary/class_tables.h"

namespace prof {
namespace {

bool HasProbe(const ClassFile& file, const MethodCode& code, const MethodProbe& probe) {
  using enum JavaInstruction::Opcode;
  const ProbeMethod& wanted = probe.kind == ProbeKind::kTimer ? kProbeExit : kProbeCount;
  const auto is_call = [&](const JavaInstruction& site, const JavaInstruction& call) {
    if (call.opcode != kInvokeStatic || (site.opcode != kLdc && site.opcode != kLdcW)) return false;
    const ClassFile::Member callee = file.MemberAt(ClassReader(call.operands).U2());
    ClassReader index(site.operands);
    return callee.owner == kProbeClass && callee.name == wanted.name &&
           file.IntegerAt(site.opcode == kLdc ? index.U1() : index.U2()) == probe.site;
  };
  return std::ranges::adjacent_find(code.instructions, is_call) != code.instructions.end();
}

class MethodRewriter {
 public:
  MethodRewriter(const ClassFile& file, const ClassMethod& method, const MethodCode& code,
                 const MethodProbe& probe, ConstantWriter& constants)
      : file_(file),
        method_(method),
        code_(code),
        instructions_(code.instructions),
        probe_(probe),
        constants_(constants),
        is_widened_(instructions_.size()) {}

  // The body of the new Code attribute.
  StatusOr<std::string> Rewrite() && {
    constexpr int kTimerStack = 6;  // An exception, two longs and an int.
    const int max_stack = code_.max_stack + (is_timer() ? kTimerStack : 1);
    const int max_locals = code_.max_locals + (is_timer() ? 2 : 0);
    if (std::max(max_stack, max_locals) > UINT16_MAX) return Failure("its frame is too large");
    if (Status status = FindStates(); !status.ok()) return status;
    AssembleProbes();
    if (Status status = LayOut(); !status.ok()) return status;
    WriteInstructions();
    if (Status status = MoveHandlers(); !status.ok()) return status;
    AddHandlers();
    if (bytecode_.size() > probe_.most_bytes || handler_count() > UINT16_MAX) return TooLarge();
    StatusOr<std::string> tables = MoveTables();
    if (!tables.ok()) return tables;
    if (constants_.is_full()) return Failure("its class has no room for more constants");
    return absl::StrCat(U2(max_stack), U2(max_locals), U4(bytecode_.size()), bytecode_,
                        U2(handler_count()), handlers_, *tables);
  }

 private:
  using enum JavaInstruction::Opcode;

  bool is_timer() const { return probe_.kind == ProbeKind::kTimer; }
  size_t handler_count() const { return handlers_.size() / 8; }
  Status TooLarge() const {
    return Failure(absl::StrCat("with a probe it would be over ", probe_.most_bytes,
                                " bytes long, which is too large for the JVM",
                                probe_.most_bytes < UINT16_MAX ? " to compile" : ""));
  }

  Status FindStates() {
    if (is_timer() && StartsUninitialized(file_, method_)) {
      StatusOr<std::vector<ThisState>> states = FollowThis(file_, code_);
      if (!states.ok()) return states.status();
      states_ = *std::move(states);
    } else {
      // A counter adds no handler, as if there were nothing to cover.
      states_.assign(instructions_.size(),
                     is_timer() ? ThisState::kInitialized : ThisState::kUnreached);
    }
    return OkStatus();
  }

  void AssembleProbes() {
    const auto call = [&](const ProbeMethod& callee) {
      return U1(kInvokeStatic) + U2(constants_.Method(kProbeClass, callee.name, callee.descriptor));
    };
    const auto with_start = [start = code_.max_locals](uint8_t opcode) {
      return start <= UINT8_MAX ? U1(opcode) + U1(start) : U1(kWide) + U1(opcode) + U2(start);
    };
    const std::string site = U1(kLdcW) + U2(constants_.Integer(probe_.site));
    if (!is_timer()) {
      entry_ = site + call(kProbeCount);
      return;
    }
    entry_ = call(kProbeEnter) + with_start(kLstore);
    exit_ = with_start(kLload) + U1(kLdc2W) + U2(constants_.Long(probe_.threshold_ns)) + site;
    exit_ += call(kProbeExit);
  }

  size_t SizeAt(size_t index, uint32_t offset) const {
    const JavaInstruction& instruction = instructions_[index];
    if (instruction.is_switch()) return 1 + SwitchPadding(offset) + instruction.operands.size();
    if (is_widened_[index]) return 5;
    return instruction.bytes.size() + (instruction.returns() ? exit_.size() : 0);
  }

  int64_t Distance(size_t from, size_t to) const {
    return int64_t{moves_.labels[to]} - moves_.labels[from];
  }

  // Widening one jump may put another's target out of reach.
  Status LayOut() {
    for (bool is_settled = false; !is_settled;) {
      moves_.labels = {static_cast<uint32_t>(entry_.size())};
      for (size_t i = 0; i < instructions_.size(); ++i)
        moves_.labels.push_back(moves_.labels[i] + SizeAt(i, moves_.labels[i]));
      if (moves_.labels.back() > probe_.most_bytes) return TooLarge();
      is_settled = true;
      for (size_t i = 0; i < instructions_.size(); ++i) {
        const JavaInstruction& jump = instructions_[i];
        if (!jump.is_near_jump() || is_widened_[i]) continue;
        if (std::in_range<int16_t>(Distance(i, jump.targets[0]))) continue;
        // A jump around a far one would need a stack map where the class has none.
        if (jump.opcode != kGoto && jump.opcode != kJsr)
          return Failure("it is too large: a conditional jump would no longer reach its target");
        is_widened_[i] = true;
        is_settled = false;
      }
    }
    return OkStatus();
  }

  void WriteInstructions() {
    bytecode_ = entry_;
    for (size_t i = 0; i < instructions_.size(); ++i) {
      const JavaInstruction& instruction = instructions_[i];
      if (instruction.returns()) bytecode_ += exit_;
      if (instruction.targets.empty()) {
        absl::StrAppend(&bytecode_, instruction.bytes);
      } else if (instruction.is_switch()) {
        WriteSwitch(i);
      } else if (const int64_t distance = Distance(i, instruction.targets[0]); is_widened_[i]) {
        bytecode_ += U1(instruction.opcode == kGoto ? kGotoW : kJsrW) + U4(distance);
      } else {
        bytecode_ += U1(instruction.opcode);
        bytecode_ += instruction.is_far_jump() ? U4(distance) : U2(distance);
      }
    }
  }

  void WriteSwitch(size_t index) {
    const JavaInstruction& instruction = instructions_[index];
    // Both kinds have their first case after three numbers, and a lookup has keys in between.
    const size_t stride = instruction.opcode == kTableSwitch ? 4 : 8;
    std::string operands(instruction.operands);
    for (size_t i = 0; i < instruction.targets.size(); ++i) {
      operands.replace(i == 0 ? 0 : 12 + (i - 1) * stride, 4,
                       U4(Distance(index, instruction.targets[i])));
    }
    bytecode_ += U1(instruction.opcode);
    bytecode_.append(SwitchPadding(moves_.labels[index]), '\0');
    bytecode_ += operands;
  }

  void AddHandler(uint32_t begin, uint32_t end, size_t target, uint16_t type) {
    if (begin < end) absl::StrAppend(&handlers_, U2(begin), U2(end), U2(target), U2(type));
  }

  // Each is cut around the probes, so that the method cannot catch what one of them throws.
  Status MoveHandlers() {
    const std::vector<uint32_t>& labels = moves_.labels;
    for (const MethodCode::Handler& handler : code_.handlers) {
      if (handler_count() > UINT16_MAX) return TooLarge();
      moves_.handlers.push_back(handler_count());
      uint32_t begin = labels[handler.begin];
      for (size_t i = handler.begin; is_timer() && i < handler.end; ++i) {
        if (!instructions_[i].returns()) continue;
        AddHandler(begin, labels[i], labels[handler.target], handler.type);
        begin = labels[i] + exit_.size();
      }
      AddHandler(begin, labels[handler.end], labels[handler.target], handler.type);
    }
    return OkStatus();
  }

  void AddHandlers() {
    for (const ThisState state : {ThisState::kUninitialized, ThisState::kInitialized}) {
      const size_t count_before = handler_count();
      size_t begin = 0;
      for (size_t i = 0; i <= instructions_.size(); ++i) {
        if (i < instructions_.size() && states_[i] == state && !instructions_[i].returns())
          continue;
        AddHandler(moves_.labels[begin], moves_.labels[i], bytecode_.size(), 0);
        begin = i + 1;
      }
      if (handler_count() == count_before) continue;
      added_handlers_.push_back({static_cast<uint32_t>(bytecode_.size()), state});
      bytecode_ += exit_ + U1(kAthrow);
    }
  }

  StatusOr<std::string> MoveTables() {
    constexpr absl::string_view kStackMaps = "StackMapTable";
    std::deque<std::string> bodies;
    std::vector<ClassAttribute> tables;
    absl::string_view old_maps;
    for (const ClassAttribute& table : code_.attributes) {
      if (table.name == kStackMaps) old_maps = table.body;
      if (std::optional<std::string> body = MoveTable(table, code_, moves_))
        tables.push_back({table.name_index, table.name, bodies.emplace_back(*std::move(body))});
    }
    if (file_.has_stack_maps() && !(old_maps.empty() && added_handlers_.empty())) {
      StatusOr<std::string> maps = MoveStackMaps(
          old_maps, {file_, method_, code_, moves_, is_timer(), states_, added_handlers_},
          constants_);
      if (!maps.ok()) return maps;
      tables.push_back(
          {constants_.Text(kStackMaps), kStackMaps, bodies.emplace_back(*std::move(maps))});
    }
    return WriteAttributes(tables);
  }

  const ClassFile& file_;
  const ClassMethod& method_;
  const MethodCode& code_;
  const std::vector<JavaInstruction>& instructions_;
  const MethodProbe& probe_;
  ConstantWriter& constants_;
  std::vector<bool> is_widened_;
  std::vector<ThisState> states_;
  std::string entry_;
  std::string exit_;
  CodeMoves moves_;
  std::string bytecode_;
  std::string handlers_;
  std::vector<AddedHandler> added_handlers_;
};

}  // namespace

Status ClassRewriter::AddProbe(size_t method, const MethodProbe& probe) {
  const StatusOr<MethodCode> code = MethodCode::Parse(file_, file_.methods()[method]);
  if (!code.ok()) return code.status();
  if (HasProbe(file_, *code, probe)) return OkStatus();
  StatusOr<std::string> body =
      MethodRewriter(file_, file_.methods()[method], *code, probe, constants_).Rewrite();
  if (!body.ok()) return body.status();
  codes_[method] = *std::move(body);
  return OkStatus();
}

}  // namespace prof
