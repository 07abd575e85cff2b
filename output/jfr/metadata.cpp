#include "output/jfr/metadata.h"

#include <absl/strings/str_cat.h>

#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "base/hash_map.h"
#include "output/jfr/metadata_tree.h"

namespace prof::jfr {
namespace {

using enum Type;

enum class Storage : uint8_t { kInline, kPooled, kArray };

// The annotation that tells readers what a number means.
struct Unit {
  Type annotation = kMetadata;
  const char* value = nullptr;
};
constexpr Unit kTickTime{kTimestamp, "TICKS"};
constexpr Unit kTickSpan{kTimespan, "TICKS"};
constexpr Unit kEpochMillis{kTimestamp, "MILLISECONDS_SINCE_EPOCH"};
constexpr Unit kMillis{kTimespan, "MILLISECONDS"};
constexpr Unit kBytes{kDataAmount, "BYTES"};
constexpr Unit kNanos{kTimespan, "NANOSECONDS"};
constexpr Unit kAddress{kMemoryAddress};
constexpr Unit kShare{kPercentage};

struct Field {
  const char* name;
  Type type;
  Unit unit = {};
  Storage storage = Storage::kInline;
};
constexpr Field Pooled(const char* name, Type type) { return {name, type, {}, Storage::kPooled}; }
constexpr Field Array(const char* name, Type type) { return {name, type, {}, Storage::kArray}; }
using Fields = std::initializer_list<Field>;

// Builds the tree of elements, in which every name and value is an index into a table of strings.
class Schema {
 public:
  void Value(Type id, const char* name, Fields fields = {}) { Class(id, name, {}, fields); }

  // A type that readers show as its only field.
  void Simple(Type id, const char* name, const char* field) {
    Class(id, name, {{"simpleType", "true"}}, {{field, kString}});
  }

  void Annotation(Type id, const char* name, Fields fields, bool gives_unit = false) {
    Class(id, name, {{"superType", "java.lang.annotation.Annotation"}}, fields, gives_unit ? 1 : 0);
    if (gives_unit) Element("annotation", {{"class", Id(kContentType)}}, 0);
  }

  // Every event starts with startTime, which `fields` leaves out.
  void Event(Type id, const char* name, const char* label, const char* category, Fields fields) {
    Class(id, name, {{"superType", "jdk.jfr.Event"}}, {{"startTime", kLong, kTickTime}},
          fields.size() + 2);
    for (const Field& field : fields) PutField(field);
    Element("annotation", {{"class", Id(kLabel)}, {"value", label}}, 0);
    Element("annotation", {{"class", Id(kCategory)}, {"value-0", category}}, 0);
  }

  void PutTo(Encoder& out) {
    const Encoder classes = std::exchange(tree_, {});
    Element("root", {}, 2);
    Element("metadata", {}, class_count_);
    tree_.PutRaw(classes.bytes());
    Element("region", {{"locale", "en_US"}, {"gmtOffset", "0"}}, 0);

    out.Put(strings_.size());
    for (const std::string& text : strings_) out.Put(text);
    out.PutRaw(tree_.bytes());
  }

 private:
  using Attributes = std::vector<std::pair<const char*, std::string>>;

  static std::string Id(Type type) { return absl::StrCat(static_cast<int>(type)); }

  void Class(Type id, const char* name, Attributes attributes, Fields fields,
             size_t later_children = 0) {
    attributes.emplace_back("name", name);
    attributes.emplace_back("id", Id(id));
    Element("class", attributes, fields.size() + later_children);
    for (const Field& field : fields) PutField(field);
    ++class_count_;
  }

  void PutField(const Field& field) {
    // The JDK takes an attribute that is present as true, whatever its value.
    Attributes attributes = {{"name", field.name}, {"class", Id(field.type)}};
    if (field.storage == Storage::kPooled) attributes.emplace_back("constantPool", "true");
    if (field.storage == Storage::kArray) attributes.emplace_back("dimension", "1");
    const Unit& unit = field.unit;
    Element("field", attributes, unit.annotation != kMetadata ? 1 : 0);
    if (unit.annotation == kMetadata) return;
    Attributes annotation = {{"class", Id(unit.annotation)}};
    if (unit.value != nullptr) annotation.emplace_back("value", unit.value);
    Element("annotation", annotation, 0);
  }

  // The children follow.
  void Element(const char* name, const Attributes& attributes, size_t children) {
    tree_.Put(IndexOf(name), attributes.size());
    for (const auto& [key, value] : attributes) {
      tree_.Put(IndexOf(key));
      tree_.Put(IndexOf(value));
    }
    tree_.Put(children);
  }

  size_t IndexOf(absl::string_view text) {
    const auto [known, is_new] = indexes_.try_emplace(std::string(text), strings_.size());
    if (is_new) strings_.emplace_back(text);
    return known->second;
  }

  Encoder tree_;
  std::vector<std::string> strings_;
  HashMap<std::string, size_t> indexes_;
  size_t class_count_ = 0;
};

// jfrconv ignores the metadata and takes these fields, and those of samples, in this order.
void DeclareValues(Schema& schema) {
  schema.Value(kBoolean, "boolean");
  schema.Value(kChar, "char");
  schema.Value(kFloat, "float");
  schema.Value(kDouble, "double");
  schema.Value(kByte, "byte");
  schema.Value(kShort, "short");
  schema.Value(kInt, "int");
  schema.Value(kLong, "long");
  schema.Value(kString, "java.lang.String");
  schema.Value(
      kThread, "java.lang.Thread",
      {{"osName", kString}, {"osThreadId", kLong}, {"javaName", kString}, {"javaThreadId", kLong}});
  schema.Value(kClass, "java.lang.Class",
               {Pooled("classLoader", kClassLoader),
                Pooled("name", kSymbol),
                Pooled("package", kPackage),
                {"modifiers", kInt}});
  schema.Value(kClassLoader, "jdk.types.ClassLoader",
               {Pooled("type", kClass), Pooled("name", kSymbol)});
  schema.Value(kPackage, "jdk.types.Package", {Pooled("name", kSymbol)});
  schema.Value(kMethod, "jdk.types.Method",
               {Pooled("type", kClass),
                Pooled("name", kSymbol),
                Pooled("descriptor", kSymbol),
                {"modifiers", kInt},
                {"hidden", kBoolean}});
  schema.Value(kStackTrace, "jdk.types.StackTrace",
               {{"truncated", kBoolean}, Array("frames", kStackFrame)});
  schema.Value(kStackFrame, "jdk.types.StackFrame",
               {Pooled("method", kMethod),
                {"lineNumber", kInt},
                {"bytecodeIndex", kInt},
                Pooled("type", kFrameType)});
  schema.Simple(kSymbol, "jdk.types.Symbol", "string");
  schema.Simple(kFrameType, "jdk.types.FrameType", "description");
  schema.Simple(kThreadState, "jdk.types.ThreadState", "name");
}

void DeclareAnnotations(Schema& schema) {
  const Field text{"value", kString};
  schema.Annotation(kLabel, "jdk.jfr.Label", {text});
  schema.Annotation(kCategory, "jdk.jfr.Category", {Array("value", kString)});
  schema.Annotation(kContentType, "jdk.jfr.ContentType", {});
  schema.Annotation(kTimestamp, "jdk.jfr.Timestamp", {text}, /*gives_unit=*/true);
  schema.Annotation(kTimespan, "jdk.jfr.Timespan", {text}, /*gives_unit=*/true);
  schema.Annotation(kDataAmount, "jdk.jfr.DataAmount", {text}, /*gives_unit=*/true);
  schema.Annotation(kMemoryAddress, "jdk.jfr.MemoryAddress", {}, /*gives_unit=*/true);
  schema.Annotation(kPercentage, "jdk.jfr.Percentage", {}, /*gives_unit=*/true);
}

constexpr Field kDuration{"duration", kLong, kTickSpan};
constexpr Field kSampledThread = Pooled("sampledThread", kThread);
constexpr Field kEventThread = Pooled("eventThread", kThread);
constexpr Field kStack = Pooled("stackTrace", kStackTrace);
constexpr Field kState = Pooled("state", kThreadState);
constexpr Field kObjectClass = Pooled("objectClass", kClass);
constexpr Field kAllocationSize{"allocationSize", kLong, kBytes};
constexpr Field kAllocationTime{"allocationTime", kLong, kTickTime};
constexpr Field kObjectSize{"objectSize", kLong, kBytes};
constexpr Field kSize{"size", kLong, kBytes};
constexpr Field kAddressField{"address", kLong, kAddress};
constexpr Field kOwner = Pooled("previousOwner", kThread);
constexpr Field kWaitTime{"waitTime", kLong, kNanos};
// These two start the fields that we add to another tool's event; see PutWithTail.
constexpr Field kTailSize{"tailSize", kInt};
constexpr Field kTailMark{"tailMark", kInt};

// In the order in which output/jfr/sample_events.cpp writes the fields.
void DeclareSamples(Schema& schema, Declarations declared) {
  constexpr char kVm[] = "Java Virtual Machine";
  constexpr char kJava[] = "Java Application";
  constexpr char kNative[] = "Native Code";
  schema.Event(kExecutionSample, "jdk.ExecutionSample", "Method Profiling Sample", kVm,
               {kSampledThread, kStack, kState});
  schema.Event(kWallClockSample, "profiler.WallClockSample", "Wall Clock Sample", kVm,
               {kSampledThread, kStack, kState, {"samples", kInt}, {"timeSpan", kLong, kTickSpan}});
  schema.Event(kAllocationInNewTlab, "jdk.ObjectAllocationInNewTLAB", "Allocation in new TLAB",
               kJava,
               {kEventThread, kStack, kObjectClass, kAllocationSize, {"tlabSize", kLong, kBytes}});
  schema.Event(kLiveObject, "profiler.LiveObject", "Live Object", kJava,
               {kEventThread, kStack, kObjectClass, kAllocationSize, kAllocationTime, kTailSize,
                kTailMark, kObjectSize});
  if (declared.locks) {
    schema.Event(kMonitorEnter, "jdk.JavaMonitorEnter", "Java Monitor Blocked", kJava,
                 {kDuration, kEventThread, kStack, Pooled("monitorClass", kClass), kOwner,
                  kAddressField, kTailSize, kTailMark, kWaitTime});
    schema.Event(kThreadPark, "jdk.ThreadPark", "Java Thread Park", kJava,
                 {kDuration,
                  kEventThread,
                  kStack,
                  Pooled("parkedClass", kClass),
                  {"timeout", kLong, kNanos},
                  {"until", kLong, kEpochMillis},
                  kAddressField,
                  kTailSize,
                  kTailMark,
                  kWaitTime,
                  kOwner});
  }
  schema.Event(kMalloc, "profiler.Malloc", "Native Allocation", kNative,
               {kEventThread, kStack, kAddressField, kSize, kTailSize, kTailMark, kObjectSize,
                kObjectClass});
  schema.Event(kFree, "profiler.Free", "Native Free", kNative,
               {kEventThread, kStack, kAddressField});
  schema.Event(kNativeLock, "profiler.NativeLock", "Native Lock Wait", kNative,
               {kDuration, kEventThread, kStack, kAddressField, kTailSize, kTailMark, kWaitTime,
                kOwner, Pooled("lockClass", kClass)});
  if (!declared.traces) return;
  schema.Event(kMethodTrace, "jdk.MethodTrace", "Method Trace", kVm,
               {kDuration,
                kEventThread,
                kStack,
                Pooled("method", kMethod),
                kTailSize,
                kTailMark,
                {"callTime", kLong, kNanos}});
}

// In the order in which output/jfr/context_events.cpp writes the fields.
void DeclareContext(Schema& schema) {
  constexpr char kSystem[] = "Operating System";
  schema.Event(kCpuLoad, "jdk.CPULoad", "CPU Load", kSystem,
               {{"jvmUser", kFloat, kShare},
                {"jvmSystem", kFloat, kShare},
                {"machineTotal", kFloat, kShare}});
  schema.Event(kWindow, "profiler.Window", "Profiling Window", "libprof",
               {kDuration, kEventThread});
  schema.Event(kProcessSample, "profiler.ProcessSample", "Process Sample", kSystem,
               {{"pid", kInt},
                {"ppid", kInt},
                {"name", kString},
                {"cmdLine", kString},
                {"uid", kInt},
                {"state", kByte},
                {"processStartTime", kLong, kEpochMillis},
                {"cpuUser", kFloat},
                {"cpuSystem", kFloat},
                {"cpuPercent", kFloat, kShare},
                {"threads", kInt},
                {"vmSize", kLong, kBytes},
                {"vmRss", kLong, kBytes},
                {"rssAnon", kLong, kBytes},
                {"rssFiles", kLong, kBytes},
                {"rssShmem", kLong, kBytes},
                {"minorFaults", kLong},
                {"majorFaults", kLong},
                {"ioRead", kLong, kBytes},
                {"ioWrite", kLong, kBytes}});
  schema.Event(kVitals, "libprof.Vitals", "Vital Signs", "libprof",
               {kDuration,
                {"user", kLong, kNanos},
                {"system", kLong, kNanos},
                {"capacity", kLong, kNanos},
                {"machineBusy", kLong, kNanos},
                {"machineCapacity", kLong, kNanos},
                {"throttled", kLong, kNanos},
                {"resident", kLong, kBytes},
                {"heapUsed", kLong, kBytes},
                {"heapCommitted", kLong, kBytes}});
  schema.Event(kGcPause, "libprof.GcPause", "GC Pause", "libprof", {kDuration});
  schema.Event(kTrigger, "libprof.Trigger", "Trigger", "libprof",
               {kDuration, {"condition", kString}});
}

void DeclareStandardEvents(Schema& schema) {
  schema.Event(kActiveRecording, "jdk.ActiveRecording", "Flight Recording", "Flight Recorder",
               {{"id", kLong},
                {"name", kString},
                {"destination", kString},
                {"maxAge", kLong, kMillis},
                {"maxSize", kLong, kBytes},
                {"recordingStart", kLong, kEpochMillis},
                {"recordingDuration", kLong, kMillis}});
  schema.Event(kActiveSetting, "jdk.ActiveSetting", "Recording Setting", "Flight Recorder",
               {{"id", kLong}, {"name", kString}, {"value", kString}});
  schema.Event(kOsInformation, "jdk.OSInformation", "OS Information", "Operating System",
               {{"osVersion", kString}});
  schema.Event(kCpuInformation, "jdk.CPUInformation", "CPU Information", "Operating System",
               {{"cpu", kString},
                {"description", kString},
                {"sockets", kInt},
                {"cores", kInt},
                {"hwThreads", kInt}});
  schema.Event(kJvmInformation, "jdk.JVMInformation", "JVM Information", "Java Virtual Machine",
               {{"jvmName", kString},
                {"jvmVersion", kString},
                {"jvmArguments", kString},
                {"jvmFlags", kString},
                {"javaArguments", kString},
                {"jvmStartTime", kLong, kEpochMillis},
                {"pid", kLong}});
}

// These names are permanent, and a new field goes last. docs/formats.md gives their meanings.
void DeclareOwnEvents(Schema& schema) {
  constexpr char kGroup[] = "libprof";
  schema.Event(kFormat, "libprof.Format", "File Format", kGroup,
               {{"writer", kString}, {"version", kInt}, {"aggregated", kBoolean}});
  schema.Event(kSource, "libprof.Source", "Profiled Process", kGroup,
               {{"program", kString},
                {"pid", kLong},
                {"host", kString},
                {"os", kString},
                {"cpus", kInt},
                {"jvmName", kString},
                {"jvmVersion", kString},
                {"commandLine", kString},
                {"options", kString},
                {"profilerVersion", kString}});
  schema.Event(kEngine, "libprof.Engine", "Sampling Engine", kGroup,
               {{"event", kString},
                {"name", kString},
                {"interval", kLong},
                {"unit", kString},
                {"note", kString},
                {"requestedAs", kString},
                {"live", kBoolean}});
  schema.Event(kTally, "libprof.Tally", "Sample Tally", kGroup,
               {kDuration,
                {"event", kString},
                {"taken", kLong},
                {"dropped", kLong},
                {"droppedWeight", kLong},
                {"broken", kLong},
                {"overflowed", kLong}});
  schema.Event(kCost, "libprof.Cost", "Profiler's Cost", kGroup,
               {{"handlers", kLong},
                {"kernel", kLong},
                {"hooks", kLong},
                {"threads", kLong},
                {"basis", kLong}});
  schema.Event(kSlowdown, "libprof.Slowdown", "Lowered Rate", kGroup,
               {{"event", kString}, {"factor", kLong}});
  schema.Event(kSampleWeight, "libprof.SampleWeight", "Sample Weight", kGroup,
               {{"samples", kLong}, {"weight", kLong}});
  schema.Event(kLibrary, "libprof.Library", "Native Library", kGroup,
               {Pooled("library", kClass), {"buildId", kString}});
  schema.Event(kFunction, "libprof.Function", "Function Details", kGroup,
               {Pooled("method", kMethod), Pooled("kind", kSymbol), Pooled("signature", kSymbol),
                Pooled("file", kSymbol)});
  schema.Event(kSnapshot, "libprof.Snapshot", "Live Snapshot", kGroup, {});
  schema.Event(kNativeLiveBlock, "libprof.NativeLiveBlock", "Live Native Block", kGroup,
               {kEventThread,
                kStack,
                kAddressField,
                {"weight", kLong, kBytes},
                kAllocationTime,
                kObjectSize,
                kObjectClass});
  const Fields holder = {
      kDuration,          kEventThread, kStack, Pooled("lockClass", kClass), kAddressField, kState,
      {"samples", kLong}, kWaitTime,    kOwner};
  schema.Event(kLockHolder, "libprof.LockHolder", "Java Lock Holder", kGroup, holder);
  schema.Event(kNativeLockHolder, "libprof.NativeLockHolder", "Native Lock Holder", kGroup, holder);
  schema.Event(kBatch, "libprof.Batch", "Recorded Period", kGroup, {kDuration});
  schema.Event(kRestart, "libprof.Restart", "Constants Restart", kGroup, {});
  schema.Event(kSourceLabel, "libprof.SourceLabel", "Process Label", kGroup,
               {{"key", kString}, {"value", kString}});
  schema.Event(kLabelOfSet, "libprof.Label", "Label", kGroup,
               {{"set", kLong}, {"key", kString}, {"value", kString}});
  schema.Event(kSampleLabels, "libprof.SampleLabels", "Sample Labels", kGroup, {{"set", kLong}});
  schema.Event(kSampleCount, "libprof.SampleCount", "Sample Count", kGroup, {{"samples", kLong}});
  schema.Event(kSampleKind, "libprof.SampleKind", "Sample Kind", kGroup, {{"event", kString}});
  schema.Event(kSpan, "libprof.Span", "Span", kGroup,
               {kDuration, kEventThread, {"weight", kLong, kNanos}, {"labels", kLong}});
  schema.Event(kClock, "libprof.Clock", "Monotonic Clock", kGroup, {{"monotonic", kLong}});
}

}  // namespace

void PutMetadataEvent(Encoder& out, int64_t ticks, Declarations declared, absl::string_view jvms) {
  Schema schema;
  DeclareValues(schema);
  DeclareAnnotations(schema);
  DeclareSamples(schema, declared);
  DeclareContext(schema);
  DeclareStandardEvents(schema);
  DeclareOwnEvents(schema);

  // The JDK's reader keeps the last chunk's metadata if the id is the same.
  const int id = 1 + (declared.locks ? 0 : 1) + (declared.traces ? 0 : 2) + (jvms.empty() ? 0 : 4);
  Encoder fields;
  fields.Put(ticks, /*duration=*/0, id);
  schema.PutTo(fields);
  if (!jvms.empty()) {
    MetadataTree theirs(jvms);
    MetadataTree both(fields.bytes());
    both.Adopt(theirs);
    return both.PutEvent(out, ticks, id);
  }
  const size_t start = out.size();
  out.Put(kMetadata);
  out.PutRaw(fields.bytes());
  out.CloseEvent(start);
}

}  // namespace prof::jfr
