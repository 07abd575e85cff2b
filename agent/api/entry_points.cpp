// What programs call: the table behind prof.h, and the functions that async-profiler's users and
// JMH look for.

#include <absl/cleanup/cleanup.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <pthread.h>

#include <array>
#include <bit>

#include "agent/api/commands.h"
#include "agent/api/java_text.h"
#include "agent/api/own_context.h"
#include "base/clock.h"
#include "base/saved_errno.h"
#include "include/prof.h"

namespace prof {
namespace {

thread_local std::array<char, 512> last_error;

const char* Execute(const char* options, prof_output output, void* argument) noexcept {
  const SavedErrno saved_errno;
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  const absl::Cleanup restore = [&] { pthread_setcancelstate(cancel_state, nullptr); };
  try {
    const StatusOr<std::string> reply = ExecuteInFirstCopy(options, nullptr);
    if (reply.ok()) {
      if (output != nullptr && !reply->empty()) output(reply->data(), reply->size(), argument);
      return nullptr;
    }
    last_error[reply.status().message().copy(last_error.data(), last_error.size() - 1)] = '\0';
    return last_error.data();
  } catch (const std::bad_alloc&) {
    return "out of memory";
  } catch (const std::exception&) {
    return "the command or its output function threw an exception";
  }
}

[[gnu::always_inline]] inline LabelId Intern(const char* key, const char* value) noexcept {
  Contexts* const contexts = UseContexts();
  if (contexts == nullptr || key == nullptr) return 0;
  return value != nullptr ? contexts->labels.InternTerminated(key, value)
                          : contexts->labels.AnyWithKey(key);
}

void SetLabel(const char* key, const char* value) noexcept {
  if (value == nullptr) return RestoreOwnLabel(0, Intern(key, nullptr), 0);
  SetOwnLabel(0, Intern(key, value));
}

void SetTrace(uint64_t high, uint64_t low, uint64_t span) noexcept {
  SetOwnContext(0, {OwnContext(0).labels, {high, low, span}});
}

prof_context GetContext() noexcept { return std::bit_cast<prof_context>(OwnContext(0)); }

void SetContext(const prof_context* context) noexcept {
  SetOwnContext(0, context != nullptr ? std::bit_cast<ThreadContext>(*context) : ThreadContext{});
}

prof_span BeginSpan(const char* name) noexcept {
  const LabelId label = name != nullptr ? Intern(kSpanLabel, name) : 0;
  return {{uint64_t{label} << 16 | SetOwnLabel(0, label), static_cast<uint64_t>(MonotonicNanos())}};
}

void EndSpan(prof_span span) noexcept {
  const auto label = static_cast<LabelId>(span.opaque[0] >> 16);
  ReportOwnSpan(0, label, MonotonicNanos() - static_cast<int64_t>(span.opaque[1]));
  RestoreOwnLabel(0, label, static_cast<LabelId>(span.opaque[0]));
}

void RecordSpan(const char* name, uint64_t length_ns) noexcept {
  if (name != nullptr) ReportOwnSpan(0, Intern(kSpanLabel, name), static_cast<int64_t>(length_ns));
}

// Hands the reply to `use`, unless there is an exception for the caller.
template <typename Options, typename Use>
auto ForJava(JNIEnv* jni, Options options, Use use) noexcept -> decltype(use("")) {
  try {
    if (const StatusOr<std::string> reply = ExecuteForJava(*jni, options()); reply.ok())
      return use(*reply);
  } catch (const std::bad_alloc&) {
    jclass type = jni->FindClass("java/lang/OutOfMemoryError");
    if (type != nullptr) jni->ThrowNew(type, "libprof");
  }
  return decltype(use(""))();
}

void Ignore(const std::string& /*reply*/) {}

jstring ExecuteForText(JNIEnv* jni, jstring options) noexcept {
  return ForJava(
      jni, [&] { return FromJava(*jni, options); },
      [&](const std::string& reply) { return ToJava(*jni, reply.empty() ? "OK" : reply); });
}

void FilterThread(JNIEnv* jni, jobject thread, jboolean is_wanted) noexcept {
  const auto options = [&] {
    jclass type = jni->FindClass("java/lang/Thread");
    jfieldID id =
        thread != nullptr && type != nullptr ? jni->GetFieldID(type, "tid", "J") : nullptr;
    return absl::StrCat(is_wanted != JNI_FALSE ? "addthread=" : "removethread=",
                        id != nullptr ? jni->GetLongField(thread, id) : 0);
  };
  ForJava(jni, options, Ignore);
}

jlong CountSamples(const std::string& metrics) {
  jlong total = 0;
  for (const absl::string_view line : absl::StrSplit(metrics, '\n')) {
    jlong count = 0;
    if (absl::StartsWith(line, "libprof_samples_total") &&
        absl::SimpleAtoi(line.substr(line.rfind(' ')), &count))
      total += count;
  }
  return total;
}

}  // namespace
}  // namespace prof

// NOLINTBEGIN(readability-identifier-naming,bugprone-reserved-identifier): others chose the names.
extern "C" {

JNIEXPORT extern const prof_api libprof_api_v1;
const prof_api libprof_api_v1 = {sizeof(prof_api), prof::Execute,    prof::SetLabel,
                                 prof::SetTrace,   prof::GetContext, prof::SetContext,
                                 prof::BeginSpan,  prof::EndSpan,    prof::RecordSpan};

JNIEXPORT void asprof_init() {}

JNIEXPORT const char* asprof_execute(const char* command, void (*output)(const char*, size_t)) {
  const auto pass_on = [](const char* bytes, size_t size, void* to) {
    reinterpret_cast<decltype(output)>(to)(bytes, size);
  };
  return prof::Execute(command, output != nullptr ? +pass_on : nullptr,
                       reinterpret_cast<void*>(output));
}

JNIEXPORT const char* asprof_error_str(const char* error) { return error; }

JNIEXPORT void JNICALL Java_one_profiler_AsyncProfiler_start0(JNIEnv* jni, jobject /*self*/,
                                                              jstring event, jlong interval,
                                                              jboolean reset) {
  const auto options = [&] {
    return absl::StrCat(reset != JNI_FALSE ? "start" : "resume",
                        ",event=", prof::FromJava(*jni, event),
                        interval > 0 ? absl::StrCat(",interval=", interval) : "");
  };
  prof::ForJava(jni, options, prof::Ignore);
}

JNIEXPORT void JNICALL Java_one_profiler_AsyncProfiler_stop0(JNIEnv* jni, jobject /*self*/) {
  prof::ForJava(jni, [] { return "stop"; }, prof::Ignore);
}

JNIEXPORT jstring JNICALL Java_one_profiler_AsyncProfiler_execute0(JNIEnv* jni, jobject /*self*/,
                                                                   jstring options) {
  return prof::ExecuteForText(jni, options);
}

JNIEXPORT jbyteArray JNICALL Java_one_profiler_AsyncProfiler_execute1(JNIEnv* jni, jobject /*self*/,
                                                                      jstring options) {
  return prof::ForJava(
      jni, [&] { return prof::FromJava(*jni, options); },
      [&](const std::string& reply) { return prof::ToJavaBytes(*jni, reply); });
}

JNIEXPORT jlong JNICALL Java_one_profiler_AsyncProfiler_getSamples(JNIEnv* jni, jobject /*self*/) {
  return prof::ForJava(jni, [] { return "metrics"; }, prof::CountSamples);
}

JNIEXPORT void JNICALL Java_one_profiler_AsyncProfiler_filterThread0(JNIEnv* jni, jobject /*self*/,
                                                                     jobject thread,
                                                                     jboolean is_wanted) {
  prof::FilterThread(jni, thread, is_wanted);
}

JNIEXPORT jstring JNICALL Java_org_openjdk_jmh_profile_AsyncProfiler_00024JavaApi_execute0(
    JNIEnv* jni, jobject /*self*/, jstring options) {
  return prof::ExecuteForText(jni, options);
}

JNIEXPORT void JNICALL Java_org_openjdk_jmh_profile_AsyncProfiler_00024JavaApi_filterThread0(
    JNIEnv* jni, jobject /*self*/, jobject thread, jboolean is_wanted) {
  prof::FilterThread(jni, thread, is_wanted);
}
}
// NOLINTEND(readability-identifier-naming,bugprone-reserved-identifier)
