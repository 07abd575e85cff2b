#include "output/read/collapsed_reader.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "base/hash_map.h"
#include "base/text.h"
#include "output/collapsed.h"
#include "output/files.h"
#include "output/read/bad_parts.h"
#include "output/read/frame_names.h"
#include "output/read/pprof_message.h"
#include "output/spelled_stacks.h"
#include "profile/dictionary.h"

namespace prof {
namespace {

constexpr size_t kMaxDepth = 65536;
constexpr size_t kMaxNameBytes = 65536;
constexpr size_t kMaxTableBytes = size_t{1} << 30;
constexpr size_t kBytesToRecognise = size_t{4} << 20;
constexpr int kLinesToRecognise = 100;
constexpr absl::string_view kUtf8Mark = "\xef\xbb\xbf";

struct EventName {
  absl::string_view name;
  EventKind kind;
};
constexpr EventName kEventNames[] = {
    {"cpu", EventKind::kCpu},
    {"itimer", EventKind::kCpu},
    {"ctimer", EventKind::kCpu},
    {"wall", EventKind::kWall},
    {"offcpu", EventKind::kWall},
    {"alloc", EventKind::kAlloc},
    {"lock", EventKind::kLock},
    {"nativemem", EventKind::kNativeAlloc},
    {"nativelock", EventKind::kNativeLock},
    {"counter", EventKind::kCounter},
    {"trace", EventKind::kTrace},
};

const EventName* EventNamed(absl::string_view name) {
  for (const EventName& event : kEventNames) {
    if (absl::EqualsIgnoreCase(name, event.name)) return &event;
  }
  return nullptr;
}

// Only the last word counts, since a program may well be called "lock-server". A number after it
// is a pid or a time.
const EventName& EventOfFile(absl::string_view path) {
  absl::string_view stem = absl::StripSuffix(BaseNameOf(path), ".gz");
  stem = stem.substr(0, stem.rfind('.'));
  stem = stem.substr(0, stem.find_last_not_of("0123456789.-_") + 1);
  const EventName* event = EventNamed(stem.substr(stem.find_last_of(".-_ ") + 1));
  return event != nullptr ? *event : kEventNames[0];
}

const EventName* EventOfHeading(absl::string_view line) {
  if (!absl::ConsumePrefix(&line, "#")) return nullptr;
  return EventNamed(absl::StripAsciiWhitespace(line));
}

// Nothing if `bytes` is not UTF-16. Without a mark, the zero bytes of ASCII give it away.
std::optional<std::string> FromUtf16(absl::string_view bytes) {
  if (bytes.size() < 2) return {};
  const bool is_big_endian = absl::StartsWith(bytes, "\xfe\xff") || bytes[0] == 0;
  if (!is_big_endian && !absl::StartsWith(bytes, "\xff\xfe") && bytes[1] != 0) return {};
  std::string text;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    const unsigned unit = static_cast<uint8_t>(bytes[is_big_endian ? at : at + 1]) << 8 |
                          static_cast<uint8_t>(bytes[is_big_endian ? at + 1 : at]);
    if (unit < 0x80) {
      text += static_cast<char>(unit);
      continue;
    }
    if (unit >= 0x800) text += static_cast<char>(0xE0 | unit >> 12);
    text += static_cast<char>(unit >= 0x800 ? 0x80 | (unit >> 6 & 0x3F) : 0xC0 | unit >> 6);
    text += static_cast<char>(0x80 | (unit & 0x3F));
  }
  // Joins the halves of surrogate pairs.
  return ToValidUtf8(text);
}

// Takes a line off `text`, and returns it trimmed. Joined files have marks in the middle.
absl::string_view TakeLine(absl::string_view& text) {
  const auto ends_line = [](char c) { return c == '\n' || c == '\r'; };
  const absl::string_view line =
      text.substr(0, std::find_if(text.begin(), text.end(), ends_line) - text.begin());
  text.remove_prefix(line.size());
  absl::ConsumePrefix(&text, "\r");
  absl::ConsumePrefix(&text, "\n");
  return absl::StripAsciiWhitespace(absl::StripPrefix(line, kUtf8Mark));
}

struct Line {
  absl::string_view stack;
  uint64_t count = 0;
};

StatusOr<Line> SplitLine(absl::string_view line) {
  const size_t gap = line.find_last_of(" \t");
  absl::string_view number = line.substr(gap + 1);
  if (gap == line.npos || !absl::ascii_isdigit(number.front())) {
    return Failure("it does not end in a space and a count");
  }
  // Scripts that count in floating point write "12.0". "12.000" might be twelve thousand.
  if (!absl::ConsumeSuffix(&number, ".0")) absl::ConsumeSuffix(&number, ".00");
  int64_t count = 0;
  if (!absl::SimpleAtoi(number, &count)) {
    return Failure(absl::StrCat("\"", Excerpt(number), "\" is not a whole number below 2^63"));
  }
  return Line{absl::StripTrailingAsciiWhitespace(line.substr(0, gap)),
              static_cast<uint64_t>(count)};
}

// "#a;b 3" is a stack, whose root has an odd name.
bool IsComment(absl::string_view line) {
  return absl::StartsWith(line, "#") && (absl::StartsWith(line, "# ") || !SplitLine(line).ok());
}

// Adds up lines, whose text must outlive it.
class Totals {
 public:
  void AddEvent(const EventName& event) {
    const auto is_same = [&](const EngineInfo& engine) { return engine.kind == event.kind; };
    if (std::any_of(source_.engines.begin(), source_.engines.end(), is_same)) return;
    source_.engines.push_back(
        {.kind = event.kind, .name = kCollapsedEngine, .event = std::string(event.name)});
  }

  Status Add(const EventName& event, absl::string_view text) {
    const StatusOr<Line> line = SplitLine(text);
    if (!line.ok()) return line.status();
    Tally& tally = tallies_[static_cast<size_t>(event.kind)];
    if (line->count > INT64_MAX - tally.taken) return Failure("the counts add up to over 2^63");
    if (line->stack == kDroppedFrame) {
      tally.dropped += line->count;
    } else if (Status status = AddStack(event.kind, *line); !status.ok()) {
      return status;
    }
    tally.taken += line->count;
    AddEvent(event);
    return OkStatus();
  }

  bool has_events() const { return !source_.engines.empty(); }
  size_t bytes() const {
    return dictionary_.bytes() + BucketBytes(frames_) + samples_.capacity() * sizeof(Sample) +
           BucketBytes(sample_indexes_);
  }

  Batch TakeBatch() {
    source_.options = CollapsedOptions(has_threads_, has_annotations_);
    return {.source = std::make_shared<Source>(std::move(source_)),
            .restarts_ids = true,
            .added = dictionary_.TakeNew(),
            .samples = std::move(samples_),
            .tallies = tallies_};
  }

 private:
  Status AddStack(EventKind kind, Line line) {
    const size_t root_end = line.stack.find(';');
    const std::optional<Thread> thread =
        root_end <= kMaxNameBytes ? ParseThread(line.stack.substr(0, root_end)) : std::nullopt;
    if (thread) line.stack.remove_prefix(root_end + 1);

    stack_.clear();
    for (const absl::string_view name : absl::StrSplit(line.stack, ';')) {
      if (name.size() > kMaxNameBytes) {
        return Failure(
            absl::StrCat("a name is longer than the limit of ", kMaxNameBytes, " bytes"));
      }
      if (stack_.size() == kMaxDepth) {
        return Failure(absl::StrCat("it is deeper than the limit of ", kMaxDepth, " frames"));
      }
      stack_.push_back(FrameOf(name));
    }
    if (line.count == 0) return OkStatus();
    std::reverse(stack_.begin(), stack_.end());
    has_threads_ |= thread.has_value();

    const Sample sample{.count = 0,
                        .stack = dictionary_.Intern(stack_),
                        .thread = dictionary_.Intern(thread.value_or(Thread{})),
                        .kind = kind};
    const auto [entry, is_new] =
        sample_indexes_.try_emplace(std::tuple(kind, sample.stack, sample.thread), samples_.size());
    if (is_new) samples_.push_back(sample);
    samples_[entry->second].count += line.count;
    return OkStatus();
  }

  FrameId FrameOf(absl::string_view name) {
    const auto [entry, is_new] = frames_.try_emplace(name);
    if (!is_new) return entry->second;
    const ParsedFrame parsed = ParseFrame(name);
    has_annotations_ |= parsed.is_annotated;
    return entry.value() = dictionary_.Intern(
               Frame{.function = dictionary_.Intern(parsed.function), .type = parsed.type});
  }

  Source source_;
  Dictionary dictionary_;
  HashMap<absl::string_view, FrameId> frames_;
  HashMap<std::tuple<EventKind, StackId, ThreadId>, size_t> sample_indexes_;
  std::vector<Sample> samples_;
  Tallies tallies_{};
  std::vector<FrameId> stack_;
  bool has_threads_ = false;
  bool has_annotations_ = false;
};

}  // namespace

bool LooksLikeCollapsed(absl::string_view bytes) {
  // Protobuf is full of line feeds, and its strings may end in a number.
  if (StartsLikePprof(bytes)) return false;
  bytes = bytes.substr(0, kBytesToRecognise);
  const std::optional<std::string> decoded = FromUtf16(bytes);
  absl::string_view text = decoded ? *decoded : bytes;
  for (int lines = 0; !text.empty() && lines < kLinesToRecognise;) {
    const absl::string_view line = TakeLine(text);
    if (line.find('\0') != line.npos) return false;
    if (EventOfHeading(line) != nullptr) return true;
    if (line.empty() || IsComment(line)) continue;
    if (SplitLine(line).ok()) return true;
    ++lines;
  }
  return false;
}

Status ReadCollapsed(absl::string_view bytes, absl::string_view name, BatchSink sink, Log& log) {
  const std::optional<std::string> decoded = FromUtf16(bytes);
  absl::string_view text = decoded ? *decoded : bytes;
  const EventName* event = &EventOfFile(name);
  Totals totals;
  BadParts bad_lines("line");
  for (size_t number = 1; !text.empty(); ++number) {
    const absl::string_view line = TakeLine(text);
    if (const EventName* heading = EventOfHeading(line)) {
      event = heading;
      totals.AddEvent(*event);
    } else if (!line.empty() && !IsComment(line)) {
      bad_lines.Note(number, totals.Add(*event, line));
      if (totals.bytes() > kMaxTableBytes) {
        return Failure("its distinct stacks and names need more than the limit of 1 GB");
      }
    }
  }
  if (!totals.has_events()) {
    return Failure(
        absl::StrCat("it has no stacks", bad_lines.empty() ? "" : "; ", bad_lines.Describe()));
  }
  if (!bad_lines.empty()) log.Warn(bad_lines.Describe());
  Batch batch = totals.TakeBatch();
  sink(batch);
  return OkStatus();
}

}  // namespace prof
