#include "output/window.h"

#include <absl/strings/str_cat.h>

#include "output/event_views.h"
#include "output/formats.h"
#include "output/gzip.h"

namespace prof {

const OutputFile* Window::HolderOf(const std::string& event) const {
  if (is_journal_the_file && event.empty() && journal->file()) return journal->file().get();
  const auto part = parts.find(event);
  return part == parts.end() ? nullptr : part->second.file.get();
}

size_t Window::bytes() const {
  return profile.bytes() + (journal ? journal->bytes() : 0) + (in_memory ? in_memory->bytes() : 0);
}

StatusOr<std::vector<WindowTarget>> TargetsOf(const Window& window, const OutputSettings& request,
                                              const FileName& name) {
  const StatusOr<const Format*> format = FormatNamed(request.format);
  if (!format.ok()) return format.status();
  if (KindOfTarget(name.path) == TargetKind::kStream) {
    return std::vector<WindowTarget>{{.name = name}};
  }
  std::vector<WindowTarget> targets;
  for (const EventView& view : ViewsOf(window.profile, **format, request.style)) {
    targets.push_back({name, view.event, view.style});
    targets.back().name.path = PathOfView(name.path, view.event);
  }
  return targets;
}

Status WriteWindow(const Window& window, const OutputSettings& request, const WindowTarget& target,
                   ByteSink sink) {
  const auto trimmed = [&](JfrWriter::Ending ending) {
    if (!target.wants_jvm_chunks) ending.jvm_chunks.clear();
    return ending;
  };
  if (request.format == kJfrFormat && window.HasWholeJournal()) {
    return window.journal->WriteTo(sink, trimmed(window.journal->End()));
  }
  if (request.format == kJfrFormat && window.in_memory) {
    window.in_memory->WriteTo(sink, trimmed(window.in_memory->End()));
    return OkStatus();
  }
  const StatusOr<const Format*> format = FormatNamed(request.format);
  if (!format.ok()) return format.status();
  if (target.style) {
    (*format)->write(window.profile, *target.style, sink);
  } else {
    WriteAllViews(window.profile, **format, request.style, sink);
  }
  return OkStatus();
}

std::string ZippedJfrOf(const Window& window, size_t most_bytes) {
  std::string zipped;
  const auto zip = [&](absl::FunctionRef<void(ByteSink)> write) {
    zipped.clear();
    Gzip(write, [&](absl::string_view piece) { absl::StrAppend(&zipped, piece); });
  };
  const uint64_t size = window.journal ? window.journal->size_on_disk() + window.journal->bytes()
                        : window.in_memory ? window.in_memory->bytes()
                                           : 0;
  Status status = Failure("it is too large");
  if (size <= most_bytes) {
    zip([&](ByteSink sink) {
      status = WriteWindow(window, {.format = kJfrFormat}, {.wants_jvm_chunks = false}, sink);
    });
  }
  if (!status.ok())
    zip([&](ByteSink sink) { (*FormatNamed(kJfrFormat))->write(window.profile, {}, sink); });
  return zipped;
}

}  // namespace prof
