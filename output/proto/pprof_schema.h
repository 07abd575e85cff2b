// The field numbers of pprof's profile.proto, and the labels that we give a meaning.
// Context: constants only.
#pragma once

#include <absl/strings/string_view.h>

#include <cstdint>

namespace prof::pprof {

// clang-format off
enum class ProfileField : uint32_t {
  kSampleType = 1, kSample = 2, kMapping = 3, kLocation = 4, kFunction = 5, kString = 6,
  kTime = 9, kDuration = 10, kPeriodType = 11, kPeriod = 12, kComment = 13, kDefaultSampleType = 14,
};
enum class ValueTypeField : uint32_t { kType = 1, kUnit = 2 };
enum class SampleField : uint32_t { kLocation = 1, kValue = 2, kLabel = 3 };
enum class LabelField : uint32_t { kKey = 1, kText = 2, kNumber = 3 };
enum class MappingField : uint32_t {
  kId = 1, kStart = 2, kOffset = 4, kFile = 5, kBuildId = 6, kHasFunctions = 7,
};
enum class LocationField : uint32_t { kId = 1, kMapping = 2, kAddress = 3, kLine = 4 };
enum class LineField : uint32_t { kFunction = 1, kNumber = 2 };
enum class FunctionField : uint32_t { kId = 1, kName = 2, kSystemName = 3, kFile = 4 };
// clang-format on

inline constexpr absl::string_view kThreadLabel = "thread";
inline constexpr absl::string_view kTidLabel = "tid";
inline constexpr absl::string_view kStateLabel = "state";
inline constexpr absl::string_view kProcessLabel = "process";
inline constexpr absl::string_view kPidLabel = "pid";
inline constexpr absl::string_view kHostLabel = "host";
inline constexpr absl::string_view kOwnLabels[] = {kThreadLabel,  kTidLabel, kStateLabel,
                                                   kProcessLabel, kPidLabel, kHostLabel};
// Before a user's label that has one of those keys, or that starts with this itself.
inline constexpr absl::string_view kUserLabelPrefix = "label.";

}  // namespace prof::pprof
