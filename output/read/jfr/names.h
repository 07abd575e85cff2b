// Turns the keys in a chunk's events into ids, and defines each thing when it is first used.
// Context: allocates; never in a signal handler. Threads: one at a time.
// A key that the chunk does not define gives an empty stack, a nameless thread or [unknown method].
#pragma once

#include <cstdint>
#include <optional>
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
    auto found = ids_.stacks.find({key, class_key});
    const StackId id = found != ids_.stacks.end() ? found->second : DefineStack(key, class_key);
    return id == kLost ? std::nullopt : std::optional(id);
  }
  // The stack of a sample whose writer could not walk it.
  StackId FailedStack();
  ThreadId Thread(uint64_t key) {
    const auto found = ids_.threads.find(key);
    return found != ids_.threads.end() ? found->second : DefineThread(key);
  }
  bool HasLostThread(uint64_t key) const {
    return is_damaged_ && key != 0 && !thread_.type().pool.contains(key);
  }
  LabelsId LabelSet(uint64_t key);
  std::string ClassName(uint64_t key) { return Load(class_, key) ? Text(class_, "name") : ""; }
  // Nothing for STATE_DEFAULT, which async-profiler and libprof give to samples of CPU time.
  std::optional<ThreadState> State(uint64_t key) const {
    const auto found = states_.find(key);
    return found == states_.end() ? std::nullopt : std::optional(found->second);
  }

  Definitions TakeNew() { return std::exchange(added_, {}); }
  void RestartIds() { ids_ = {}; }

 private:
  static constexpr uint32_t kLost = UINT32_MAX;

  struct FrameKey {
    uint64_t method = 0;
    uint64_t place = 0;  // The line, the bytecode index and the type.

    friend bool operator==(const FrameKey&, const FrameKey&) = default;
    template <typename Hash>
    friend Hash AbslHashValue(Hash hash, const FrameKey& key) {
      return Hash::combine(std::move(hash), key.method, key.place);
    }
  };
  struct Ids {
    HashMap<std::pair<uint64_t, uint64_t>, StackId> stacks;
    HashMap<FrameKey, FrameId> frames;
    HashMap<uint64_t, FunctionId> methods;
    HashMap<uint64_t, FrameId> classes;
    HashMap<std::string, FrameId> synthetic;
    HashMap<uint64_t, ThreadId> threads;
    HashMap<uint64_t, LabelsId> labels;
    std::optional<StackId> failed_stack;
    uint32_t function_count = 0;
    uint32_t frame_count = 0;
    uint32_t stack_count = 0;
  };
  struct Details {
    FunctionKind kind = FunctionKind::kNative;
    std::string signature;
    std::string file;
  };

  bool Load(Record& record, uint64_t key);
  std::string Text(const Record& record, absl::string_view field);

  StackId DefineStack(uint64_t key, uint64_t class_key);
  bool AppendFrames(uint64_t key);
  FrameId DefineFrame(const FrameKey& key);
  FunctionId Method(uint64_t key);
  FrameId ClassFrame(uint64_t key);
  FrameId SyntheticFrame(const std::string& name);
  ThreadId DefineThread(uint64_t key);

  FunctionId Add(Function function);
  FrameId Add(const Frame& frame);
  StackId AddScratch();

  Allowance& allowance_;
  const bool is_own_;
  const bool is_damaged_;
  Record thread_;
  Record class_;
  Record method_;
  Record stack_;
  Record frame_;
  const size_t frames_field_;
  const size_t truncated_field_;
  const size_t method_field_;
  const size_t line_field_;
  const size_t bci_field_;
  const size_t frame_type_field_;

  HashMap<uint64_t, FrameType> frame_types_;
  HashMap<uint64_t, ThreadState> states_;
  HashMap<uint64_t, std::string> build_ids_;  // By class.
  HashMap<uint64_t, Details> details_;        // By method.
  HashMap<uint64_t, Labels> label_sets_;

  Ids ids_;
  Definitions added_;
  std::vector<FrameId> scratch_;
};

}  // namespace prof::jfr_in
