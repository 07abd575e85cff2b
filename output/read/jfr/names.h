// Turns the keys in a chunk's events into ids, and defines each thing when it is first used.
// Context: allocates; never in a signal handler. Threads: one at a time.
// A key that the chunk does not define gives an empty stack, a nameless thread or [unknown method].
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/hash_map.h"
#include "output/read/jfr/chunk.h"
#include "profile/definitions.h"
#include "profile/event.h"

namespace prof::jfr_in {

// A deeper stack keeps this many of its top frames, under [truncated].
inline constexpr size_t kMaxDepth = 65536;

class Names {
 public:
  Names(const Chunk& chunk, Allowance& allowance);

  // Takes in a libprof.Library, libprof.Function or libprof.Label. They come before their first
  // use.
  void Describe(const Record& event);

  // `class_key` is that of what was allocated or locked, or 0. In a damaged chunk, there is no id
  // for a stack that has lost a part.
  std::optional<StackId> Stack(uint64_t key, uint64_t class_key) {
    const StackId* known = class_key == 0 ? ids_.stacks.Find(key) : nullptr;
    const StackId id = known != nullptr ? *known : FindOrDefineStack(key, class_key);
    return id == kLost ? std::nullopt : std::optional(id);
  }
  // The same with a method as the leaf.
  std::optional<StackId> StackUnderMethod(uint64_t key, uint64_t method_key);
  // The stack of a sample whose writer could not walk it.
  StackId FailedStack();
  ThreadId Thread(uint64_t key) {
    if (key != ids_.last_thread.first || ids_.threads.empty()) {
      const auto found = ids_.threads.find(key);
      ids_.last_thread = {key, found != ids_.threads.end() ? found->second : DefineThread(key)};
    }
    return ids_.last_thread.second;
  }
  bool HasLostThread(uint64_t key) const {
    return is_damaged() && key != 0 && thread_.type().pool.Find(key) == nullptr;
  }
  LabelsId LabelSet(uint64_t key);
  std::string ClassName(uint64_t key);
  // Nothing for STATE_DEFAULT, which async-profiler and libprof give to samples of CPU time.
  std::optional<ThreadState> State(uint64_t key) const {
    const ThreadState* state = states_.Find(key);
    return state == nullptr ? std::nullopt : std::optional(*state);
  }

  Definitions TakeNew();
  void RestartIds() { ids_ = {}; }
  // Before the chunk loads its next section.
  void EndSection();

 private:
  static constexpr uint32_t kLost = UINT32_MAX;

  using Pair = std::pair<uint64_t, uint64_t>;
  // The rest of a stack, after one of its frames.
  struct Callers {
    absl::string_view bytes;
    size_t at = 0;  // In all_stacks.
    size_t count = 0;
  };
  struct Ids {
    KeyMap<StackId> stacks;
    HashMap<Pair, StackId> stacks_with_class;
    HashMap<Pair, StackId> stacks_with_method;
    HashMap<Pair, FrameId> short_frames;  // By their bytes.
    HashMap<absl::string_view, FrameId> long_frames;
    KeyMap<FunctionId> methods;
    HashMap<uint64_t, FrameId> classes;
    HashMap<std::string, FrameId> synthetic;
    HashMap<uint64_t, ThreadId> threads;
    std::pair<uint64_t, ThreadId> last_thread;
    HashMap<uint64_t, LabelsId> labels;
    std::optional<StackId> failed_stack;
    uint32_t function_count = 0;

    uint32_t stack_count = 0;
    std::vector<FrameId> all_stacks;    // End to end.
    std::vector<Callers> last_callers;  // By FrameId.
    bool has_lost_frames = false;
  };
  struct Details {
    FunctionKind kind = FunctionKind::kNative;
    std::string signature;
    std::string file;
  };

  bool is_damaged() const { return !damage_.empty(); }
  bool Load(Record& record, uint64_t key);
  template <typename NameOrIndex>
  std::string Text(const Record& record, const NameOrIndex& field);

  StackId FindOrDefineStack(uint64_t key, uint64_t class_key);
  // `leaf` may be kLost.
  StackId DefineStack(uint64_t key, std::optional<FrameId> leaf);
  bool AppendFrames(uint64_t key);
  std::span<const FrameId> ReadFrames(Cursor& in, size_t count);
  FrameId ReadFrame(Cursor& in);
  FrameId ReadUnfamiliarFrame(Cursor& in, const Pair& short_bytes, size_t short_size);
  FrameId DefineFrame();
  FunctionId Method(uint64_t key);
  FrameId ClassFrame(uint64_t key);
  FrameId SyntheticFrame(const std::string& name);
  ThreadId DefineThread(uint64_t key);

  FunctionId Add(Function&& function);
  FrameId Add(const Frame& frame);
  StackId AddScratch();

  Allowance& allowance_;
  const bool is_own_;
  const std::string& damage_;
  Record thread_;
  Record class_;
  Record method_;
  Record stack_;
  Record frame_;
  const size_t class_name_field_ = class_.IndexOf("name");
  const size_t owner_field_ = method_.IndexOf("type");
  const size_t name_field_ = method_.IndexOf("name");
  const size_t descriptor_field_ = method_.IndexOf("descriptor");
  const size_t modifiers_field_ = method_.IndexOf("modifiers");
  const size_t frames_field_ = stack_.IndexOf("frames");
  const size_t truncated_field_ = stack_.IndexOf("truncated");
  const size_t method_field_ = frame_.IndexOf("method");
  const size_t line_field_ = frame_.IndexOf("lineNumber");
  const size_t bci_field_ = frame_.IndexOf("bytecodeIndex");
  const size_t frame_type_field_ = frame_.IndexOf("type");
  const size_t frame_fields_ = std::min(frame_.type().fields.size(), kConstantPadding + 1);

  KeyMap<FrameType> frame_types_;
  KeyMap<ThreadState> states_;
  HashMap<uint64_t, std::string> build_ids_;  // By class.
  HashMap<uint64_t, Details> details_;        // By method.
  HashMap<uint64_t, Labels> label_sets_;

  Ids ids_;
  Definitions added_;
  std::vector<FrameId> scratch_;
};

}  // namespace prof::jfr_in
