#include "host/jvm.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <map>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "host/jvm_memory.h"
#include "host/jvm_threads.h"
#include "host/vm_tables.h"

namespace prof {
namespace {

constexpr size_t kMaxStubNames = 4096;
constexpr int64_t kMaxWaitAtDeath = kSecond;
constexpr jint kLocalReferences = 64;

// The handle is never closed, so the library stays for as long as we point into it.
void* OpenLoadedJvm(const Modules& modules) {
  for (const auto& module : modules.Loaded()) {
    if (!absl::EndsWith(module->path, "/libjvm.so")) continue;
    // The loader knows it by its soname without opening a file.
    void* handle = dlopen("libjvm.so", RTLD_LAZY | RTLD_NOLOAD);
    return handle != nullptr ? handle : dlopen(module->path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  }
  return nullptr;
}

std::string Property(jvmtiEnv& jvmti, const char* key) {
  JvmtiMemory<char> value(jvmti);
  return jvmti.GetSystemProperty(key, value.out()) == JVMTI_ERROR_NONE ? value.get() : "";
}

void Enable(jvmtiEnv& jvmti, std::initializer_list<jvmtiEvent> events) {
  for (const jvmtiEvent event : events) {
    jvmti.SetEventNotificationMode(JVMTI_ENABLE, event, nullptr);
  }
}

// Listing a class's methods is what creates their ids.
void CreateIdsOf(jvmtiEnv& jvmti, jclass type) {
  jint count = 0;
  JvmtiMemory<jmethodID> methods(jvmti);
  jvmti.GetClassMethods(type, &count, methods.out());
}

void CreateAllIds(jvmtiEnv& jvmti, JNIEnv& jni) {
  // AsyncGetCallTrace refuses to work unless ClassLoad events are on.
  Enable(jvmti, {JVMTI_EVENT_CLASS_LOAD, JVMTI_EVENT_CLASS_PREPARE});
  jint count = 0;
  JvmtiMemory<jclass> classes(jvmti);
  if (jvmti.GetLoadedClasses(&count, classes.out()) != JVMTI_ERROR_NONE) return;
  jni.EnsureLocalCapacity(count);  // Or -Xcheck:jni complains of so many references.
  for (jclass type : std::span(classes.get(), count)) CreateIdsOf(jvmti, type);
}

}  // namespace

struct Jvm::State {
  struct Stub {
    uintptr_t end;
    std::string name;
  };

  Jvm& owner;
  Modules& modules;
  ThreadRegistry& threads;
  Log& log;

  std::atomic<const JvmLibrary*> published_library = nullptr;
  std::optional<VirtualLayout> virtual_layout;
  std::atomic<const VirtualLayout*> published_virtual_layout = nullptr;
  std::atomic<JavaVM*> vm = nullptr;
  std::atomic<jvmtiEnv*> jvmti = nullptr;
  std::atomic<bool> live = false;
  std::atomic<bool> dying = false;
  std::atomic<int> calls_under_way = 0;
  std::atomic<bool> wants_method_ids = false;

  std::mutex mutex;  // Guards the rest.
  JvmLibrary library;
  ThreadIdPath thread_id_path;
  std::string name;
  std::string version;
  bool started = false;
  std::vector<std::function<void(JNIEnv&)>> on_live;
  std::vector<std::function<void()>> on_death;
  std::map<uintptr_t, Stub> stubs;  // By start address.

  static State& Of(jvmtiEnv* env) {
    void* state = nullptr;
    env->GetEnvironmentLocalStorage(&state);
    return *static_cast<State*>(state);
  }

  static jvmtiEventCallbacks Callbacks();
  void BecomeLive();
  void Die();
  void AddStub(const char* stub_name, uintptr_t begin, uintptr_t end);
};

jvmtiEventCallbacks Jvm::State::Callbacks() {
  jvmtiEventCallbacks callbacks{};
  callbacks.VMInit = [](jvmtiEnv* env, JNIEnv*, jthread) { Of(env).BecomeLive(); };
  callbacks.VMDeath = [](jvmtiEnv* env, JNIEnv*) { Of(env).Die(); };
  callbacks.ThreadStart = [](jvmtiEnv* env, JNIEnv* jni, jthread thread) {
    MarkCurrentJavaThread(*env, *jni, thread, Of(env).threads);
  };
  callbacks.ThreadEnd = [](jvmtiEnv* env, JNIEnv*, jthread) {
    Of(env).threads.UnmarkJavaThread(static_cast<pid_t>(syscall(SYS_gettid)));
  };
  callbacks.ClassLoad = [](jvmtiEnv*, JNIEnv*, jthread, jclass) {};
  callbacks.ClassPrepare = [](jvmtiEnv* env, JNIEnv*, jthread, jclass type) {
    CreateIdsOf(*env, type);
  };
  callbacks.DynamicCodeGenerated = [](jvmtiEnv* env, const char* stub, const void* code,
                                      jint size) {
    const auto begin = reinterpret_cast<uintptr_t>(code);
    Of(env).AddStub(stub, begin, begin + size);
  };
  return callbacks;
}

void Jvm::State::BecomeLive() {
  live = true;
  std::vector<std::function<void(JNIEnv&)>> callbacks;
  ThreadIdPath path;
  {
    const std::lock_guard lock(mutex);
    started = true;
    callbacks.swap(on_live);
    path = thread_id_path;
  }
  owner.WithJni([&](jvmtiEnv& env, JNIEnv& jni) {
    // Events first, so that no thread falls between them and the list.
    Enable(env, {JVMTI_EVENT_THREAD_START, JVMTI_EVENT_THREAD_END});
    MarkAllJavaThreads(env, jni, path, threads);
    if (const JvmLibrary* const found = owner.library(); found != nullptr && found->layout) {
      virtual_layout = VirtualLayout::Find(jni, *found->layout);
      if (virtual_layout) published_virtual_layout = &*virtual_layout;
    }
    for (const auto& callback : callbacks) callback(jni);
  });
}

void Jvm::State::Die() {
  dying = true;
  std::vector<std::function<void()>> callbacks;
  {
    const std::lock_guard lock(mutex);
    callbacks.swap(on_death);
  }
  for (const auto& callback : callbacks) callback();
  live = false;
  // A thread that is still inside the VM when it stops never comes out.
  const int64_t deadline = MonotonicNanos() + kMaxWaitAtDeath;
  while (calls_under_way > 0 && MonotonicNanos() < deadline) usleep(1000);
}

void Jvm::State::AddStub(const char* stub_name, uintptr_t begin, uintptr_t end) {
  const std::lock_guard lock(mutex);
  if (stub_name != nullptr && stubs.size() < kMaxStubNames) stubs[begin] = {end, stub_name};
}

Jvm::Jvm(Modules& modules, ThreadRegistry& threads, Log& log)
    : state_(new State{*this, modules, threads, log}) {}

Jvm::~Jvm() {
  if (state_->live) state_->jvmti.load()->DisposeEnvironment();
}

void Jvm::Discover() {
  if (library() != nullptr) return;
  void* handle = OpenLoadedJvm(state_->modules);
  if (handle == nullptr) return;
  const std::optional<VmTables> tables =
      VmTables::Read([&](const char* symbol) { return dlsym(handle, symbol); });
  void* async_get_call_trace = dlsym(handle, "AsyncGetCallTrace");

  const std::lock_guard lock(state_->mutex);
  if (library() != nullptr) return;
  JvmLibrary& found = state_->library;
  found.async_get_call_trace = async_get_call_trace;
  if (tables) {
    // Without it, compiled code can be traced to its source only at calls and safepoint polls.
    tables->EnableFlagByDefault("DebugNonSafepoints");
    if (const StatusOr<VmLayout> layout = ReadVmLayout(*tables); layout.ok()) {
      found.walk_layout = *layout;
      if (layout->is_tested) found.layout = *layout;
      found.why_no_layout =
          absl::StrCat("libprof has not been tested on JDK ", layout->java_version);
    } else {
      found.why_no_layout = std::string(layout.status().message());
    }
    state_->thread_id_path = {
        std::max(tables->Offset("JavaThread::_osthread"), tables->Offset("Thread::_osthread")),
        tables->Offset("OSThread::_thread_id")};
    const absl::string_view about = tables->Text("Abstract_VM_Version::_s_internal_vm_info_string");
    state_->name = std::string(about.substr(0, about.find(" (")));
    state_->version = std::string(tables->Text("Abstract_VM_Version::_s_vm_release"));
  } else {
    found.why_no_layout = "this JVM does not export HotSpot's tables";
  }
  state_->published_library = &found;
}

const JvmLibrary* Jvm::library() const noexcept { return state_->published_library; }

const VirtualLayout* Jvm::virtual_layout() const noexcept {
  return state_->published_virtual_layout;
}

Status Jvm::Connect(JavaVM* vm) {
  if (state_->vm.exchange(vm) != nullptr) return OkStatus();
  state_->modules.Refresh();
  Discover();

  jvmtiEnv* jvmti = nullptr;
  if (const jint error = vm->GetEnv(reinterpret_cast<void**>(&jvmti), JVMTI_VERSION_1_1)) {
    state_->vm = nullptr;
    return Failure(absl::StrCat("the JVM offers no JVMTI (error ", error, ")"));
  }
  state_->jvmti = jvmti;
  if (name().empty()) {
    std::string vm_name = Property(*jvmti, "java.vm.name");
    std::string vm_version = Property(*jvmti, "java.vm.version");
    const std::lock_guard lock(state_->mutex);
    state_->name = std::move(vm_name);
    state_->version = std::move(vm_version);
  }
  state_->log.Debug(absl::StrCat("connected to ", name(), " ", version()));

  jvmti->SetEnvironmentLocalStorage(state_.get());
  const jvmtiEventCallbacks callbacks = State::Callbacks();
  jvmti->SetEventCallbacks(&callbacks, sizeof callbacks);
  Enable(*jvmti, {JVMTI_EVENT_VM_INIT, JVMTI_EVENT_VM_DEATH, JVMTI_EVENT_DYNAMIC_CODE_GENERATED});
  jvmtiPhase phase = JVMTI_PHASE_ONLOAD;
  jvmti->GetPhase(&phase);
  if (phase == JVMTI_PHASE_LIVE) {
    jvmti->GenerateEvents(JVMTI_EVENT_DYNAMIC_CODE_GENERATED);
    state_->BecomeLive();
  }
  return OkStatus();
}

JavaVM* Jvm::vm() const { return state_->vm; }

void Jvm::OnLive(std::function<void(JNIEnv&)> callback) {
  {
    const std::lock_guard lock(state_->mutex);
    if (!state_->started) {
      state_->on_live.push_back(std::move(callback));
      return;
    }
  }
  WithJni([&](jvmtiEnv&, JNIEnv& jni) { callback(jni); });
}

void Jvm::OnDeath(std::function<void()> callback) {
  const std::lock_guard lock(state_->mutex);
  state_->on_death.push_back(std::move(callback));
}

bool Jvm::is_dying() const { return state_->dying; }

bool Jvm::WithJni(absl::FunctionRef<void(jvmtiEnv&, JNIEnv&)> work) {
  ++state_->calls_under_way;
  bool done = false;
  if (state_->live) {
    JNIEnv* jni = nullptr;
    auto** out = reinterpret_cast<void**>(&jni);
    JavaVMAttachArgs arguments{JNI_VERSION_1_6, const_cast<char*>("prof-agent"), nullptr};
    const bool attached = vm()->GetEnv(out, JNI_VERSION_1_6) == JNI_EDETACHED &&
                          vm()->AttachCurrentThreadAsDaemon(out, &arguments) == JNI_OK;
    if (jni != nullptr && jni->PushLocalFrame(kLocalReferences) == JNI_OK) {
      work(*state_->jvmti, *jni);
      jni->PopLocalFrame(nullptr);
      done = true;
    }
    if (attached) vm()->DetachCurrentThread();
  }
  --state_->calls_under_way;
  return done;
}

void Jvm::CreateMethodIds() {
  if (state_->wants_method_ids.exchange(true)) return;
  OnLive([this](JNIEnv& jni) { CreateAllIds(*state_->jvmti, jni); });
}

std::string Jvm::StubName(uintptr_t pc) const {
  const std::lock_guard lock(state_->mutex);
  auto after = state_->stubs.upper_bound(pc);
  if (after == state_->stubs.begin()) return {};
  const State::Stub& stub = (--after)->second;
  return pc < stub.end ? stub.name : std::string();
}

std::string Jvm::name() const {
  const std::lock_guard lock(state_->mutex);
  return state_->name;
}

std::string Jvm::version() const {
  const std::lock_guard lock(state_->mutex);
  return state_->version;
}

}  // namespace prof
