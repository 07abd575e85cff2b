// The types in our JFR files, and the event that describes them to readers.
// Context: allocates; never in a signal handler.
#pragma once

#include <cstdint>

#include "output/jfr/encoder.h"

namespace prof::jfr {

// Raised only when a reader of the old version would misread a new file. See docs/formats.md.
inline constexpr uint32_t kFormatVersion = 1;

// The JDK's value for a time or a span that is not known.
inline constexpr int64_t kUnknown = INT64_MIN;

// Readers match types by name, so only the first two ids are fixed.
enum class Type : uint8_t {
  kMetadata = 0,
  kCheckpoint = 1,

  kBoolean,
  kChar,
  kFloat,
  kDouble,
  kByte,
  kShort,
  kInt,
  kLong,
  kString,

  kThread,
  kClass,
  kClassLoader,
  kPackage,
  kMethod,
  kStackTrace,
  kStackFrame,
  kSymbol,
  kFrameType,
  kThreadState,

  kLabel,
  kCategory,
  kContentType,
  kTimestamp,
  kTimespan,
  kDataAmount,
  kMemoryAddress,

  kExecutionSample,
  kWallClockSample,
  kAllocationInNewTlab,
  kLiveObject,
  kMonitorEnter,
  kThreadPark,
  kMalloc,
  kFree,
  kNativeLock,

  kActiveRecording,
  kActiveSetting,
  kOsInformation,
  kCpuInformation,
  kJvmInformation,

  kFormat,
  kSource,
  kEngine,
  kTally,
  kSampleWeight,
  kLibrary,
  kFunction,
  kSnapshot,
  kNativeLiveBlock,
  kLockHolder,
  kNativeLockHolder,
  kBatch,
  kSourceLabel,
  kLabelOfSet,
  kSampleLabels,
  kSampleCount,
  kRestart,
  kSampleKind,
  kSpan,
  kCost,
  kSlowdown,
  kPercentage,
  kMethodTrace,
  kCpuLoad,
  kWindow,
  kProcessSample,
  kVitals,
  kGcPause,
  kTrigger,
  kClock,
};

// Beside the JVM's chunks, ours declare no event that only those have, in a form of their own:
// Mission Control would rename one of the two.
struct Declarations {
  bool locks = true;
  bool traces = true;

  friend bool operator==(const Declarations&, const Declarations&) = default;
};

// Also declares the types in `jvms`, from PlacedChunk::Metadata, unless it is empty.
void PutMetadataEvent(Encoder& out, int64_t ticks, Declarations declared,
                      absl::string_view jvms = {});

}  // namespace prof::jfr
