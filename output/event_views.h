// How a profile of several events goes into formats that hold one: which kind each file shows, and
// what it is called. Context: allocates; never in a signal handler.
#pragma once

#include <absl/strings/string_view.h>

#include <string>
#include <vector>

#include "output/byte_sink.h"
#include "output/formats.h"
#include "output/settings.h"
#include "profile/profile.h"

namespace prof {

struct EventView {
  std::string
      event;        // What tells it from the others, such as "alloc". Empty if none were asked for.
  TextStyle style;  // With the kind to show.
};

// One for each engine that ran; or a single one, if the format holds every event.
std::vector<EventView> ViewsOf(const Profile& profile, const Format& format,
                               const TextStyle& style);
// One for each engine that ran, whatever the format.
std::vector<EventView> ViewsOfEachEvent(const Profile& profile, const TextStyle& style);

// "/a/x.folded" becomes "/a/x.alloc.folded", unless `event` is empty.
std::string PathOfView(absl::string_view path, absl::string_view event);

// For a place that cannot be several files: each view in turn, under a line "# EVENT" if it has
// one; or all at once, if the format can do that.
void WriteAllViews(const Profile& profile, const Format& format, const TextStyle& style,
                   ByteSink sink);

}  // namespace prof
