#include "host/java_probes.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <iterator>
#include <new>
#include <utility>

#include "base/published.h"
#include "base/saved_errno.h"
#include "base/thread_local.h"
#include "binary/class_probe.h"
#include "host/fork.h"
#include "host/java_calls.h"
#include "host/java_natives.h"
#include "host/java_near_matches.h"
#include "host/java_probe_rules.h"
#include "host/java_redefinitions.h"

namespace prof {
namespace {

constexpr char kWasRedefined[] =
    "another agent has redefined it, and before JDK 21 a change of ours would undo that";

// Each kind has an environment of its own, for good. The JVM chains their hooks.
struct ClassHook {
  std::atomic<jvmtiEnv*> jvmti{nullptr};
  Published<JavaProbes> probes;
};
PROF_WIPED_AT_FORK std::array<ClassHook, 2> class_hooks;
constinit std::atomic<bool> has_probe_class{false};
PROF_THREAD_LOCAL bool is_placing_probes = false;

ClassHook& ClassHookOf(ProbeKind kind) { return class_hooks[static_cast<size_t>(kind)]; }

std::string DottedName(absl::string_view class_name) {
  return absl::StrReplaceAll(class_name, {{"/", "."}});
}

// Loads it, and does not initialise it.
bool CanLoadClass(JNIEnv& jni, absl::string_view class_name, jobject loader) {
  const bool was_placing = std::exchange(is_placing_probes, true);
  JavaCalls java(jni);
  jobject type = java.Static("java/lang/Class", "forName",
                             "(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;",
                             java.Text(DottedName(class_name).c_str()), JNI_FALSE, loader);
  is_placing_probes = was_placing;
  return type != nullptr;
}

// JDK 8 shows the hook its hidden classes, with no name. They could not be restored.
bool IsHiddenOnJdk8(absl::string_view class_name) {
  return absl::StrContains(class_name, "$$Lambda$") ||
         absl::StartsWith(class_name, "java/lang/invoke/LambdaForm$");
}

Status TooManyMethods() {
  return Failure(absl::StrCat("more than ", ProbeLedger::kMostMethods,
                              " methods match, which is the limit; narrow the pattern"));
}

}  // namespace

Status DefineProbeClass(JNIEnv& jni, const ProbeNatives& natives) {
  if (has_probe_class) return OkStatus();
  const std::string bytes = ProbeClassFile();
  jclass type = jni.DefineClass(kProbeClass, nullptr, reinterpret_cast<const jbyte*>(bytes.data()),
                                static_cast<jsize>(bytes.size()));
  const auto bind = [&](const ProbeMethod& method, auto* function) {
    return BindNativeMethod(jni, type,
                            {const_cast<char*>(method.name), const_cast<char*>(method.descriptor),
                             reinterpret_cast<void*>(function)});
  };
  // Asking for a method initialises the class.
  has_probe_class =
      type != nullptr && bind(kProbeRecord, natives.record) && bind(kProbeCount, natives.count) &&
      jni.GetStaticMethodID(type, kProbeEnter.name, kProbeEnter.descriptor) != nullptr;
  if (has_probe_class) return OkStatus();
  jni.ExceptionClear();
  return Failure(absl::StrCat("the JVM refuses the class ", DottedName(kProbeClass)));
}

bool IsPlacingProbes() { return is_placing_probes; }

JavaProbes::JavaProbes(ProbeKind kind, uint32_t run, std::vector<Target> targets, Jvm& jvm,
                       Log& log)
    : kind_(kind),
      run_(run),
      targets_(std::move(targets)),
      jvm_(jvm),
      log_(log),
      ledger_(option(), targets_.size(), log) {}

std::string JavaProbes::Subject(size_t target) const {
  return absl::StrCat(option(), "=", targets_[target].pattern.text());
}

bool JavaProbes::WantsClass(absl::string_view name) const {
  return name != kProbeClass && std::ranges::any_of(targets_, [&](const Target& target) {
           return target.pattern.MatchesClass(name);
         });
}

std::optional<int64_t> JavaProbes::Match(absl::string_view class_name, absl::string_view name,
                                         absl::string_view descriptor, uint16_t access) {
  std::optional<int64_t> least;
  for (size_t i = 0; i < targets_.size(); ++i) {
    const auto& [pattern, threshold_ns] = targets_[i];
    if (!pattern.MatchesMethod(name, descriptor) || !pattern.MatchesClass(class_name)) continue;
    // A bridge passes each call on to a method of the same name, where it would count again.
    if ((access & ClassMethod::kBridge) != 0 && pattern.descriptor != descriptor) continue;
    // Whoever writes a star means the classes that have the code.
    if ((access & ClassMethod::kAbstract) != 0 && !pattern.NamesOneClass()) continue;
    ledger_.NoteMatch(i);
    least = std::min(least.value_or(threshold_ns), threshold_ns);
  }
  return least;
}

Status JavaProbes::Insert(JNIEnv& jni, bool is_jvm_starting) {
  if (Status status = Prepare(jni); !status.ok()) return status;
  Status status = RewriteLoaded(jni);
  if (status.ok()) {
    ledger_.Open();
    ReportMisses(jni, is_jvm_starting);
  } else if (is_hooked_) {
    Unhook();
    Restore(jni);
  }
  return status;
}

Status JavaProbes::Prepare(JNIEnv& jni) {
  constexpr jint kJniOfJdk8 = 0x10008;
  is_jdk_8_ = jni.GetVersion() <= kJniOfJdk8;
  WatchRedefinitions(*jvm_.vm(), jni);
  jvmti_ = ClassHookOf(kind_).jvmti;
  if (jvmti_ != nullptr) return OkStatus();
  if (const jint error = jvm_.vm()->GetEnv(reinterpret_cast<void**>(&jvmti_), JVMTI_VERSION_1_1))
    return Failure(absl::StrCat("the JVM offers no JVMTI (error ", error, ")"));
  jvmtiCapabilities capabilities{};
  capabilities.can_retransform_classes = 1;
  if (const jvmtiError error = jvmti_->AddCapabilities(&capabilities)) {
    jvmti_->DisposeEnvironment();
    return Failure(absl::StrCat("the JVM lets no class be changed (JVMTI error ", error, ")"));
  }
  jvmtiEventCallbacks callbacks{};
  callbacks.ClassFileLoadHook = OnClassFile;
  jvmti_->SetEventCallbacks(&callbacks, sizeof callbacks);
  ClassHookOf(kind_).jvmti = jvmti_;
  return OkStatus();
}

Status JavaProbes::RewriteLoaded(JNIEnv& jni) {
  for (const Target& target : targets_) {
    // JDK 8 would later take it from a shared archive without showing it to the hook.
    if (is_jdk_8_ && target.pattern.NamesOneClass()) CanLoadClass(jni, target.pattern.owner, {});
  }
  seen_.emplace();
  ClassHookOf(kind_).probes.Publish(this);
  is_hooked_ = true;
  jvmti_->SetEventNotificationMode(JVMTI_ENABLE, JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, nullptr);

  // The second round is for classes that were past the hook but not yet loaded during the first.
  std::set<std::string> known;
  for (const bool is_second_round : {false, true}) {
    std::vector<LoadedClass> chosen;
    size_t methods = 0;
    for (const LoadedClass& loaded : ListLoadedClasses(*jvmti_, jni)) {
      if (!WantsClass(loaded.name)) continue;
      const bool is_new = known.insert(loaded.name).second;
      if (is_second_round && (!is_new || WasSeen(loaded.name))) continue;
      const size_t probes = Survey(loaded);
      methods += is_new ? probes : 0;
      if (methods > ProbeLedger::kMostMethods) return TooManyMethods();
      if (probes > 0 || (!loaded.is_linked && !loaded.is_hidden())) chosen.push_back(loaded);
    }
    for (const RefusedClass& refused : Retransform(*jvmti_, chosen)) {
      // One that had nothing to change may just be unable to link.
      if (ledger_.WasAdmitted(refused.name))
        ledger_.LeaveAlone(DottedName(refused.name), refused.cause);
    }
  }
  const std::lock_guard lock(mutex_);
  seen_.reset();
  return ledger_.is_full() ? TooManyMethods() : OkStatus();
}

size_t JavaProbes::Survey(const LoadedClass& loaded) {
  jboolean is_modifiable = JNI_FALSE;
  jvmti_->IsModifiableClass(loaded.type, &is_modifiable);
  size_t probes = 0;
  for (const auto& [name, descriptor, access] : MethodsOfClass(*jvmti_, loaded.type)) {
    if (!Match(loaded.name, name, descriptor, access)) continue;
    if (loaded.is_hidden()) {
      ledger_.LeaveAlone(DottedName(loaded.name),
                         "it is a hidden class; the body of a lambda is a method lambda$* of the "
                         "class around it");
    } else if (is_modifiable == JNI_FALSE) {
      ledger_.LeaveAlone(DottedName(loaded.name), "the JVM lets no agent change it");
    } else if (WouldLoseRedefinition(loaded.name)) {
      ledger_.LeaveAlone(DottedName(loaded.name), kWasRedefined);
    } else if (const char* cause = WhyNoProbeFor(access)) {
      ledger_.LeaveAlone(SpellMethod(loaded.name, name, descriptor), cause);
    } else {
      ++probes;
    }
  }
  return probes;
}

bool JavaProbes::WasSeen(const std::string& class_name) {
  const std::lock_guard lock(mutex_);
  return seen_->contains(class_name);
}

void JavaProbes::ReportMisses(JNIEnv& jni, bool is_jvm_starting) {
  std::vector<LoadedClass> classes;
  for (size_t i = 0; i < targets_.size(); ++i) {
    if (ledger_.HasMatched(i)) continue;
    if (classes.empty()) classes = ListLoadedClasses(*jvmti_, jni);
    const MethodPattern& pattern = targets_[i].pattern;
    const std::string hint = SuggestAmongLoaded(pattern, *jvmti_, jni, classes);
    const bool is_usual =
        is_jvm_starting && std::ranges::count(classes, pattern.owner, &LoadedClass::name) == 0;
    log_.Write(is_usual ? LogLevel::kInfo : LogLevel::kWarn,
               absl::StrCat(Subject(i), " matches no loaded method", hint,
                            "; it may still match in a class that is loaded later"));
  }
}

std::vector<std::string> JavaProbes::ReportNeverMatched(JNIEnv& jni) {
  std::vector<LoadedClass> classes;
  std::vector<std::string> patterns;
  for (size_t i = 0; i < targets_.size(); ++i) {
    if (ledger_.HasMatched(i)) continue;
    if (classes.empty()) classes = ListLoadedClasses(*jvmti_, jni);
    const MethodPattern& pattern = targets_[i].pattern;
    // Hidden classes bypass the hook, and on JDK 8 so do those from a shared archive.
    for (const LoadedClass& loaded : classes) {
      if (pattern.MatchesClass(loaded.name) && Survey(loaded) > 0 && ledger_.HasMatched(i) &&
          !ledger_.WasAdmitted(loaded.name)) {
        ledger_.LeaveAlone(DottedName(loaded.name),
                           "the JVM loaded it unseen; name the class without a star");
      }
    }
    if (ledger_.HasMatched(i)) continue;
    patterns.push_back(pattern.text());
    log_.Warn(absl::StrCat(Subject(i), " never matched a method",
                           SuggestAmongLoaded(pattern, *jvmti_, jni, classes)));
  }
  return patterns;
}

void JavaProbes::Remove() {
  if (!is_hooked_) return;
  Unhook();
  jvm_.WithJni([&](jvmtiEnv&, JNIEnv& jni) {
    ledger_.Close(ReportNeverMatched(jni));
    if (!jvm_.is_dying()) Restore(jni);
  });
}

void JavaProbes::Unhook() {
  is_hooked_ = false;
  ClassHookOf(kind_).probes.Withdraw();
}

void JavaProbes::Restore(JNIEnv& jni) {
  jvmti_->SetEventNotificationMode(JVMTI_DISABLE, JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, nullptr);
  std::vector<LoadedClass> classes;
  std::vector<RefusedClass> refused;
  for (const LoadedClass& loaded : ListLoadedClasses(*jvmti_, jni)) {
    if (!ledger_.WasAdmitted(loaded.name)) continue;
    if (WouldLoseRedefinition(loaded.name)) {
      refused.push_back({loaded.name, kWasRedefined});
    } else {
      classes.push_back(loaded);
    }
  }
  std::ranges::move(Retransform(*jvmti_, classes), std::back_inserter(refused));
  if (refused.empty()) return;
  log_.Warn(absl::StrCat(option(), ": idle probes may be left in ", DottedName(refused[0].name),
                         refused.size() > 1 ? " and others: " : ": ", refused[0].cause));
}

void JavaProbes::OnClassFile(jvmtiEnv* jvmti, JNIEnv* jni, jclass /*redefined*/, jobject loader,
                             const char* name, jobject /*domain*/, jint size,
                             const unsigned char* bytes, jint* new_size,
                             unsigned char** new_bytes) {
  const SavedErrno saved_errno;
  const Published<JavaProbes>::Borrow probes(
      class_hooks[class_hooks[0].jvmti == jvmti ? 0 : 1].probes);
  if (!probes || (name != nullptr && !probes->WantsClass(name))) return;
  try {
    const StatusOr<ClassFile> file =
        ClassFile::Parse({reinterpret_cast<const char*>(bytes), static_cast<size_t>(size)});
    if (!file.ok()) {
      if (name != nullptr) probes->ledger_.LeaveAlone(DottedName(name), file.status().message());
      return;
    }
    if (name == nullptr && (!probes->WantsClass(file->name()) || IsHiddenOnJdk8(file->name())))
      return;
    const std::string rewritten = probes->Rewrite(*jni, loader, *file);
    if (rewritten.empty() ||
        jvmti->Allocate(static_cast<jlong>(rewritten.size()), new_bytes) != JVMTI_ERROR_NONE) {
      return;
    }
    std::ranges::copy(rewritten, *new_bytes);
    *new_size = static_cast<jint>(rewritten.size());
  } catch (const std::bad_alloc&) {
    return;  // The class loads as it is.
  }
}

std::string JavaProbes::Rewrite(JNIEnv& jni, jobject loader, const ClassFile& file) {
  const std::string class_name(file.name());
  if (const std::lock_guard lock(mutex_); seen_) seen_->insert(class_name);
  const bool is_too_late = ledger_.IsClosedTo(class_name);
  const jint site = ProbeSite{run_, MayRunWhileMounting(class_name)}.Pack();
  ClassRewriter rewriter(file);
  size_t probes = 0;
  for (size_t index = 0; index < file.methods().size(); ++index) {
    const ClassMethod& method = file.methods()[index];
    const std::optional<int64_t> threshold_ns =
        Match(class_name, method.name, method.descriptor, method.access);
    if (!threshold_ns || is_too_late) continue;
    const char* const cause = WhyNoProbeIn(file, method, is_jdk_8_);
    const Status status =
        cause != nullptr
            ? Failure(cause)
            : rewriter.AddProbe(index, {kind_, site, *threshold_ns, MostBytesWithProbe(method)});
    if (status.ok()) {
      ++probes;
    } else {
      ledger_.LeaveAlone(SpellMethod(class_name, method.name, method.descriptor), status.message());
    }
  }
  HintAtMethods(file);
  if (probes == 0) return {};
  // The JVM remembers the answer, so no probe ever calls the loader.
  if (loader != nullptr && !CanLoadClass(jni, kProbeClass, loader)) {
    ledger_.LeaveAlone(DottedName(class_name),
                       absl::StrCat("its class loader hides ", DottedName(kProbeClass)));
    return {};
  }
  if (!ledger_.Admit(class_name, probes)) return {};
  NoteRewrittenClass(class_name);
  return rewriter.Write();
}

void JavaProbes::HintAtMethods(const ClassFile& file) {
  if (const std::lock_guard lock(mutex_); seen_) return;  // Insert() will.
  for (size_t i = 0; i < targets_.size(); ++i) {
    const MethodPattern& pattern = targets_[i].pattern;
    if (pattern.owner != file.name() || !ledger_.TakeTurnToHint(i)) continue;
    std::vector<DeclaredMethod> methods;
    for (const ClassMethod& method : file.methods())
      methods.push_back({std::string(method.name), std::string(method.descriptor), method.access});
    log_.Warn(absl::StrCat(Subject(i), ": that class is loaded now, and declares no such method",
                           SuggestMethods(pattern, pattern.owner, methods)));
  }
}

}  // namespace prof
