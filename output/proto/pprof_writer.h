// Writes pprof, for `go tool pprof`, Pyroscope and Parca.
// Context: allocates; never in a signal handler.
#pragma once

#include <span>

#include "output/byte_sink.h"
#include "output/proto/part.h"
#include "output/settings.h"
#include "profile/profile.h"

namespace prof {

// One uncompressed message, with sample types of its own for each of `kinds`. The default type is
// the weight of `style.event`, or else the last.
void EncodePprof(const Profile& profile, std::span<const EventKind> kinds, const TextStyle& style,
                 ByteSink sink, const ProtoPart* part = nullptr);

// Gzipped, with what the engine of `style.event` yields. Servers name a whole message after one of
// its types, so each engine gets its own.
void WritePprof(const Profile& profile, const TextStyle& style, ByteSink sink);
// Gzipped, with every engine, for a place that cannot be several files.
void WritePprofOfAllEvents(const Profile& profile, const TextStyle& style, ByteSink sink);

}  // namespace prof
