#include "output/jfr/pools.h"

#include <absl/hash/hash.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <cstring>

namespace prof::jfr {
namespace {

constexpr uint16_t kNativeModifier = 0x100;

constexpr uint32_t kNull = 0;

// jfrconv shows a thread's key as its tid, so a tid is the key of the first thread that has it.
// Other threads, and those past the limit, take keys above Linux's highest tid.
constexpr uint32_t kHighestTid = 1 << 22;
constexpr size_t kMaxTidKeys = 50'000;

bool HasJavaDescriptor(const Function& function) {
  const std::string& signature = function.signature;
  return function.kind == FunctionKind::kJava && absl::StartsWith(signature, "(") &&
         absl::StrContains(signature, ')') && signature != kNativeDescriptor &&
         signature != kKernelDescriptor;
}

absl::string_view DescriptorOf(const Function& function) {
  if (HasJavaDescriptor(function)) return function.signature;
  return function.kind == FunctionKind::kKernel ? kKernelDescriptor : kNativeDescriptor;
}

// Whether a reader can tell the kind, the signature and the file from the descriptor alone.
bool DescriptorTellsAll(const Function& function) {
  if (!function.file.empty()) return false;
  if (function.kind == FunctionKind::kJava) return HasJavaDescriptor(function);
  return (function.kind == FunctionKind::kNative || function.kind == FunctionKind::kKernel) &&
         function.signature.empty();
}

}  // namespace

Pools::Pools()
    : pools_{{Type::kFrameType}, {Type::kThreadState}, {Type::kSymbol},     {Type::kPackage},
             {Type::kClass},     {Type::kMethod},      {Type::kStackTrace}, {Type::kThread}} {
  pools_[kThreads].last_key = kHighestTid;
}

void Pools::StartChunk() {
  ++chunk_;
  RestartIds();
  for (uint32_t key = 0; key < std::size(kFrameTypeNames); ++key) {
    pools_[kFrameTypes].AddAs(key, kFrameTypeNames[key]);
  }
  pools_[kThreadStates].AddAs(kOnCpuState, "STATE_DEFAULT");
  pools_[kThreadStates].AddAs(StateKey(ThreadState::kRunning), "STATE_RUNNABLE");
  pools_[kThreadStates].AddAs(StateKey(ThreadState::kBlocked), "STATE_SLEEPING");
  pools_[kThreadStates].AddAs(StateKey(ThreadState::kParked), "STATE_PARKED");
}

void Pools::RestartIds() { known_ = {}; }

void Pools::Define(const Definitions& added, int64_t ticks, Encoder& events) {
  for (const Function& function : added.functions) DefineMethod(function, ticks, events);
  known_.frames.insert(known_.frames.end(), added.frames.begin(), added.frames.end());
  known_.encoded_frames.resize(known_.frames.size());
  for (size_t i = 0; i < added.stacks.size(); ++i) DefineStack(added.stacks[i], ticks, events);
  for (const Thread& thread : added.threads) known_.threads.push_back(DefineThread(thread));
  for (const Labels& labels : added.labels) {
    known_.label_sets.push_back(++last_label_set_);
    for (const auto& [key, value] : labels) {
      events.PutEvent(Type::kLabelOfSet, ticks, last_label_set_, key, value);
    }
  }
}

uint32_t Pools::StackKey(StackId id) const {
  const uint32_t count = known_.leaves.size();
  return id < count ? pools_[kStacks].last_key - count + 1 + id : kNull;
}

uint32_t Pools::ClassKey(StackId id) const {
  return id < known_.leaves.size() ? known_.leaves[id].class_key : kNull;
}

uint32_t Pools::LeafMethodKey(StackId id) const {
  return id < known_.leaves.size() ? known_.leaves[id].method_key : kNull;
}

uint32_t Pools::ThreadKey(ThreadId id) const {
  return id < known_.threads.size() ? known_.threads[id] : kNull;
}

uint32_t Pools::LabelSetKey(LabelsId id) const {
  return id < known_.label_sets.size() ? known_.label_sets[id] : kNull;
}

bool Pools::HasNew() const {
  return std::any_of(pools_.begin(), pools_.end(),
                     [](const Pool& pool) { return pool.new_count > 0; });
}

void Pools::TakeNew(Encoder& out) {
  // The JDK refuses a file with an empty pool.
  out.Put(std::count_if(pools_.begin(), pools_.end(),
                        [](const Pool& pool) { return pool.new_count > 0; }));
  for (Pool& pool : pools_) {
    if (pool.new_count == 0) continue;
    out.Put(pool.type, std::exchange(pool.new_count, 0));
    out.PutRaw(std::exchange(pool.entries, {}).bytes());
  }
}

uint32_t Pools::Symbol(absl::string_view text) {
  uint32_t& key = known_.symbols[std::string(text)];
  if (key != kNull) return key;
  if (!text.empty()) return key = pools_[kSymbols].Add(text);
  // jfrconv takes only UTF-8 symbols. The JDK reads an empty one as null if it is the first that it
  // meets, and it starts at the last checkpoint; so another goes before it.
  pools_[kSymbols].Add(absl::string_view("-"));
  return key = pools_[kSymbols].Add(kUtf8Tag, /*length=*/0);
}

uint32_t Pools::Package(absl::string_view class_name) {
  // A hidden class's name may end in a slash and a number.
  const size_t slash = class_name.substr(0, class_name.find('$')).rfind('/');
  if (slash == class_name.npos || absl::StartsWith(class_name, "[")) return kNull;
  const uint32_t name = Symbol(class_name.substr(0, slash));
  uint32_t& key = known_.packages[name];
  if (key == kNull) key = pools_[kPackages].Add(name);
  return key;
}

uint32_t Pools::Class(const Function& function, int64_t ticks, Encoder& events) {
  const uint32_t name = Symbol(function.owner);
  uint32_t& key = known_.classes[std::pair(name, function.build_id)];
  if (key == kNull) {
    const bool is_java =
        function.kind == FunctionKind::kJava || function.kind == FunctionKind::kClass;
    const uint32_t package = is_java ? Package(function.owner) : kNull;
    key = pools_[kClasses].Add(/*classLoader=*/kNull, name, package, /*modifiers=*/0);
    if (!function.build_id.empty()) events.PutEvent(Type::kLibrary, ticks, key, function.build_id);
  }
  return key;
}

void Pools::DefineMethod(const Function& function, int64_t ticks, Encoder& events) {
  const uint32_t type = Class(function, ticks, events);
  if (function.kind == FunctionKind::kClass) return known_.methods.push_back({.class_key = type});
  known_.methods.push_back({.key = AddMethod(function, type, ticks, events),
                            .marks_truncation = function.kind == FunctionKind::kSynthetic &&
                                                function.name == kTruncatedFrame});
}

uint32_t Pools::AddMethod(const Function& function, uint32_t type, int64_t ticks, Encoder& events) {
  const uint32_t name = Symbol(function.name);
  const uint32_t descriptor = Symbol(DescriptorOf(function));
  const bool is_java = function.kind == FunctionKind::kJava;
  const uint32_t key = pools_[kMethods].Add(
      type, name, descriptor, is_java ? function.modifiers : kNativeModifier, /*hidden=*/false);
  if (!DescriptorTellsAll(function)) {
    const uint32_t kind = Symbol(kFunctionKindNames[static_cast<size_t>(function.kind)]);
    const uint32_t signature = Symbol(function.signature);
    events.PutEvent(Type::kFunction, ticks, key, kind, signature, Symbol(function.file));
  }
  return key;
}

void Pools::DefineStack(std::span<const FrameId> stack, int64_t ticks, Encoder& events) {
  const Method leaf = stack.empty() ? Method{} : known_.methods[known_.frames[stack[0]].function];
  known_.leaves.push_back({leaf.key, leaf.class_key});
  if (leaf.class_key != kNull) stack = stack.subspan(1);
  // The frames for a CPU and a scheduling policy may lie below the mark.
  const bool truncated = std::ranges::any_of(
      stack.last(std::min<size_t>(stack.size(), 3)),
      [&](FrameId id) { return known_.methods[known_.frames[id].function].marks_truncation; });
  Pool& pool = pools_[kStacks];
  pool.Add(truncated, stack.size());
  // Most of a file is this, so each frame is encoded once, and copied whole whatever its length.
  constexpr size_t kWhole = sizeof(EncodedFrame::bytes);
  scratch_.resize(std::max(scratch_.size(), stack.size() * kWhole));
  size_t size = 0;
  for (const FrameId id : stack) {
    EncodedFrame& encoded = known_.encoded_frames[id];
    if (encoded.size == 0) encoded = Encode(known_.frames[id], ticks, events);
    memcpy(&scratch_[size], encoded.bytes.data(), kWhole);
    size += encoded.size;
  }
  pool.entries.PutRaw({scratch_.data(), size});
}

Pools::EncodedFrame Pools::Encode(const Frame& frame, int64_t ticks, Encoder& events) {
  Method& method = known_.methods[frame.function];
  // A class that is not the leaf has to pass for a method.
  if (method.key == kNull) {
    method.key = AddMethod({.kind = FunctionKind::kClass}, method.class_key, ticks, events);
  }
  EncodedFrame encoded{};
  char* end = encoded.bytes.data();
  for (const uint32_t value : {method.key, frame.line, frame.position})
    end = WriteVarint(value, end);
  *end++ = static_cast<char>(frame.type);
  encoded.size = static_cast<uint8_t>(end - encoded.bytes.data());
  return encoded;
}

uint32_t Pools::DefineThread(const Thread& thread) {
  const size_t hash = absl::HashOf(thread, thread.java_id);
  const auto holder = tid_keys_.find(thread.tid);
  const bool holds_tid = holder != tid_keys_.end() && holder->second.hash == hash;
  if (holds_tid && holder->second.chunk == chunk_) return thread.tid;

  Pool& pool = pools_[kThreads];
  const bool takes_tid = holds_tid || (holder == tid_keys_.end() && thread.tid != kNull &&
                                       thread.tid <= kHighestTid && tid_keys_.size() < kMaxTidKeys);
  if (takes_tid) tid_keys_[thread.tid] = {hash, chunk_};
  const uint32_t key = takes_tid ? thread.tid : ++pool.last_key;
  pool.AddAs(key, thread.os_name, thread.tid);
  // Readers fall back on the other name only if this one is null, which is the string tag 0.
  if (thread.java_name.empty()) {
    pool.entries.Put(kNull, thread.java_id);
  } else {
    pool.entries.Put(thread.java_name, thread.java_id);
  }
  return key;
}

}  // namespace prof::jfr
