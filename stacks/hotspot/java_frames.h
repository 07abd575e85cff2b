// How the walker packs Java frames into RawFrames, and how the namer checks that one still means
// what it did. Context: safe in a signal handler, given the fault guard.
#pragma once

#include <cstdint>

#include "base/safe_memory.h"
#include "host/vm_layout.h"
#include "profile/raw_frame.h"
#include "stacks/hotspot/code_cache.h"

namespace prof {

// What the pc of a compiled frame is; kept in RawFrame::flags.
enum class CompiledPc : uint8_t {
  kReturnAddress,
  kInterrupted,
  kOutsideBody,  // In the prologue or epilogue, where nothing is inlined.
};

inline RawFrame CompiledFrame(const Blob& blob, uintptr_t pc, CompiledPc meaning) noexcept {
  return {pc, blob.compile_id(), RawFrameKind::kJavaCompiled, static_cast<uint8_t>(meaning)};
}

inline RawFrame StubFrame(const Blob& blob, uintptr_t pc) noexcept {
  return {pc, static_cast<uint32_t>(blob.name()), RawFrameKind::kJavaStub};
}

inline RawFrame ReceiverFrame(const VmLayout& vm, uintptr_t klass) noexcept {
  return {klass, SafeLoad<uint32_t>(klass + vm.klass.name), RawFrameKind::kJavaReceiver};
}

// Tells a method from a later one at the same address. 0 if `const_method` is not one.
inline uint16_t MethodFingerprint(const VmLayout& vm, uintptr_t const_method) noexcept {
  const uintptr_t pool = SafeLoad(const_method + vm.const_method.pool);
  const uintptr_t holder = pool == 0 ? 0 : SafeLoad(pool + vm.pool.holder);
  if (holder == 0) return 0;
  constexpr uint64_t kMixer = 0x9e3779b97f4a7c15;
  uint64_t hash = (const_method ^ pool << 20) * kMixer;
  hash = (hash ^ SafeLoad(holder + vm.klass.name)) * kMixer;
  hash = (hash ^ SafeLoad<uint16_t>(const_method + vm.const_method.name_index)) * kMixer;
  const auto fingerprint = static_cast<uint16_t>(hash >> 48);
  return fingerprint == 0 ? 1 : fingerprint;
}

inline RawFrame InterpretedFrame(uintptr_t method, uint16_t fingerprint, uint16_t bci) noexcept {
  return {method, uint32_t{fingerprint} << 16 | bci, RawFrameKind::kJavaInterpreted};
}
inline uint16_t BciOf(const RawFrame& frame) noexcept { return frame.detail & 0xffff; }
inline uint16_t FingerprintOf(const RawFrame& frame) noexcept { return frame.detail >> 16; }

}  // namespace prof
