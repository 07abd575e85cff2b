#include "output/read/jfr/names.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <bit>

#include "output/jfr/pools.h"

namespace prof::jfr_in {
namespace {

constexpr char kUnknownMethodFrame[] = "[unknown method]";
constexpr char kFailedFrame[] = "[broken: the JDK could not walk it]";

// The type of the frames in a stack trace, or one with no fields.
const Type& FrameTypeOf(const Schema& schema) {
  for (const Field& field : schema.Named("jdk.types.StackTrace").fields) {
    if (field.name == "frames" && field.is_array && field.encoding == Encoding::kStruct) {
      return *field.type;
    }
  }
  return schema.Named("no such type");
}

// A bit for each of eight bytes, set if it ends a varint.
uint32_t VarintEndsIn(uint64_t word) { return (~word & kHighBits) * 0x0002040810204081 >> 56; }

// Java's int, where a negative number means unknown.
uint32_t KnownOrZero(uint64_t value) { return std::max(static_cast<int32_t>(value), 0); }

}  // namespace

Names::Names(const Chunk& chunk, Allowance& allowance)
    : allowance_(allowance),
      is_own_(chunk.schema().Has("libprof.Format")),
      damage_(chunk.damage()),
      thread_(chunk.schema().Named("java.lang.Thread")),
      class_(chunk.schema().Named("java.lang.Class")),
      method_(chunk.schema().Named("jdk.types.Method")),
      stack_(chunk.schema().Named("jdk.types.StackTrace")),
      frame_(FrameTypeOf(chunk.schema())) {
  const Schema& schema = chunk.schema();
  const auto for_each_name = [&](absl::string_view type_name, auto visit) {
    const Type& type = schema.Named(type_name);
    type.pool.ForEach([&](uint64_t key, absl::string_view bytes) {
      if (allowance_.IsSpent()) return;
      const std::string name = TextOf(type, bytes);
      allowance_.Spend(name.size());
      visit(key, name);
    });
  };
  for_each_name("jdk.types.FrameType", [&](uint64_t key, const std::string& name) {
    const auto* const known = std::ranges::find(jfr::kFrameTypeNames, name);
    if (known == std::end(jfr::kFrameTypeNames)) return;
    frame_types_.Set(key, static_cast<FrameType>(known - jfr::kFrameTypeNames));
  });
  for_each_name("jdk.types.ThreadState", [&](uint64_t key, const std::string& name) {
    if (name == "STATE_DEFAULT") return;
    states_.Set(key, name == "STATE_RUNNABLE" ? ThreadState::kRunning
                     : name == "STATE_PARKED" ? ThreadState::kParked
                                              : ThreadState::kBlocked);
  });
}

template <typename NameOrIndex>
std::string Names::Text(const Record& record, const NameOrIndex& field) {
  std::string text = record.Text(field);
  allowance_.Spend(text.size());
  return text;
}

void Names::Describe(const Record& event) {
  const absl::string_view type = event.type().name;
  if (type == "libprof.Library") {
    build_ids_[event.Number("library")] = Text(event, "buildId");
  } else if (type == "libprof.Label") {
    label_sets_[event.Number("set")][Text(event, "key")] = Text(event, "value");
  } else {
    Details details{.signature = Text(event, "signature"), .file = Text(event, "file")};
    const auto* const known = std::ranges::find(jfr::kFunctionKindNames, Text(event, "kind"));
    if (known != std::end(jfr::kFunctionKindNames)) {
      details.kind = static_cast<FunctionKind>(known - jfr::kFunctionKindNames);
    }
    details_[event.Number("method")] = std::move(details);
  }
}

bool Names::Load(Record& record, uint64_t key) {
  const absl::string_view* constant = record.type().pool.Find(key);
  if (constant == nullptr || allowance_.IsSpent()) return false;
  allowance_.Spend(constant->size());
  Cursor in(*constant);
  return record.Read(in);
}

std::string Names::ClassName(uint64_t key) {
  return Load(class_, key) ? Text(class_, class_name_field_) : "";
}

void Names::EndSection() {
  RestartIds();
  added_ = {};
  build_ids_ = {};
  details_ = {};
  label_sets_ = {};
}

Definitions Names::TakeNew() {
  Definitions taken = std::exchange(added_, {});
  // The next batch is often alike, and moving functions as the list grows is slow.
  added_.functions.reserve(taken.functions.size());
  return taken;
}

StackId Names::FindOrDefineStack(uint64_t key, uint64_t class_key) {
  if (class_key == 0) return ids_.stacks.Set(key, DefineStack(key, std::nullopt));
  const auto [known, is_new] = ids_.stacks_with_class.try_emplace({key, class_key});
  if (is_new) known.value() = DefineStack(key, ClassFrame(class_key));
  return known->second;
}

std::optional<StackId> Names::StackUnderMethod(uint64_t key, uint64_t method_key) {
  const auto [known, is_new] = ids_.stacks_with_method.try_emplace({key, method_key});
  if (is_new) {
    const FunctionId method = Method(method_key);
    // The event does not say how the method ran.
    known.value() = DefineStack(
        key,
        method == kLost ? kLost : Add(Frame{.function = method, .type = FrameType::kCompiled}));
  }
  return known->second == kLost ? std::nullopt : std::optional(known->second);
}

StackId Names::DefineStack(uint64_t key, std::optional<FrameId> leaf) {
  scratch_.clear();
  bool is_whole = leaf != kLost;
  if (leaf && is_whole) scratch_.push_back(*leaf);
  is_whole = AppendFrames(key) && is_whole;
  const bool is_lost = (is_damaged() && !is_whole) || allowance_.IsSpent();
  return is_lost ? kLost : AddScratch();
}

// Most frames have been seen before, and are found by their bytes without decoding them. The size
// is a guess, that each field is a varint, but only bytes that have decoded to one frame can match.
[[gnu::always_inline]] inline FrameId Names::ReadFrame(Cursor& in) {
  static_assert(kConstantPadding >= sizeof(Pair));
  Pair bytes = {LoadWord(in.rest().data()), LoadWord(in.rest().data() + 8)};
  uint32_t ends = VarintEndsIn(bytes.first) | VarintEndsIn(bytes.second) << 8;
  for (size_t i = 1; i < frame_fields_; ++i) ends &= ends - 1;
  if (ends == 0) return ReadUnfamiliarFrame(in, {}, 0);
  const size_t size = std::countr_zero(ends) + 1;
  if (size <= 8) {
    bytes = {bytes.first & ~uint64_t{0} >> (64 - 8 * size), 0};
  } else {
    bytes.second &= ~uint64_t{0} >> (128 - 8 * size);
  }
  const auto known = ids_.short_frames.find(bytes);
  if (known == ids_.short_frames.end()) return ReadUnfamiliarFrame(in, bytes, size);
  in.Take(size);
  return known->second;
}

FrameId Names::ReadUnfamiliarFrame(Cursor& in, const Pair& short_bytes, size_t short_size) {
  const absl::string_view start = in.rest();
  if (!frame_.Read(in)) return kLost;
  const absl::string_view bytes = start.substr(0, start.size() - in.left());
  if (bytes.size() == short_size) return ids_.short_frames[short_bytes] = DefineFrame();
  const auto [known, is_new] = ids_.long_frames.try_emplace(bytes);
  if (is_new) known.value() = DefineFrame();
  return known->second;
}

// Stacks share their roots, so from some frame on, most go on as that frame's last stack did.
std::span<const FrameId> Names::ReadFrames(Cursor& in, size_t count) {
  std::vector<FrameId>& all = ids_.all_stacks;
  const size_t begin = all.size();
  all.resize(begin + count);
  for (size_t at = begin; at < all.size();) {
    const FrameId id = all[at++] = ReadFrame(in);
    if (id == kLost) {
      ids_.has_lost_frames = true;
      continue;
    }
    const size_t left = all.size() - at;
    Callers& last = ids_.last_callers[id];
    if (last.count == left && last.bytes == in.rest()) {
      std::copy_n(all.data() + last.at, left, all.data() + at);
      break;
    }
    last = {in.rest(), at, left};
  }
  return std::span(all).subspan(begin);
}

// Returns whether the chunk defines them all.
bool Names::AppendFrames(uint64_t key) {
  // Samples that never had a stack are no use where all the others have lost theirs.
  if (!Load(stack_, key)) return key == 0 && !stack_.type().pool.empty();
  Cursor in(stack_.Bytes(frames_field_));
  const size_t depth = frame_fields_ == 0 ? 0 : in.Count();
  const std::span<const FrameId> frames = ReadFrames(in, std::min(depth, kMaxDepth));
  scratch_.insert(scratch_.end(), frames.begin(), frames.end());
  const bool is_whole = !ids_.has_lost_frames || std::ranges::count(frames, kLost) == 0;
  if (!is_whole) std::ranges::replace(scratch_, kLost, SyntheticFrame(kUnknownMethodFrame));
  // Our own stacks have the frame as well as the flag.
  if (depth > kMaxDepth || (stack_[truncated_field_] != 0 && !is_own_)) {
    scratch_.push_back(SyntheticFrame(kTruncatedFrame));
  }
  return is_whole;
}

FrameId Names::DefineFrame() {
  const FrameType* type = frame_types_.Find(frame_[frame_type_field_]);
  const Frame frame{Method(frame_[method_field_]), KnownOrZero(frame_[line_field_]),
                    KnownOrZero(frame_[bci_field_]), type == nullptr ? FrameType::kNative : *type};
  return frame.function == kLost ? kLost : Add(frame);
}

FunctionId Names::Method(uint64_t key) {
  if (const FunctionId* known = ids_.methods.Find(key)) return *known;
  if (!Load(method_, key)) return kLost;
  const uint64_t class_key = method_[owner_field_];
  Function function{FunctionKind::kJava, ClassName(class_key), Text(method_, name_field_),
                    Text(method_, descriptor_field_)};
  if (const auto found = build_ids_.find(class_key); found != build_ids_.end()) {
    function.build_id = found->second;
  }
  if (const auto found = details_.find(key); found != details_.end()) {
    function.kind = found->second.kind;
    function.signature = found->second.signature;
    function.file = found->second.file;
  } else if (function.signature == jfr::kNativeDescriptor) {
    function.kind = FunctionKind::kNative;
    function.signature.clear();
  } else if (function.signature == jfr::kKernelDescriptor) {
    function.kind = FunctionKind::kKernel;
    function.signature.clear();
  }
  if (function.kind == FunctionKind::kJava) {
    function.modifiers = static_cast<uint16_t>(method_[modifiers_field_]);
  }
  // Ours define symbols before their use. Other writers put them last.
  const bool lacks_name =
      function.name.empty() || (function.kind == FunctionKind::kJava &&
                                (function.owner.empty() || function.signature.empty()));
  if (is_damaged() && !is_own_ && lacks_name) return ids_.methods.Set(key, kLost);
  return ids_.methods.Set(key, Add(std::move(function)));
}

FrameId Names::ClassFrame(uint64_t key) {
  if (const auto known = ids_.classes.find(key); known != ids_.classes.end()) return known->second;
  std::string name = ClassName(key);
  if (name.empty()) return kLost;
  const FunctionId type = Add({.kind = FunctionKind::kClass, .owner = std::move(name)});
  return ids_.classes[key] = Add(Frame{type});
}

FrameId Names::SyntheticFrame(const std::string& name) {
  const auto [known, is_new] = ids_.synthetic.try_emplace(name);
  if (is_new) known.value() = Add(Frame{Add({.name = name})});
  return known->second;
}

StackId Names::FailedStack() {
  if (!ids_.failed_stack) {
    scratch_ = {SyntheticFrame(kFailedFrame)};
    ids_.failed_stack = AddScratch();
  }
  return *ids_.failed_stack;
}

ThreadId Names::DefineThread(uint64_t key) {
  prof::Thread thread;
  if (Load(thread_, key)) {
    thread = {static_cast<uint32_t>(thread_.Number("osThreadId")), Text(thread_, "osName"),
              Text(thread_, "javaName"), static_cast<int64_t>(thread_.Number("javaThreadId"))};
    // What async-profiler calls a thread whose name it missed.
    if (!is_own_ && thread.os_name == absl::StrCat("[tid=", thread.tid, "]")) thread.os_name = "";
  }
  allowance_.Spend(sizeof thread);
  added_.threads.push_back(std::move(thread));
  const auto id = static_cast<ThreadId>(ids_.threads.size());
  return ids_.threads[key] = id;
}

LabelsId Names::LabelSet(uint64_t key) {
  if (const auto known = ids_.labels.find(key); known != ids_.labels.end()) return known->second;
  const auto found = label_sets_.find(key);
  if (found == label_sets_.end()) return kNoLabels;
  for (const auto& label : found->second) {
    allowance_.Spend(sizeof label + label.first.size() + label.second.size());
  }
  added_.labels.push_back(found->second);
  const auto id = static_cast<LabelsId>(ids_.labels.size());
  return ids_.labels[key] = id;
}

FunctionId Names::Add(Function&& function) {
  allowance_.Spend(sizeof function + function.signature.size() + function.build_id.size() +
                   function.file.size());
  added_.functions.push_back(std::move(function));
  return ids_.function_count++;
}

FrameId Names::Add(const Frame& frame) {
  added_.frames.push_back(frame);
  ids_.last_callers.emplace_back();
  return static_cast<FrameId>(ids_.last_callers.size() - 1);
}

StackId Names::AddScratch() {
  added_.stacks.Add(scratch_);
  return ids_.stack_count++;
}

}  // namespace prof::jfr_in
