#include "stacks/hotspot/extra_frames.h"

#include <pthread.h>

#include "base/safe_memory.h"
#include "stacks/hotspot/heap.h"
#include "stacks/hotspot/java_frames.h"
#include "stacks/hotspot/machine.h"

namespace prof {

std::optional<RawFrame> FindReceiver(const CodeCache& code, const Registers& registers) noexcept {
  const Blob blob = code.Find(registers.pc());
  const uintptr_t object = ReceiverRegister(registers);
  if (!blob || object == 0 || code.vm().object.klass < 0 || !blob.NameStartsWith("vtable chunks"))
    return std::nullopt;
  const uintptr_t klass = ClassOf(code.vm(), object);
  return klass == 0 ? std::nullopt : std::optional(ReceiverFrame(code.vm(), klass));
}

// JVMTI hides these threads. But the VM keeps each thread under a key, for its own signal handlers.
std::optional<RawFrame> FindCompileTask(const VmLayout& vm, uintptr_t sp) noexcept {
  constexpr pthread_key_t kKeys = 128;
  const auto& layout = vm.compiler;
  if (layout.env < 0 || layout.task < 0 || layout.method < 0) return std::nullopt;
  for (pthread_key_t key = 0; key < kKeys; ++key) {
    const auto thread = reinterpret_cast<uintptr_t>(pthread_getspecific(key));
    if (thread == 0) continue;
    const uintptr_t base = SafeLoad(thread + vm.thread.stack_base);
    if (base < sp || base - sp > SafeLoad(thread + vm.thread.stack_size)) continue;
    // The environment is a local of the function that runs the compiler. Other kinds of thread have
    // other things in this place, which fail one check or another.
    const uintptr_t env = SafeLoad(thread + layout.env);
    const uintptr_t task = AddressRange{sp, base}.Contains(env) ? SafeLoad(env + layout.task) : 0;
    const uintptr_t method = task == 0 ? 0 : SafeLoad(task + layout.method);
    const uint16_t fingerprint =
        method == 0 ? 0 : MethodFingerprint(vm, SafeLoad(method + vm.method.const_method));
    if (fingerprint == 0) continue;
    RawFrame frame = InterpretedFrame(method, fingerprint, 0);
    frame.kind = RawFrameKind::kJavaCompileTask;
    return frame;
  }
  return std::nullopt;
}

}  // namespace prof
