// The named things that samples refer to: functions, frames, stacks, threads and labels.
// Context: allocates; never in a signal handler.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace prof {

// Ids count up from 0, in the order of definition.
using FunctionId = uint32_t;
using FrameId = uint32_t;
using StackId = uint32_t;
using ThreadId = uint32_t;
using LabelsId = uint32_t;

inline constexpr ThreadId kNoThread = UINT32_MAX;
inline constexpr LabelsId kNoLabels = UINT32_MAX;

// kClass stands for what was allocated or locked. It has only an owner: "java/lang/String", "[B".
enum class FunctionKind : uint8_t { kJava, kNative, kKernel, kSynthetic, kClass };

struct Function {
  FunctionKind kind = FunctionKind::kSynthetic;
  std::string owner;       // Java: "java/util/HashMap". Native: the library's file name, if any.
  std::string name;        // "put"; "ns::Class::Method"; "libfoo.so+0x1a20"; "[overflow]"
  std::string signature;   // Java: "(I)V". C++: "(int) const". Otherwise empty.
  std::string build_id;    // Native: the library's, in hex.
  uint16_t modifiers = 0;  // Java: access flags.
  std::string file;        // Of its source, if that is known.

  friend bool operator==(const Function&, const Function&) = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Function& function) {
    return Hash::combine(std::move(hash), function.kind, function.owner, function.name,
                         function.signature);
  }
};

// The values are the keys that JFR readers expect.
enum class FrameType : uint8_t {
  kInterpreted = 0,
  kCompiled = 1,
  kInlined = 2,
  kNative = 3,  // C code, the VM's stubs, Java's native methods, and synthetic frames.
  kCpp = 4,
  kKernel = 5,
  kC1 = 6,
};

struct Frame {
  FunctionId function = 0;
  uint32_t line = 0;  // 0 if unknown.
  // Java: the bytecode index. Native code: the address in its file, if that was kept for naming it
  // later. Otherwise 0.
  uint32_t position = 0;
  FrameType type = FrameType::kNative;

  friend bool operator==(const Frame&, const Frame&) = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Frame& frame) {
    return Hash::combine(std::move(hash), uint64_t{frame.function} << 32 | frame.line,
                         uint64_t{frame.position} << 8 | static_cast<uint8_t>(frame.type));
  }
};

struct Thread {
  uint32_t tid = 0;
  std::string os_name;
  std::string java_name;  // Empty unless it is a Java thread.
  int64_t java_id = 0;

  friend bool operator==(const Thread&, const Thread&) = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Thread& thread) {
    return Hash::combine(std::move(hash), thread.tid, thread.os_name, thread.java_name);
  }
};

// A virtual thread goes by this and its Java id. While it is mounted, the tid is its carrier's.
inline constexpr char kVirtualThreadPrefix[] = "virtual-";
inline bool IsVirtual(const Thread& thread) {
  return thread.java_name == kVirtualThreadPrefix + std::to_string(thread.java_id);
}

// What a sample or a process is tagged with, such as "endpoint" and "/orders".
using Labels = std::map<std::string, std::string>;

inline constexpr char kSpanLabel[] = "span";
inline constexpr char kTraceIdLabel[] = "trace_id";
inline constexpr char kSpanIdLabel[] = "span_id";

// The root frame of a stack that was cut at the depth limit.
inline constexpr char kTruncatedFrame[] = "[truncated]";
// The only frame of a sample whose stack did not fit in memory.
inline constexpr char kOverflowFrame[] = "[overflow]";

// Stacks, each a run of frame ids with the leaf first, stored end to end.
class StackList {
 public:
  void Add(std::span<const FrameId> stack) {
    frames_.insert(frames_.end(), stack.begin(), stack.end());
    ends_.push_back(frames_.size());
  }
  std::span<const FrameId> operator[](size_t index) const {
    const size_t begin = index == 0 ? 0 : ends_[index - 1];
    return {frames_.data() + begin, ends_[index] - begin};
  }
  size_t size() const { return ends_.size(); }
  size_t bytes() const {
    return frames_.capacity() * sizeof(FrameId) + ends_.capacity() * sizeof(size_t);
  }

 private:
  std::vector<FrameId> frames_;
  std::vector<size_t> ends_;
};

struct Definitions {
  std::vector<Function> functions;
  std::vector<Frame> frames;
  StackList stacks;
  std::vector<Thread> threads;
  std::vector<Labels> labels;  // None is empty.
};

}  // namespace prof
