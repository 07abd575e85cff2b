#include "agent/flight/java_recording.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <algorithm>

#include "base/text.h"

namespace prof {
namespace {

constexpr char kGivesText[] = "()Ljava/lang/String;";
constexpr char kSetsPath[] = "(Ljava/nio/file/Path;)V";
constexpr char kSetsDuration[] = "(Ljava/time/Duration;)V";

jobject ArrayFrom(FlightCalls& calls, jobject object, const char* list_getter) {
  return calls.Object(calls.Object(object, list_getter, "()Ljava/util/List;"), "toArray",
                      "()[Ljava/lang/Object;");
}

// As `jfr print` does, takes the JDK's events without their prefix too.
std::string FullName(const std::string& name, const std::vector<std::string>& known) {
  const bool is_short =
      std::ranges::count(known, name) == 0 && std::ranges::count(known, "jdk." + name) > 0;
  return is_short ? "jdk." + name : name;
}

}  // namespace

// The JDK holds this monitor whenever it ends a chunk, and all the while that it shuts down. No
// public call offers it, so in a release without it there is a brief chance of losing a chunk.
class JavaRecording::Locked {
 public:
  explicit Locked(const JavaRecording& owner)
      : owner_(owner),
        is_held_(owner.lock_ != nullptr && owner.jni_.MonitorEnter(owner.lock_) == JNI_OK) {}
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() {
    if (is_held_) owner_.jni_.MonitorExit(owner_.lock_);
  }

 private:
  const JavaRecording& owner_;
  const bool is_held_;
};

Status JavaRecording::FindRecorder() {
  recorder_ =
      lasting_.Static("jdk/jfr/FlightRecorder", "getFlightRecorder", "()Ljdk/jfr/FlightRecorder;");
  const std::string& thrown = lasting_.status().message();
  if (absl::StartsWith(thrown, "java.lang.NoClassDefFoundError")) {
    return Failure(
        "this JVM has no Flight Recorder; it takes 8u262 or later, and the module jdk.jfr");
  }
  if (!lasting_.ok()) return Failure("the JVM's Flight Recorder cannot run: " + thrown);
  constexpr char kLockType[] = "Ljdk/jfr/internal/PlatformRecorder;";
  if (FlightCalls(jni_).Field(recorder_, "internal", kLockType) != nullptr)
    lock_ = lasting_.Field(recorder_, "internal", kLockType);
  return OkStatus();
}

std::string JavaRecording::TemporaryFolder() {
  FlightCalls calls(jni_);
  return calls.TextOf(calls.Static("java/lang/System", "getProperty",
                                   "(Ljava/lang/String;)Ljava/lang/String;",
                                   calls.Text("java.io.tmpdir")));
}

std::vector<std::string> JavaRecording::EventNames() {
  FlightCalls calls(jni_);
  jobject types = ArrayFrom(calls, recorder_, "getEventTypes");
  std::vector<std::string> names;
  for (jsize i = 0; i < calls.Length(types); ++i) {
    FlightCalls one(jni_);
    names.push_back(one.TextOf(one.Object(one.Element(types, i), "getName", kGivesText)));
  }
  return names;
}

std::vector<JavaRecording::Unknown> JavaRecording::UnknownEvents(const FlightSettings& settings) {
  if (settings.choices.empty()) return {};
  const std::vector<std::string> known = EventNames();
  std::vector<absl::string_view> spellings(known.begin(), known.end());
  for (const std::string& name : known) spellings.push_back(absl::StripPrefix(name, "jdk."));
  std::vector<Unknown> unknown;
  for (const FlightSettings::Choice& choice : settings.choices) {
    if (known.empty() || std::ranges::count(spellings, choice.event) > 0 ||
        std::ranges::count(unknown, choice.event, &Unknown::name) > 0) {
      continue;
    }
    unknown.push_back({choice.event, std::string(NearestWord(choice.event, spellings))});
  }
  return unknown;
}

bool JavaRecording::IsInState(jobject recording, const char* state) {
  FlightCalls calls(jni_);
  jobject present = calls.Object(recording, "getState", "()Ljdk/jfr/RecordingState;");
  return calls.TextOf(calls.Object(present, "name", kGivesText)) == state;
}

// While any recording is on disk, the JDK moves all events there, and gives none to such a one.
Status JavaRecording::CheckHarmless() {
  FlightCalls calls(jni_);
  jobject recordings = ArrayFrom(calls, recorder_, "getRecordings");
  for (jsize i = 0; i < calls.Length(recordings); ++i) {
    FlightCalls one(jni_);
    jobject other = one.Element(recordings, i);
    if (one.Boolean(other, "isToDisk", "()Z") || !one.ok() || !IsInState(other, "RUNNING"))
      continue;
    return Failure(absl::StrCat("the JVM's recording \"",
                                Excerpt(one.TextOf(one.Object(other, "getName", kGivesText))),
                                "\" has disk=false, and would lose its events to ours"));
  }
  return OkStatus();
}

// This thread is no hook, so the call changes nothing; but it throws once the hooks have begun.
bool JavaRecording::IsJvmExiting() {
  FlightCalls calls(jni_);
  calls.Boolean(calls.Static("java/lang/Runtime", "getRuntime", "()Ljava/lang/Runtime;"),
                "removeShutdownHook", "(Ljava/lang/Thread;)Z",
                calls.Static("java/lang/Thread", "currentThread", "()Ljava/lang/Thread;"));
  return absl::StartsWith(calls.status().message(), "java.lang.IllegalStateException");
}

StatusOr<jobject> JavaRecording::SettingsMap(const FlightSettings& settings, FlightCalls& calls) {
  constexpr char kConfiguration[] = "jdk/jfr/Configuration";
  jobject map = calls.New("java/util/HashMap", "()V");
  jobject base = nullptr;
  if (!settings.file.empty()) {
    base = calls.Static(kConfiguration, "create", "(Ljava/nio/file/Path;)Ljdk/jfr/Configuration;",
                        calls.Path(settings.file));
    if (!calls.ok()) {
      return Failure(absl::StrCat("cannot read ", ToPrintable(settings.file),
                                  " as a .jfc file: ", calls.status().message()));
    }
  } else if (!settings.configuration.empty()) {
    base = calls.Static(kConfiguration, "getConfiguration",
                        "(Ljava/lang/String;)Ljdk/jfr/Configuration;",
                        calls.Text(settings.configuration));
    if (!calls.ok()) {
      return Failure(absl::StrCat("the JDK has no settings \"", Excerpt(settings.configuration),
                                  "\"; use default, profile, a .jfc file or +Event+Event"));
    }
  }
  if (base != nullptr) {
    calls.Void(map, "putAll", "(Ljava/util/Map;)V",
               calls.Object(base, "getSettings", "()Ljava/util/Map;"));
  }
  Status status = calls.status();
  const auto put = [&](const FlightSettings::Choice& choice) {
    FlightCalls one(jni_);
    one.Object(map, "put", "(Ljava/lang/Object;Ljava/lang/Object;)Ljava/lang/Object;",
               one.Text(absl::StrCat(choice.event, "#", choice.name)), one.Text(choice.value));
    status.Update(one.status());
  };
  const auto known = settings.choices.empty() ? std::vector<std::string>() : EventNames();
  for (const auto& [event, name, value] : settings.choices)
    put({FullName(event, known), name, value});
  for (const auto* events : {&settings.duplicates, &settings.secrets}) {
    for (const std::string& event : *events) put({event, "enabled", "false"});
  }
  if (!status.ok()) return status;
  return map;
}

Status JavaRecording::Start(const FlightSettings& settings, const std::string& destination) {
  destination_ = destination;
  recording_ = lasting_.New("jdk/jfr/Recording", "()V");
  if (!lasting_.ok()) return lasting_.status();
  FlightCalls calls(jni_);
  const StatusOr<jobject> map = SettingsMap(settings, calls);
  Status status = map.status();
  if (status.ok()) {
    calls.Void(recording_, "setSettings", "(Ljava/util/Map;)V", *map);
    calls.Void(recording_, "setName", "(Ljava/lang/String;)V", calls.Text("libprof"));
    const Locked locked(*this);
    status = IsJvmExiting() ? Failure("the JVM is exiting") : CheckHarmless();
    if (status.ok()) {
      calls.Void(recording_, "setDestination", kSetsPath, calls.Path(destination));
      calls.Void(recording_, "start", "()V");
    }
    if (!calls.ok())
      status = Failure("the JVM cannot start a recording: " + calls.status().message());
  }
  if (!status.ok()) Close(recording_);
  return status;
}

bool JavaRecording::IsClosed() { return IsInState(recording_, "CLOSED"); }

uint64_t JavaRecording::FinishedBytes() {
  return FlightCalls(jni_).Long(recording_, "getSize", "()J");
}

// Not by Recording.dump, which waits until the file is on the disk itself.
Status JavaRecording::CopyChunks(jobject stopped, const std::string& path) {
  FlightCalls calls(jni_);
  jobject stream = calls.Object(stopped, "getStream",
                                "(Ljava/time/Instant;Ljava/time/Instant;)Ljava/io/InputStream;",
                                jobject{}, jobject{});
  if (stream == nullptr) return calls.status();
  calls.StaticLong("java/nio/file/Files", "copy",
                   "(Ljava/io/InputStream;Ljava/nio/file/Path;[Ljava/nio/file/CopyOption;)J",
                   stream, calls.Path(path), calls.EmptyArray("java/nio/file/CopyOption"));
  FlightCalls(jni_).Void(stream, "close", "()V");
  return calls.status();
}

void JavaRecording::Close(jobject recording) { FlightCalls(jni_).Void(recording, "close", "()V"); }

Status JavaRecording::Cut(const std::string& path) {
  const Locked locked(*this);
  if (!IsInState(recording_, "RUNNING")) return OkStatus();
  FlightCalls calls(jni_);
  // Stopping a copy ends the chunk for every recording, and loses nothing between two.
  jobject copy = calls.Object(recording_, "copy", "(Z)Ljdk/jfr/Recording;", JNI_TRUE);
  if (!calls.ok()) return calls.status();
  Status status = CopyChunks(copy, path);
  Close(copy);
  // Even after a failure, or they would fill the disk.
  calls.Void(recording_, "setMaxAge", kSetsDuration,
             calls.Constant("java/time/Duration", "ZERO", "Ljava/time/Duration;"));
  FlightCalls(jni_).Void(recording_, "setMaxAge", kSetsDuration, jobject{});
  // This creates it anew, so that no cleaner of old files takes it.
  calls.Void(recording_, "setDestination", kSetsPath, calls.Path(destination_));
  return status;
}

Status JavaRecording::End(const std::string& path) {
  const Locked locked(*this);
  if (IsClosed()) return OkStatus();
  FlightCalls calls(jni_);
  if (IsInState(recording_, "RUNNING")) {
    calls.Void(recording_, "setDestination", kSetsPath, jobject{});
    calls.Boolean(recording_, "stop", "()Z");
  }
  Status status = calls.ok() ? CopyChunks(recording_, path) : calls.status();
  Close(recording_);
  return status;
}

}  // namespace prof
