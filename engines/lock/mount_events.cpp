#include "engines/lock/mount_events.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <cstdint>
#include <cstring>
#include <span>

#include "host/jvm_memory.h"

namespace prof {
namespace {

// 0 if there is none.
jint IndexOfEvent(jvmtiEnv& jvmti, absl::string_view name) {
  jint count = 0;
  JvmtiMemory<jvmtiExtensionEventInfo> events(jvmti);
  if (jvmti.GetExtensionEvents(&count, events.out()) != JVMTI_ERROR_NONE) return 0;
  jint index = 0;
  for (const jvmtiExtensionEventInfo& event : std::span(events.get(), count)) {
    const JvmtiMemory<char> id(jvmti, event.id);
    const JvmtiMemory<char> description(jvmti, event.short_description);
    const JvmtiMemory<jvmtiParamInfo> parameters(jvmti, event.params);
    for (const jvmtiParamInfo& parameter : std::span(event.params, event.param_count))
      jvmti.Deallocate(reinterpret_cast<unsigned char*>(parameter.name));
    if (absl::EndsWith(event.id, name)) index = event.extension_event_index;
  }
  return index;
}

jvmtiError Follow(jvmtiEnv& jvmti, absl::string_view name, MountCallback callback) {
  const jint index = IndexOfEvent(jvmti, name);
  if (index == 0) return JVMTI_ERROR_NOT_AVAILABLE;
  const auto untyped = reinterpret_cast<void (*)()>(callback);  // JVMTI declares it variadic.
  const jvmtiError error =
      jvmti.SetExtensionEventCallback(index, reinterpret_cast<jvmtiExtensionEvent>(untyped));
  if (error != JVMTI_ERROR_NONE) return error;
  return jvmti.SetEventNotificationMode(callback != nullptr ? JVMTI_ENABLE : JVMTI_DISABLE,
                                        static_cast<jvmtiEvent>(index), nullptr);
}

}  // namespace

Status FollowMounts(jvmtiEnv& jvmti, MountCallback on_unmount, MountCallback on_mount) {
  // Headers from before JDK 21 lack this bit field.
  constexpr uint64_t kCanSupportVirtualThreads = uint64_t{1} << 44;
  jvmtiCapabilities capabilities{};
  memcpy(&capabilities, &kCanSupportVirtualThreads, sizeof kCanSupportVirtualThreads);
  jvmtiError error = jvmti.AddCapabilities(&capabilities);
  // In this order, so that every wait that begins also ends.
  if (error == JVMTI_ERROR_NONE) error = Follow(jvmti, ".VirtualThreadMount", on_mount);
  if (error == JVMTI_ERROR_NONE) error = Follow(jvmti, ".VirtualThreadUnmount", on_unmount);
  if (error == JVMTI_ERROR_NONE) return OkStatus();
  return Failure(absl::StrCat("the JVM refuses mount events (JVMTI error ", error, ")"));
}

}  // namespace prof
