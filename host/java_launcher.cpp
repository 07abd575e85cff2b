#include "host/java_launcher.h"

#include <cstring>

#include "host/hooks.h"

namespace prof {
namespace {

constinit LaunchObserver* launch_observer = nullptr;
void* (*real_dlsym)(void*, const char*) = nullptr;
jint (*real_create_vm)(JavaVM**, void**, void*) = nullptr;

jint CreateVm(JavaVM** vm, void** env, void* arguments) {
  launch_observer->BeforeVmStarts();
  const jint result = real_create_vm(vm, env, arguments);
  if (result == JNI_OK) launch_observer->AfterVmStarts(*vm);
  return result;
}

void* HookedDlsym(void* library, const char* name) {
  void* const symbol = real_dlsym(library, name);
  if (symbol == nullptr || strcmp(name, "JNI_CreateJavaVM") != 0) return symbol;
  real_create_vm = reinterpret_cast<decltype(real_create_vm)>(symbol);
  return reinterpret_cast<void*>(CreateVm);
}

}  // namespace

bool WatchJavaLauncher(LaunchObserver& observer) {
  launch_observer = &observer;
  return HookCallsFrom("libjli.so", Hook("dlsym", HookedDlsym, &real_dlsym));
}

}  // namespace prof
