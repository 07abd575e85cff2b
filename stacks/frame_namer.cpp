#include "stacks/frame_namer.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/hash_map.h"
#include "stacks/hotspot/java_namer.h"
#include "stacks/hotspot/method_id_namer.h"
#include "stacks/hotspot/probe_frames.h"
#include "stacks/kernel/kernel_namer.h"
#include "stacks/native/native_namer.h"

namespace prof {
namespace {

using Key = std::pair<uintptr_t, uint64_t>;

Key KeyOf(const RawFrame& frame) {
  return {frame.address, uint64_t{frame.detail} << 16 | uint64_t{frame.flags} << 8 |
                             static_cast<uint8_t>(frame.kind)};
}

// Whether an equal raw frame could mean something else in a later round.
bool CanGoStale(const RawFrame& frame) {
  return frame.kind == RawFrameKind::kJavaInterpreted ||
         frame.kind == RawFrameKind::kJavaCompileTask ||
         frame.kind == RawFrameKind::kJavaReceiver ||
         (frame.kind == RawFrameKind::kNative && frame.detail == 0);
}

// Moves a task's frame next to the function that runs the compiler, so that tasks branch there.
void PlaceCompileTask(std::span<FrameId> from_task, const Definitions& all) {
  const auto broker = std::ranges::find_if(from_task, [&](FrameId id) {
    return all.functions[all.frames[id].function].name ==
           "CompileBroker::invoke_compiler_on_method";
  });
  if (broker != from_task.end()) std::rotate(from_task.begin(), from_task.begin() + 1, broker);
}

// The ids that raw frames were given.
class IdCache {
 public:
  // Appends the frame's ids, if it has any.
  bool Recall(const Key& key, std::vector<FrameId>& ids) const {
    const auto found = runs_.find(key);
    if (found == runs_.end()) return false;
    const Run run = found->second;
    for (uint32_t i = 0; i < run.size; ++i) ids.push_back(ids_[run.begin + i]);
    return true;
  }

  void Remember(const Key& key, std::span<const FrameId> ids) {
    runs_[key] = {static_cast<uint32_t>(ids_.size()), static_cast<uint32_t>(ids.size())};
    ids_.insert(ids_.end(), ids.begin(), ids.end());
  }

  size_t bytes() const { return BucketBytes(runs_) + ids_.capacity() * sizeof(FrameId); }

 private:
  struct Run {
    uint32_t begin;
    uint32_t size;
  };

  HashMap<Key, Run> runs_;
  std::vector<FrameId> ids_;
};

}  // namespace

struct FrameNamer::State {
  State(Modules& modules, Jvm& the_jvm) : jvm(the_jvm), native(modules), method_ids(the_jvm) {}

  void NameAfresh(const RawFrame& frame, std::span<const RawFrame> stack, Dictionary& dictionary,
                  std::vector<FrameId>& ids);

  Jvm& jvm;
  NativeNamer native;
  KernelNamer kernel;
  JavaNamer java;
  MethodIdNamer method_ids;
  IdCache lasting;
  IdCache this_round;
  NamingCounts java_counts;
};

void FrameNamer::State::NameAfresh(const RawFrame& frame, std::span<const RawFrame> stack,
                                   Dictionary& dictionary, std::vector<FrameId>& ids) {
  // Only a walker that had the layout makes the frames that need it.
  const auto vm = [&]() -> const VmLayout& { return *jvm.library()->walk_layout; };
  switch (frame.kind) {
    case RawFrameKind::kNative:
      return ids.push_back(native.Name(frame, dictionary));
    case RawFrameKind::kKernel:
      return ids.push_back(kernel.Name(frame, dictionary));
    case RawFrameKind::kJavaInterpreted:
      return ids.push_back(java.NameInterpreted(vm(), frame, dictionary));
    case RawFrameKind::kJavaCompiled:
      return java.NameCompiled(vm(), frame, dictionary, ids);
    case RawFrameKind::kJavaMethodId:
      return ids.push_back(method_ids.Name(frame, stack, dictionary));
    case RawFrameKind::kJavaStub:
      return ids.push_back(JavaNamer::NameStub(vm(), jvm, frame, dictionary));
    case RawFrameKind::kJavaReceiver:
      return ids.push_back(java.NameReceiver(vm(), frame, dictionary));
    case RawFrameKind::kJavaCompileTask:
      if (const auto id = java.NameCompileTask(vm(), frame, dictionary)) ids.push_back(*id);
      return;
    case RawFrameKind::kAddress:
      return ids.push_back(dictionary.InternSynthetic(
          absl::StrCat("0x", absl::Hex(frame.address, absl::kZeroPad16))));
    case RawFrameKind::kSynthetic:
      return ids.push_back(
          dictionary.InternSynthetic(reinterpret_cast<const char*>(frame.address)));
  }
}

FrameNamer::FrameNamer(Modules& modules, Jvm& jvm)
    : state_(std::make_unique<State>(modules, jvm)) {}

FrameNamer::~FrameNamer() = default;

void FrameNamer::BeginRound() {
  state_->java.BeginRound();
  state_->this_round = {};
}

void FrameNamer::Name(std::span<const RawFrame> frames, Dictionary& dictionary,
                      std::vector<FrameId>& ids) {
  const size_t leaf = ids.size();
  std::optional<size_t> task;
  for (const RawFrame& frame : frames) {
    IdCache& cache = CanGoStale(frame) ? state_->this_round : state_->lasting;
    const Key key = KeyOf(frame);
    const size_t first = ids.size();
    if (!cache.Recall(key, ids)) {
      state_->NameAfresh(frame, frames, dictionary, ids);
      cache.Remember(key, std::span(ids).subspan(first));
      if (frame.kind == RawFrameKind::kJavaInterpreted ||
          frame.kind == RawFrameKind::kJavaCompiled) {
        const Definitions& all = dictionary.all();
        NamingCounts::Kind& counts = frame.kind == RawFrameKind::kJavaCompiled
                                         ? state_->java_counts.compiled
                                         : state_->java_counts.interpreted;
        ++counts.all;
        counts.nameless +=
            all.functions[all.frames[ids.back()].function].kind == FunctionKind::kSynthetic ? 1 : 0;
      }
    }
    if (frame.kind == RawFrameKind::kJavaCompileTask && ids.size() > first) task = first;
  }
  if (task) PlaceCompileTask(std::span(ids).subspan(*task), dictionary.all());
  RemoveProbeFrames(ids, leaf, dictionary.all());
}

NamingCounts FrameNamer::java_counts() const { return state_->java_counts; }

void FrameNamer::ForgetIds() {
  state_->lasting = {};
  state_->this_round = {};
  state_->java.ForgetIds();
  state_->method_ids.ForgetIds();
}

size_t FrameNamer::cache_bytes() const {
  return state_->lasting.bytes() + state_->this_round.bytes() + state_->java.bytes() +
         state_->method_ids.bytes();
}

size_t FrameNamer::symbol_bytes() const { return state_->native.bytes() + state_->kernel.bytes(); }

}  // namespace prof
