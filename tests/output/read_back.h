// Writes profiles to strings and reads them again. Not for signal handlers.
#pragma once

#include <absl/strings/str_cat.h>

#include <string>

#include "output/event_views.h"
#include "output/formats.h"
#include "output/read/reader.h"
#include "tests/support/captured_log.h"
#include "tests/support/catch.h"

namespace prof {

inline constexpr size_t kRoomyProfile = size_t{1} << 30;

inline Profile ProfileOf(const Batch& batch) {
  Profile profile(kRoomyProfile);
  profile.Add(batch);
  return profile;
}

// As for a pipe: every event.
inline std::string Written(const Profile& profile, const char* format,
                           const TextStyle& style = {}) {
  std::string bytes;
  WriteAllViews(profile, **FormatNamed(format), style,
                [&](absl::string_view piece) { absl::StrAppend(&bytes, piece); });
  return bytes;
}

// What a reader made of some bytes. Checks the contract of output/read/reader.h on the way.
struct ReadBack {
  explicit ReadBack(absl::FunctionRef<Status(BatchSink, Log&)> read) {
    CapturedLog log;
    const Status status = read([&](Batch& batch) { Add(batch); }, log);
    error = status.message();
    warnings = log.text();
  }

  void Add(const Batch& batch) {
    Tallies tallies = batch.tallies;
    bool is_sound = batch.restarts_ids;
    for (const Sample& sample : batch.samples) {
      tallies[static_cast<size_t>(sample.kind)].taken -= sample.count;
      is_sound &= sample.stack < batch.added.stacks.size() &&
                  sample.thread < batch.added.threads.size() &&
                  std::ranges::count(batch.source->engines, SpecOf(sample.kind).engine,
                                     &EngineInfo::kind) == 1;
    }
    for (const Tally& tally : tallies) is_sound &= tally.taken == tally.dropped;
    REQUIRE(is_sound);
    profile.Add(batch);
  }

  std::string Collapsed(const TextStyle& style = {}) const {
    return Written(profile, kCollapsedFormat, style);
  }

  Profile profile{kRoomyProfile};
  std::string error;
  std::string warnings;
};

}  // namespace prof
