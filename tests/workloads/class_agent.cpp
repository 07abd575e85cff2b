// The native methods of ClassAgent.java: another agent that changes classes, and one that can put
// the class rewriter to every class, with none of the product's rules on what to leave alone.

#include <absl/strings/str_cat.h>
#include <jvmti.h>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <cstdio>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "binary/class_code.h"
#include "binary/class_probe.h"
#include "binary/class_rewriter.h"

namespace prof {
namespace {

enum Flaw { kNotRewriting = -1, kSound, kWrongStore, kNoStackMaps };

jvmtiEnv* jvmti = nullptr;
std::atomic<int> flaw{kNotRewriting};
std::atomic<int64_t> redefinitions{0}, methods{0}, refused{0}, timed{0}, counted{0};
std::mutex mutex;
std::set<std::string> rewritten;

void Spoil(std::string& bytes) {
  const StatusOr<ClassFile> file = ClassFile::Parse(bytes);
  for (const ClassMethod& method : file->methods()) {
    // The timer's start is stored as a double.
    if (flaw == kWrongStore && !method.code().empty())
      bytes[method.code().data() - bytes.data() + 8 + 3] = JavaInstruction::kLstore + 2;
  }
  const std::string name = "StackMapTable";
  for (size_t at = 0; flaw == kNoStackMaps && (at = bytes.find(name, at)) != bytes.npos;)
    bytes[at] = 'X';
}

std::string WithProbes(absl::string_view bytes, ProbeKind kind) {
  const StatusOr<ClassFile> file = ClassFile::Parse(bytes);
  if (!file.ok()) {
    std::fprintf(stderr, "refused a class: %s\n", file.status().message().c_str());
    ++refused;
    return std::string(bytes);
  }
  ClassRewriter rewriter(*file);
  for (size_t index = 0; index < file->methods().size(); ++index) {
    const ClassMethod& method = file->methods()[index];
    if (method.code().empty()) continue;
    const Status status = rewriter.AddProbe(index, {kind, 1, /*threshold_ns=*/1'000'000});
    if (status.ok()) {
      methods += kind == ProbeKind::kTimer ? 1 : 0;
    } else {
      std::fprintf(stderr, "refused %s\n",
                   absl::StrCat(file->name(), ".", method.name, ": ", status.message()).c_str());
      ++refused;
    }
  }
  const std::lock_guard lock(mutex);
  rewritten.emplace(file->name());
  return rewriter.Write();
}

void JNICALL OnClassFile(jvmtiEnv* /*jvmti*/, JNIEnv* /*jni*/, jclass redefined, jobject /*loader*/,
                         const char* name, jobject /*domain*/, jint size,
                         const unsigned char* bytes, jint* new_size, unsigned char** new_bytes) {
  if (redefined != nullptr) ++redefinitions;
  if (flaw == kNotRewriting || name == nullptr || absl::string_view(name) == kProbeClass) return;
  std::string changed = WithProbes(
      {reinterpret_cast<const char*>(bytes), static_cast<size_t>(size)}, ProbeKind::kTimer);
  if (flaw == kSound) {
    changed = WithProbes(changed, ProbeKind::kCounter);
  } else {
    Spoil(changed);
  }
  *new_size = static_cast<jint>(changed.size());
  jvmti->Allocate(*new_size, new_bytes);
  std::ranges::copy(changed, *new_bytes);
}

std::string NameOf(jclass type) {
  char* signature = nullptr;
  jvmti->GetClassSignature(type, &signature, nullptr);
  const std::string name = signature;
  jvmti->Deallocate(reinterpret_cast<unsigned char*>(signature));
  return name.substr(1, name.size() - 2);
}

void JNICALL Record(JNIEnv* /*jni*/, jclass /*type*/, jlong /*start*/, jlong /*end*/,
                    jint /*site*/) {
  ++timed;
}
void JNICALL Count(JNIEnv* /*jni*/, jclass /*type*/, jint /*site*/) { ++counted; }

void DefineProbes(JNIEnv& jni) {
  const std::string bytes = ProbeClassFile();
  jclass type = jni.DefineClass(kProbeClass, nullptr, reinterpret_cast<const jbyte*>(bytes.data()),
                                static_cast<jsize>(bytes.size()));
  const auto bind = [&](const ProbeMethod& method, auto* function) {
    const JNINativeMethod native{const_cast<char*>(method.name),
                                 const_cast<char*>(method.descriptor),
                                 reinterpret_cast<void*>(function)};
    jni.RegisterNatives(type, &native, 1);
  };
  bind(kProbeRecord, Record);
  bind(kProbeCount, Count);
  jni.GetStaticMethodID(type, kProbeEnter.name, kProbeEnter.descriptor);
}

}  // namespace

extern "C" {

JNIEXPORT jint JNICALL JNI_OnLoad(JavaVM* vm, void* /*reserved*/) {
  vm->GetEnv(reinterpret_cast<void**>(&jvmti), JVMTI_VERSION_1_1);
  jvmtiCapabilities capabilities{};
  capabilities.can_retransform_classes = 1;
  capabilities.can_redefine_classes = 1;
  capabilities.can_get_bytecodes = 1;
  jvmti->AddCapabilities(&capabilities);
  jvmtiEventCallbacks callbacks{};
  callbacks.ClassFileLoadHook = OnClassFile;
  jvmti->SetEventCallbacks(&callbacks, sizeof callbacks);
  jvmti->SetEventNotificationMode(JVMTI_ENABLE, JVMTI_EVENT_CLASS_FILE_LOAD_HOOK, nullptr);
  return JNI_VERSION_1_6;
}

JNIEXPORT void JNICALL Java_ClassAgent_rewrite(JNIEnv* jni, jclass /*agent*/, jint wanted) {
  if (flaw == kNotRewriting) DefineProbes(*jni);
  flaw = wanted;
}

JNIEXPORT jint JNICALL Java_ClassAgent_retransform(JNIEnv* /*jni*/, jclass /*agent*/, jclass type) {
  if (type != nullptr) return jvmti->RetransformClasses(1, &type);
  jint count = 0;
  jclass* loaded = nullptr;
  jvmti->GetLoadedClasses(&count, &loaded);
  std::vector<jclass> types(loaded, loaded + count);
  jvmti->Deallocate(reinterpret_cast<unsigned char*>(loaded));
  std::erase_if(types, [](jclass each) {
    jboolean is_modifiable = JNI_FALSE;
    jvmti->IsModifiableClass(each, &is_modifiable);
    // JDK 8 calls hidden classes modifiable. Their names end in a number.
    return is_modifiable == JNI_FALSE || std::isdigit(NameOf(each)[NameOf(each).rfind('/') + 1]);
  });
  return jvmti->RetransformClasses(static_cast<jint>(types.size()), types.data());
}

JNIEXPORT jint JNICALL Java_ClassAgent_redefine(JNIEnv* jni, jclass /*agent*/, jclass type,
                                                jbyteArray array) {
  std::vector<unsigned char> bytes(jni->GetArrayLength(array));
  const jvmtiClassDefinition definition{type, static_cast<jint>(bytes.size()), bytes.data()};
  jni->GetByteArrayRegion(array, 0, definition.class_byte_count,
                          reinterpret_cast<jbyte*>(bytes.data()));
  return jvmti->RedefineClasses(1, &definition);
}

JNIEXPORT jboolean JNICALL Java_ClassAgent_isRewrittenAndVerified(JNIEnv* /*jni*/, jclass /*agent*/,
                                                                  jclass type) {
  jint status = 0;
  jvmti->GetClassStatus(type, &status);
  const std::string name = NameOf(type);
  const std::lock_guard lock(mutex);
  return (status & JVMTI_CLASS_STATUS_VERIFIED) != 0 && rewritten.contains(name);
}

JNIEXPORT jbyteArray JNICALL Java_ClassAgent_bytecodeOf(JNIEnv* jni, jclass /*agent*/,
                                                        jobject method) {
  jint size = 0;
  unsigned char* bytes = nullptr;
  jvmti->GetBytecodes(jni->FromReflectedMethod(method), &size, &bytes);
  jbyteArray copy = jni->NewByteArray(size);
  jni->SetByteArrayRegion(copy, 0, size, reinterpret_cast<const jbyte*>(bytes));
  jvmti->Deallocate(bytes);
  return copy;
}

JNIEXPORT jstring JNICALL Java_ClassAgent_counts(JNIEnv* jni, jclass /*agent*/) {
  return jni->NewStringUTF(absl::StrCat("redefinitions=", redefinitions.load(),
                                        " methods=", methods.load(), " refused=", refused.load(),
                                        " timed=", timed.load(), " counted=", counted.load())
                               .c_str());
}

}  // extern "C"
}  // namespace prof
