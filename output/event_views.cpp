#include "output/event_views.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "output/collapsed.h"
#include "output/files.h"

namespace prof {
namespace {

EventKind KindToShow(const EngineInfo& engine, const TextStyle& style) {
  switch (engine.kind) {
    case EventKind::kAlloc:
    case EventKind::kNativeAlloc:
      return engine.live ? LiveKindOf(engine.kind) : engine.kind;
    case EventKind::kLock:
    case EventKind::kNativeLock:
      return style.holders ? HolderKindOf(engine.kind) : engine.kind;
    default:
      return engine.kind;
  }
}

// Two engines may go by one name: "alloc" is another in a JVM than outside.
std::string DistinctName(const EngineInfo& engine, const std::vector<EngineInfo>& all) {
  const auto namesakes = std::count_if(
      all.begin(), all.end(), [&](const EngineInfo& other) { return other.event == engine.event; });
  // It becomes part of a path, and may come from a stored profile.
  const bool is_plain = !engine.event.empty() && engine.event.size() <= 64 &&
                        std::ranges::all_of(engine.event, [](char c) {
                          return absl::ascii_isalnum(c) || c == '-' || c == '_';
                        });
  // A reader could not tell a counter by its own name.
  return is_plain && namesakes == 1 && engine.kind != EventKind::kCounter
             ? engine.event
             : SpecOf(engine.kind).name;
}

}  // namespace

std::vector<EventView> ViewsOf(const Profile& profile, const Format& format,
                               const TextStyle& style) {
  const TextStyle spelled = WithSpellingOfInput(profile, style);
  if (!format.holds_one_event) return {{.style = spelled}};
  return ViewsOfEachEvent(profile, spelled);
}

std::vector<EventView> ViewsOfEachEvent(const Profile& profile, const TextStyle& style) {
  const std::vector<EngineInfo>& engines = profile.engines();
  if (engines.empty()) return {{.style = style}};
  const bool are_several = engines.size() > 1;
  std::vector<EventView> views;
  for (const EngineInfo& engine : engines) {
    if (are_several && engine.name.empty()) continue;
    views.push_back({are_several ? DistinctName(engine, engines) : "", style});
    views.back().style.event = KindToShow(engine, style);
  }
  return views;
}

std::string PathOfView(absl::string_view path, absl::string_view event) {
  if (event.empty()) return std::string(path);
  const size_t suffix = SuffixAt(path);
  return absl::StrCat(path.substr(0, suffix), ".", event, path.substr(suffix));
}

void WriteAllViews(const Profile& profile, const Format& format, const TextStyle& style,
                   ByteSink sink) {
  const std::vector<EventView> views = ViewsOf(profile, format, style);
  if (format.write_all_events != nullptr) {
    return format.write_all_events(profile, views.empty() ? style : views.front().style, sink);
  }
  for (const EventView& view : views) {
    if (!view.event.empty()) sink(absl::StrCat("# ", view.event, "\n"));
    format.write(profile, view.style, sink);
  }
}

}  // namespace prof
