#include "binary/class_tables.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

namespace prof {
namespace {

// Frames that list every variable grow with the square of a method's size.
constexpr size_t kMostStackMapBytes = size_t{4} << 20;

struct VerifierType {
  enum Tag : uint8_t {
    kTop,
    kInteger,
    kFloat,
    kDouble,
    kLong,
    kNull,
    kUninitializedThis,
    kObject,         // `value` is a class among the constants.
    kUninitialized,  // `value` is the offset of a `new`.
  };

  Tag tag;
  uint16_t value = 0;
};
using VerifierTypes = std::vector<VerifierType>;

// The first number of each form of frame.
enum FrameForm : uint8_t {
  kSameFrame = 0,
  kOneItemFrame = 64,
  kReservedFrame = 128,
  kFarOneItemFrame = 247,
  kFarSameFrame = 251,  // Those just below drop variables, and those above add some.
  kFullFrame = 255,
};

uint32_t ReadMovedOffset(ClassReader& reader, const MethodCode& code, const CodeMoves& moves,
                         uint32_t base = 0) {
  const std::optional<uint32_t> index = code.IndexAt(base + reader.U2());
  if (!index) reader.Fail();
  return moves.labels[index.value_or(0)];
}

std::string WriteVerifierTypes(const VerifierTypes& types) {
  std::string bytes;
  for (const VerifierType& type : types) {
    bytes += U1(type.tag);
    if (type.tag >= VerifierType::kObject) bytes += U2(type.value);
  }
  return bytes;
}

class StackMapMover {
 public:
  StackMapMover(absl::string_view old_body, const StackMapChange& change, ConstantWriter& constants)
      : reader_(old_body), change_(change), constants_(constants) {}

  StatusOr<std::string> Move() && {
    const int count = reader_.is_done() ? 0 : reader_.U2();
    if (count > 0) SetLocalsAtEntry();
    for (int i = 0; i < count && reader_.ok(); ++i) {
      MoveFrame();
      if (frames_.size() > kMostStackMapBytes) return Failure("its stack maps would be too large");
    }
    for (const AddedHandler& handler : change_.added_handlers) {
      locals_.clear();
      if (handler.state == ThisState::kUninitialized)
        locals_.push_back({VerifierType::kUninitializedThis});
      WriteFrame(handler.offset, /*has_same_locals=*/false,
                 {{VerifierType::kObject, constants_.Class("java/lang/Throwable")}});
    }
    if (!reader_.is_done()) return Failure("its stack maps are of an unusual kind");
    return U2(written_) + frames_;
  }

 private:
  void SetLocalsAtEntry() {
    const ClassMethod& method = change_.method;
    if (StartsUninitialized(change_.file, method)) {
      locals_.push_back({VerifierType::kUninitializedThis});
    } else if ((method.access & ClassMethod::kStatic) == 0 && method.name != "<clinit>") {
      locals_.push_back({VerifierType::kObject, change_.file.own_index()});
    }
    const std::vector<absl::string_view> types = TypesOfDescriptor(method.descriptor);
    if (types.empty()) reader_.Fail();
    for (size_t i = 0; i + 1 < types.size(); ++i) locals_.push_back(TypeOfParameter(types[i]));
  }

  VerifierType TypeOfParameter(absl::string_view type) {
    switch (type.front()) {
      case 'F':
        return {VerifierType::kFloat};
      case 'D':
        return {VerifierType::kDouble};
      case 'J':
        return {VerifierType::kLong};
      case '[':
        return {VerifierType::kObject, constants_.Class(type)};
      case 'L':
        return {VerifierType::kObject, constants_.Class(type.substr(1, type.size() - 2))};
      default:
        return {VerifierType::kInteger};
    }
  }

  void ReadTypes(int count, VerifierTypes& types) {
    for (; count > 0 && reader_.ok(); --count) {
      VerifierType& type = types.emplace_back(VerifierType{VerifierType::Tag{reader_.U1()}});
      if (type.tag > VerifierType::kUninitialized) reader_.Fail();
      if (type.tag == VerifierType::kObject) type.value = reader_.U2();
      if (type.tag == VerifierType::kUninitialized)
        type.value = ReadMovedOffset(reader_, change_.code, change_.moves);
    }
  }

  void MoveFrame() {
    const uint8_t form = reader_.U1();
    if (form >= kReservedFrame && form < kFarOneItemFrame) return reader_.Fail();
    old_offset_ += 1 + (form < kReservedFrame ? form % kOneItemFrame : reader_.U2());
    VerifierTypes stack;
    if (form == kFullFrame) {
      locals_.clear();
      ReadTypes(reader_.U2(), locals_);
      ReadTypes(reader_.U2(), stack);
    } else if (form >= kFarSameFrame) {
      ReadTypes(form - kFarSameFrame, locals_);
    } else if (form > kFarOneItemFrame) {
      const size_t dropped = kFarSameFrame - form;
      if (dropped > locals_.size()) return reader_.Fail();
      locals_.resize(locals_.size() - dropped);
    } else if (form >= kOneItemFrame) {
      ReadTypes(1, stack);
    }
    const std::optional<uint32_t> index = change_.code.IndexAt(old_offset_);
    if (!index || *index == change_.code.instructions.size() ||
        !AgreesWith(change_.states[*index], stack)) {
      return reader_.Fail();
    }
    const bool has_same_locals = form <= kFarOneItemFrame || form == kFarSameFrame;
    // The frame at the entry lacks the new variable.
    WriteFrame(change_.moves.labels[*index], has_same_locals && written_ > 0, stack);
  }

  // Whether the verifier will let an added handler for that state cover the code here.
  bool AgreesWith(ThisState state, const VerifierTypes& stack) const {
    const auto is_this = [](const VerifierType& type) {
      return type.tag == VerifierType::kUninitializedThis;
    };
    if (state == ThisState::kUninitialized) return !locals_.empty() && is_this(locals_.front());
    return state != ThisState::kInitialized ||
           (std::ranges::none_of(locals_, is_this) && std::ranges::none_of(stack, is_this));
  }

  VerifierTypes NewLocals() {
    VerifierTypes locals = locals_;
    if (!change_.adds_long) return locals;
    int64_t unused = change_.code.max_locals;
    for (const VerifierType& type : locals)
      unused -= type.tag == VerifierType::kLong || type.tag == VerifierType::kDouble ? 2 : 1;
    if (unused < 0) reader_.Fail();
    locals.resize(locals.size() + std::max<int64_t>(unused, 0), {VerifierType::kTop});
    locals.push_back({VerifierType::kLong});
    return locals;
  }

  void WriteFrame(uint32_t offset, bool has_same_locals, const VerifierTypes& stack) {
    const int64_t distance = offset - new_offset_ - 1;
    new_offset_ = offset;
    ++written_;
    if (!has_same_locals) {
      const VerifierTypes locals = NewLocals();
      absl::StrAppend(&frames_, U1(kFullFrame), U2(distance), U2(locals.size()),
                      WriteVerifierTypes(locals), U2(stack.size()));
    } else if (distance < kOneItemFrame) {
      frames_ += U1((stack.empty() ? kSameFrame : kOneItemFrame) + distance);
    } else {
      frames_ += U1(stack.empty() ? kFarSameFrame : kFarOneItemFrame) + U2(distance);
    }
    frames_ += WriteVerifierTypes(stack);
  }

  ClassReader reader_;
  const StackMapChange& change_;
  ConstantWriter& constants_;
  VerifierTypes locals_;  // As the old table has them, but for offsets.
  int64_t old_offset_ = -1;
  int64_t new_offset_ = -1;
  size_t written_ = 0;
  std::string frames_;
};

class TableMover {
 public:
  TableMover(absl::string_view body, const MethodCode& code, const CodeMoves& moves)
      : reader_(body), code_(code), moves_(moves) {}

  std::optional<std::string> Move(void (TableMover::*move_entry)()) && {
    ForEachEntry(move_entry);
    return reader_.is_done() ? std::optional(std::move(out_)) : std::nullopt;
  }

  void MoveLine() {
    out_ += U2(ReadStart());
    Copy(2);
  }

  void MoveVariable() {
    MoveRange();
    Copy(6);
  }

  void MoveTypeAnnotation() {
    enum Target : uint8_t {
      kVariable = 0x40,
      kResource,
      kCatch,
      kInstanceOf,
      kCast = 0x47,
      kLastArgument = 0x4b,
    };
    const uint8_t target = reader_.U1();
    out_ += U1(target);
    if (target == kVariable || target == kResource) {
      ForEachEntry(&TableMover::MoveAnnotatedVariable);
    } else if (target == kCatch) {
      const size_t handler = reader_.U2();
      if (handler >= moves_.handlers.size()) return reader_.Fail();
      out_ += U2(moves_.handlers[handler]);
    } else if (target >= kInstanceOf && target <= kLastArgument) {
      out_ += U2(ReadMovedOffset(reader_, code_, moves_));
      if (target >= kCast) Copy(1);
    } else {
      return reader_.Fail();
    }
    const absl::string_view path = reader_.rest();
    reader_.Bytes(size_t{2} * reader_.U1());
    SkipAnnotation(reader_);
    absl::StrAppend(&out_, reader_.Since(path));
  }

 private:
  void ForEachEntry(void (TableMover::*move_entry)()) {
    const uint16_t count = reader_.U2();
    out_ += U2(count);
    for (int i = 0; i < count && reader_.ok(); ++i) (this->*move_entry)();
  }

  void Copy(size_t size) { absl::StrAppend(&out_, reader_.Bytes(size)); }

  // What holds at the old entry holds for the code before it too: parameters, and the first line.
  uint32_t ReadStart() {
    const uint32_t start = ReadMovedOffset(reader_, code_, moves_);
    return start == moves_.labels.front() ? 0 : start;
  }

  void MoveRange() {
    const uint16_t old_start = ClassReader(reader_.rest()).U2();
    const uint32_t start = ReadStart();
    out_ += U2(start) + U2(ReadMovedOffset(reader_, code_, moves_, old_start) - start);
  }

  void MoveAnnotatedVariable() {
    MoveRange();
    Copy(2);
  }

  ClassReader reader_;
  const MethodCode& code_;
  const CodeMoves& moves_;
  std::string out_;
};

}  // namespace

StatusOr<std::string> MoveStackMaps(absl::string_view old_body, const StackMapChange& change,
                                    ConstantWriter& constants) {
  return StackMapMover(old_body, change, constants).Move();
}

std::optional<std::string> MoveTable(const ClassAttribute& table, const MethodCode& code,
                                     const CodeMoves& moves) {
  TableMover mover(table.body, code, moves);
  if (table.name == "LineNumberTable") return std::move(mover).Move(&TableMover::MoveLine);
  if (table.name == "LocalVariableTable" || table.name == "LocalVariableTypeTable")
    return std::move(mover).Move(&TableMover::MoveVariable);
  if (table.name == "RuntimeVisibleTypeAnnotations" ||
      table.name == "RuntimeInvisibleTypeAnnotations") {
    return std::move(mover).Move(&TableMover::MoveTypeAnnotation);
  }
  return std::nullopt;
}

}  // namespace prof
