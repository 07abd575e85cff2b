// Writes OpenTelemetry profiles: an ExportProfilesServiceRequest of opentelemetry-proto 1.10 and
// 1.11, uncompressed. Context: allocates; never in a signal handler.
#pragma once

#include <span>

#include "output/byte_sink.h"
#include "output/proto/part.h"
#include "output/settings.h"
#include "profile/profile.h"

namespace prof {

// A resource for each process, and in it a profile for each sample type of `kinds`, unless empty.
void EncodeOtlp(const Profile& profile, std::span<const EventKind> kinds, const TextStyle& style,
                ByteSink sink, const ProtoPart* part = nullptr);

// With every event.
void WriteOtlp(const Profile& profile, const TextStyle& style, ByteSink sink);

}  // namespace prof
