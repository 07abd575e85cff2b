// A frame as a stack walk finds it, before it has a name, and the bounded list a walk fills.
// Context: safe in a signal handler.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace prof {

enum class RawFrameKind : uint8_t {
  kNative,           // address: inside the instruction that ran or called; detail: ModuleCode::tag
  kKernel,           // address: as for kNative
  kJavaInterpreted,  // address: Method*; detail: its fingerprint << 16 | bytecode index
  kJavaCompiled,     // address: pc; detail: compile id. Stands for its inlined frames too.
  kJavaMethodId,     // address: jmethodID; detail: bytecode index
  kJavaStub,         // address: pc in code that the VM generated
  kJavaReceiver,     // address: the Klass* of the object that a stub is dispatching on
  kJavaCompileTask,  // As kJavaInterpreted, of the method that this thread is compiling.
  kAddress,          // address: to be shown as a number
  kSynthetic,        // address: a string literal, such as "[broken: no unwind rule]"
};

// Stands for a virtual thread's older frames, where they cannot be read.
inline constexpr char kFrozenFrames[] = "[frozen frames]";

struct RawFrame {
  uintptr_t address;
  uint32_t detail;
  RawFrameKind kind;
  uint8_t flags = 0;    // The walker's own.
  uint16_t unused = 0;  // With padding here, a copy is two stores that overlap, and stalls.

  static RawFrame Synthetic(const char* literal) noexcept {
    return {reinterpret_cast<uintptr_t>(literal), 0, RawFrameKind::kSynthetic};
  }

  friend bool operator==(const RawFrame&, const RawFrame&) = default;
};

// Frames, leaf first, in borrowed storage.
class FrameList {
 public:
  // The last slot is kept for the frame that says why a walk stopped short.
  explicit FrameList(std::span<RawFrame> storage) noexcept : storage_(storage) {}

  // False once the list is full; the walk must then stop.
  [[nodiscard]] bool Add(const RawFrame& frame) noexcept {
    if (size_ + 1 >= storage_.size()) {
      truncated_ = true;
      return false;
    }
    storage_[size_++] = frame;
    return true;
  }

  // Ends a failed walk, with a literal of the form "[broken: reason]".
  void EndBroken(const char* literal) noexcept {
    if (size_ < storage_.size()) storage_[size_++] = RawFrame::Synthetic(literal);
    broken_ = true;
  }

  // Takes back all but the first `size` frames, to try another way.
  void RewindTo(size_t size) noexcept {
    size_ = size;
    truncated_ = broken_ = false;
  }

  // Takes out `count` frames, starting at `first`.
  void Remove(size_t first, size_t count) noexcept {
    for (size_t i = first; i + count < size_; ++i) storage_[i] = storage_[i + count];
    size_ -= count;
  }

  std::span<RawFrame> frames() const noexcept { return storage_.first(size_); }
  // Scratch space for a walker that must convert its frames before it adds them.
  std::span<RawFrame> unused() const noexcept { return storage_.subspan(size_); }
  size_t size() const noexcept { return size_; }
  bool truncated() const noexcept { return truncated_; }
  bool broken() const noexcept { return broken_; }

 private:
  std::span<RawFrame> storage_;
  size_t size_ = 0;
  bool truncated_ = false;
  bool broken_ = false;
};

}  // namespace prof
