#include "stacks/hotspot/java_namer.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <atomic>

#include "base/text.h"
#include "host/jvm.h"
#include "stacks/hotspot/java_frames.h"

namespace prof {
namespace {

constexpr size_t kMaxStubName = 128;

uint16_t FingerprintNow(const VmLayout& vm, uintptr_t method) {
  std::atomic_thread_fence(std::memory_order_acquire);  // It vouches for the reads before it.
  return MethodFingerprint(vm, SafeLoad(method + vm.method.const_method));
}

// The blob of a compiled frame, unless it has been freed.
Blob FindCompiled(const CodeCache& code, const RawFrame& frame) {
  std::atomic_thread_fence(std::memory_order_acquire);
  const Blob blob = code.Find(frame.address);
  // Up to JDK 17, code outlives its classes for a while, without its method.
  return blob.is_method() && blob.compile_id() == frame.detail &&
                 blob.Field(code.vm().nmethod.method) != 0
             ? blob
             : Blob();
}

std::string ReadText(uintptr_t address) {
  std::string text;
  while (text.size() < kMaxStubName) {
    const char next = SafeLoad<char>(address++);
    if (next == '\0') break;
    text.push_back(next);
  }
  return text;
}

}  // namespace

FrameType TypeOfJavaFrame(uint16_t modifiers, FrameType run_as) {
  constexpr uint16_t kNativeModifier = 0x100;
  return (modifiers & kNativeModifier) != 0 ? FrameType::kNative : run_as;
}

void JavaNamer::BeginRound() {
  ++round_;
  loaded_.Forget();
}

std::optional<JavaNamer::Method> JavaNamer::Find(const VmLayout& vm, uintptr_t method,
                                                 Dictionary& dictionary) {
  const auto known = methods_.find(method);
  if (known != methods_.end() && known->second.round == round_) return known->second;

  const uint16_t fingerprint = method == 0 ? 0 : FingerprintNow(vm, method);
  if (fingerprint == 0) return std::nullopt;
  const std::optional<Function> function = ReadMethod(vm, method);
  if (!function) return std::nullopt;
  if (known != methods_.end() && known->second.fingerprint == fingerprint) {
    const Function& before = dictionary.all().functions[known->second.function];
    if (before.owner == function->owner && before.name == function->name &&
        before.signature == function->signature) {
      known.value().round = round_;
      return known->second;
    }
  }
  if (!loaded_.HoldMethod(vm, method) || FingerprintNow(vm, method) != fingerprint) {
    return std::nullopt;
  }
  return methods_[method] = {round_, dictionary.Intern(*function), fingerprint,
                             function->modifiers};
}

FrameId JavaNamer::NameInterpreted(const VmLayout& vm, const RawFrame& frame,
                                   Dictionary& dictionary) {
  const std::optional<Method> method = Find(vm, frame.address, dictionary);
  if (!method || method->fingerprint != FingerprintOf(frame)) {
    return dictionary.InternSynthetic(kUnloadedFrame);
  }
  const uint32_t line = ReadLine(vm, frame.address, BciOf(frame));
  const bool still_there = FingerprintNow(vm, frame.address) == method->fingerprint;
  return dictionary.Intern(Frame{method->function, still_there ? line : 0, BciOf(frame),
                                 TypeOfJavaFrame(method->modifiers, FrameType::kInterpreted)});
}

void JavaNamer::NameCompiled(const VmLayout& vm, const RawFrame& frame, Dictionary& dictionary,
                             std::vector<FrameId>& ids) {
  constexpr uint8_t kFirstOptimizedLevel = 4;
  const CodeCache code(vm);
  std::vector<Frame> frames;
  if (const Blob blob = FindCompiled(code, frame)) {
    const uintptr_t outermost = blob.Field(vm.nmethod.method);
    const auto meaning = static_cast<CompiledPc>(frame.flags);
    std::vector<Scope> scopes;
    if (meaning != CompiledPc::kOutsideBody) {
      scopes = ReadScopes(vm, blob, frame.address + (meaning == CompiledPc::kInterrupted ? 1 : 0));
    }
    const bool has_position = !scopes.empty();
    if (!has_position) scopes = {{outermost, 0}};
    const bool optimized = blob.Field<uint8_t>(vm.nmethod.level) >= kFirstOptimizedLevel;

    for (const Scope& scope : scopes) {
      const std::optional<Method> method = Find(vm, scope.method, dictionary);
      if (!method) {
        frames.clear();
        break;
      }
      FrameType type = optimized ? FrameType::kCompiled : FrameType::kC1;
      if (&scope != &scopes.back()) type = FrameType::kInlined;
      frames.push_back({method->function, has_position ? ReadLine(vm, scope.method, scope.bci) : 0,
                        scope.bci, TypeOfJavaFrame(method->modifiers, type)});
    }
  }
  // Code keeps its methods alive, so if it is still there, all that was read was sound.
  if (frames.empty() || !FindCompiled(code, frame)) {
    ids.push_back(dictionary.InternSynthetic(kUnloadedFrame));
    return;
  }
  for (const Frame& named : frames) ids.push_back(dictionary.Intern(named));
}

FrameId JavaNamer::NameReceiver(const VmLayout& vm, const RawFrame& frame, Dictionary& dictionary) {
  std::string name = ReadClassName(vm, frame.address);
  if (name.empty() || !loaded_.HoldClass(vm, frame.address) ||
      ReceiverFrame(vm, frame.address) != frame) {
    return dictionary.InternSynthetic(kUnloadedFrame);
  }
  std::ranges::replace(name, '/', '.');
  return dictionary.Intern(
      Frame{dictionary.Intern(Function{.kind = FunctionKind::kNative, .name = std::move(name)})});
}

std::optional<FrameId> JavaNamer::NameCompileTask(const VmLayout& vm, const RawFrame& frame,
                                                  Dictionary& dictionary) {
  const std::optional<Method> method = Find(vm, frame.address, dictionary);
  if (!method || method->fingerprint != FingerprintOf(frame)) return std::nullopt;
  return dictionary.Intern(Frame{.function = method->function, .type = FrameType::kCompiled});
}

FrameId JavaNamer::NameStub(const VmLayout& vm, const Jvm& jvm, const RawFrame& frame,
                            Dictionary& dictionary) {
  const Blob blob = CodeCache(vm).Find(frame.address);
  if (!blob || StubFrame(blob, frame.address) != frame) {
    return dictionary.InternSynthetic(kUnloadedFrame);
  }
  std::string name = ReadText(blob.name());
  // These blobs hold many routines each, and are never freed.
  if (absl::StartsWith(name, "StubRoutines") || name == "vtable chunks") {
    if (std::string routine = jvm.StubName(frame.address); !routine.empty()) name = routine;
  }
  const Function function = {.kind = FunctionKind::kNative,
                             .name = name.empty() ? "stub" : ToValidUtf8(name)};
  return dictionary.Intern(Frame{.function = dictionary.Intern(function)});
}

}  // namespace prof
