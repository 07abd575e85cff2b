// Keeps probes in the Java methods that match some patterns: in loaded classes, in later ones, and
// through other agents' changes. Context: never in a signal handler. Insert() and Remove() call the
// JVM, one after the other. One of each kind at a time in a process.
#pragma once

#include <jvmti.h>

#include <cstdint>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/log.h"
#include "base/method_pattern.h"
#include "base/status.h"
#include "binary/class_rewriter.h"
#include "host/java_classes.h"
#include "host/java_probe_ledger.h"
#include "host/jvm.h"

namespace prof {

// What a probe says of itself. Old code may go on running for long after its run has ended.
struct ProbeSite {
  static ProbeSite Unpack(jint site) { return {static_cast<uint32_t>(site) >> 1, (site & 1) != 0}; }
  jint Pack() const { return static_cast<jint>(run << 1 | (may_be_mounting ? 1 : 0)); }

  uint32_t run;
  bool may_be_mounting;  // See MayRunWhileMounting.
};

// The native methods of binary/class_probe.h.
struct ProbeNatives {
  void (*record)(JNIEnv*, jclass, jlong start_ns, jlong end_ns, jint site);
  void (*count)(JNIEnv*, jclass, jint site);
};

// Does nothing once it has succeeded.
Status DefineProbeClass(JNIEnv& jni, const ProbeNatives& natives);

// Whether the calling thread runs Java code for our sake just now.
bool IsPlacingProbes();

class JavaProbes {
 public:
  struct Target {
    MethodPattern pattern;
    int64_t threshold_ns;
  };

  JavaProbes(ProbeKind kind, uint32_t run, std::vector<Target> targets, Jvm& jvm, Log& log);

  // After a failure no probe is left. While the JVM starts, a class that is not there is no news.
  Status Insert(JNIEnv& jni, bool is_jvm_starting);
  // Restores the original code, and tells of patterns that never matched. Idempotent.
  void Remove();

  std::string note() const { return ledger_.note(); }

 private:
  static void JNICALL OnClassFile(jvmtiEnv* jvmti, JNIEnv* jni, jclass redefined, jobject loader,
                                  const char* name, jobject domain, jint size,
                                  const unsigned char* bytes, jint* new_size,
                                  unsigned char** new_bytes);

  const char* option() const { return kind_ == ProbeKind::kTimer ? "trace" : "event"; }
  std::string Subject(size_t target) const;
  bool WantsClass(absl::string_view name) const;
  // The least threshold of the patterns that match, if any does.
  std::optional<int64_t> Match(absl::string_view class_name, absl::string_view name,
                               absl::string_view descriptor, uint16_t access);

  Status Prepare(JNIEnv& jni);
  Status RewriteLoaded(JNIEnv& jni);
  // How many probes it would get.
  size_t Survey(const LoadedClass& loaded);
  bool WasSeen(const std::string& class_name);
  void ReportMisses(JNIEnv& jni, bool is_jvm_starting);
  std::vector<std::string> ReportNeverMatched(JNIEnv& jni);
  void Unhook();
  void Restore(JNIEnv& jni);

  // Empty if the class is to stay as it is.
  std::string Rewrite(JNIEnv& jni, jobject loader, const ClassFile& file);
  void HintAtMethods(const ClassFile& file);

  const ProbeKind kind_;
  const uint32_t run_;
  const std::vector<Target> targets_;
  Jvm& jvm_;
  Log& log_;
  ProbeLedger ledger_;
  jvmtiEnv* jvmti_ = nullptr;
  bool is_jdk_8_ = false;
  bool is_hooked_ = false;

  std::mutex mutex_;
  std::optional<std::set<std::string>> seen_;  // By the hook, during Insert().
};

}  // namespace prof
