#include "cli/serve/archive.h"

#include <absl/hash/hash.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <chrono>
#include <ranges>
#include <stdexcept>

#include "base/clock.h"
#include "cli/input/selector.h"
#include "output/gzip.h"
#include "output/html/data_stream.h"
#include "output/html/page.h"

namespace prof {
namespace {

using Level = Stretch::Level;
using Stretches = std::vector<const Stretch*>;

constexpr int64_t kNoDeadline = INT64_MAX;
constexpr int64_t kTimelinePatience = 250 * kMillisecond;

// A timeline is made of the finest outlines of which it needs no more than this.
constexpr size_t kMostFiles = 120;
constexpr uint64_t kMostFileBytes = uint64_t{64} << 20;
constexpr size_t kMostBlocks = 73;

constexpr size_t kBlockCells = 4096;
constexpr size_t kHourCells = 16384;
constexpr size_t kReplyCells = 262144;
// About as many slots as a wide window has room to draw.
constexpr int64_t kMostSlots = 45000;

Stretches Overlapping(const std::vector<Stretch>& stretches, const TimeRange& range) {
  Stretches chosen;
  for (const Stretch& one : stretches) {
    if (one.time.end_ns >= range.start_ns && one.time.start_ns < range.end_ns) {
      chosen.push_back(&one);
    }
  }
  return chosen;
}

// A file stands for itself.
Stretches PartsOf(const Stretches& stretches, const TimeRange& range) {
  Stretches parts;
  for (const Stretch* stretch : stretches) {
    if (stretch->level == Level::kFile) parts.push_back(stretch);
    std::ranges::copy(Overlapping(stretch->parts, range), std::back_inserter(parts));
  }
  return parts;
}

Stretches ForTimeline(const Listing& listing, const TimeRange& range) {
  Stretches hours = Overlapping(listing.stretches, range);
  Stretches blocks = PartsOf(hours, range);
  if (blocks.size() > kMostBlocks) return hours;
  Stretches files = PartsOf(blocks, range);
  uint64_t bytes = 0;
  for (const Stretch* file : files) bytes += file->window->size;
  return files.size() > kMostFiles || bytes > kMostFileBytes ? blocks : files;
}

bool Holds(const TimeRange& outer, const TimeRange& inner) {
  return inner.start_ns >= outer.start_ns && inner.end_ns <= outer.end_ns;
}

// Of the files that may have samples of the range, so that others can come and go.
uint64_t StampOf(const std::vector<Stretch>& stretches, const TimeRange& range, uint64_t stamp) {
  for (const Stretch& one : stretches) {
    if (!MayHold(one.time, range)) continue;
    stamp = one.level == Level::kFile ? absl::HashOf(stamp, one.stamp)
                                      : StampOf(one.parts, range, stamp);
  }
  return stamp;
}

Outline Joined(const std::vector<std::shared_ptr<const Outline>>& latest_first, size_t most_cells,
               int64_t least_slot_ns) {
  Outline all(most_cells, least_slot_ns);
  for (const auto& outline : std::views::reverse(latest_first)) all.Add(*outline);
  return all;
}

}  // namespace

class Archive::Turn {
 public:
  Turn(Archive& archive, IsAbandoned is_abandoned) : archive_(archive) {
    ++archive.callers_;
    archive.turn_mutex_.lock();
    --archive.callers_;
    archive.is_abandoned_.emplace(is_abandoned);
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { archive_.turn_mutex_.unlock(); }

 private:
  Archive& archive_;
};

Archive::Archive(Folder& folder, const TextStyle& style, size_t memory_limit)
    : folder_(folder),
      style_(style),
      sum_limit_(memory_limit / 2),
      digests_limit_(memory_limit / 8 * 5),
      block_digests_(digests_limit_),
      hour_digests_(memory_limit / 8 * 3),
      outlines_{Cache<Outline>(memory_limit / 16), Cache<Outline>(memory_limit / 8),
                Cache<Outline>(memory_limit / 8)},
      replies_(memory_limit / 16),
      latest_(folder.List()),
      reader_([this] { ReadAhead(); }) {}

Archive::~Archive() {
  {
    const std::lock_guard lock(news_mutex_);
    is_closing_ = true;
  }
  news_.notify_one();
  reader_.join();
}

std::shared_ptr<const Listing> Archive::List() {
  std::shared_ptr<const Listing> listing = folder_.List();
  const std::lock_guard lock(news_mutex_);
  latest_ = listing;
  news_.notify_one();
  return listing;
}

Cache<Digest>& Archive::DigestsLike(const Stretch& stretch) {
  return stretch.level == Level::kHour ? hour_digests_ : block_digests_;
}

Cache<Outline>& Archive::OutlinesLike(const Stretch& stretch) {
  return outlines_[static_cast<size_t>(stretch.level)];
}

void Archive::Read(const WindowFile& window, const TimeRange& range, BatchSink sink) {
  folder_.Read(window, {.time = range, .style = style_}, [&](Batch& batch) {
    if (batch.restarts_ids && is_abandoned_ && (*is_abandoned_)()) {
      throw std::runtime_error("the request was given up");
    }
    sink(batch);
  });
}

std::pair<std::shared_ptr<const Digest>, std::shared_ptr<const Outline>> Archive::ReadBlock(
    const Stretch& block) {
  Sum sum(sum_limit_);
  Outline outline(kBlockCells, kSecond);
  for (const Stretch& file : block.parts) {
    Read(*file.window, {}, [&](Batch& batch) {
      sum.Add(batch);
      outline.Add(batch);
    });
  }
  outline.Flush();
  Digest digest = sum.ToDigest();
  const size_t digest_bytes = digest.bytes;
  const size_t outline_bytes = outline.bytes();
  return {DigestsLike(block).Keep(block.id, block.stamp, std::move(digest), digest_bytes),
          OutlinesLike(block).Keep(block.id, block.stamp, std::move(outline), outline_bytes)};
}

std::shared_ptr<const Digest> Archive::DigestOf(const Stretch& stretch) {
  if (auto kept = DigestsLike(stretch).Find(stretch.id, stretch.stamp)) return kept;
  if (stretch.level == Level::kBlock) return ReadBlock(stretch).first;
  Sum sum(sum_limit_);
  for (const Stretch& block : stretch.parts) sum.Add(*DigestOf(block));
  Digest digest = sum.ToDigest();
  const size_t bytes = digest.bytes;
  auto kept = hour_digests_.Keep(stretch.id, stretch.stamp, std::move(digest), bytes);
  block_digests_.SetLimit(digests_limit_ - hour_digests_.bytes());
  return kept;
}

void Archive::AddRange(const Stretch& stretch, const TimeRange& range, Sum& sum) {
  if (!MayHold(stretch.time, range)) return;
  if (stretch.level == Level::kFile) {
    return Read(*stretch.window, range, [&](Batch& batch) { sum.Add(batch); });
  }
  if (Holds(range, stretch.time)) {
    const std::shared_ptr<const Digest> digest = DigestOf(stretch);
    if (digest->IsWithin(range)) return sum.Add(*digest);
  }
  for (const Stretch& part : stretch.parts) AddRange(part, range, sum);
}

Archive::Answer Archive::Stacks(const TimeRange& range, IsAbandoned is_abandoned) {
  const std::shared_ptr<const Listing> listing = List();
  const uint64_t id = absl::HashOf('s', range.start_ns, range.end_ns);
  const uint64_t stamp = StampOf(listing->stretches, range, 0);
  const Turn turn(*this, is_abandoned);
  if (auto kept = replies_.Find(id, stamp)) return {kept};

  Sum sum(sum_limit_);
  for (const Stretch& stretch : listing->stretches) AddRange(stretch, range, sum);
  const Profile profile = std::move(sum).ToProfile();
  std::string data;
  WritePageData({.sides = {{&profile}}}, style_,
                [&](absl::string_view piece) { absl::StrAppend(&data, piece); });
  const size_t bytes = data.capacity();
  return {replies_.Keep(id, stamp, std::move(data), bytes)};
}

bool Archive::Gather(const Stretch& stretch, int64_t deadline_ns, Outlines& outlines) {
  Cache<Outline>& cache = OutlinesLike(stretch);
  const auto keep = [&](Outline outline) {
    const size_t bytes = outline.bytes();
    outlines.push_back(cache.Keep(stretch.id, stretch.stamp, std::move(outline), bytes));
  };
  if (auto kept = cache.Find(stretch.id, stretch.stamp)) {
    outlines.push_back(std::move(kept));
  } else if (stretch.level == Level::kFile) {
    Outline outline(std::clamp<size_t>(stretch.window->size / 8, kHourCells, kReplyCells), 0);
    Read(*stretch.window, {}, [&](Batch& batch) { outline.Add(batch); });
    outline.Flush();
    keep(std::move(outline));
  } else if (stretch.level == Level::kBlock) {
    if (MonotonicNanos() > deadline_ns) return false;
    outlines.push_back(ReadBlock(stretch).second);
  } else {
    Outlines blocks;
    bool is_complete = true;
    for (const Stretch& block : std::views::reverse(stretch.parts)) {
      is_complete &= Gather(block, deadline_ns, blocks);
    }
    if (!is_complete) {
      outlines.insert(outlines.end(), blocks.begin(), blocks.end());
      return false;
    }
    keep(Joined(blocks, kHourCells, 10 * kSecond));
  }
  return true;
}

Archive::Answer Archive::Timeline(const TimeRange& range, IsAbandoned is_abandoned) {
  const std::shared_ptr<const Listing> listing = List();
  const Stretches stretches = ForTimeline(*listing, range);
  const uint64_t id = absl::HashOf('t', range.start_ns, range.end_ns);
  uint64_t stamp = 0;
  for (const Stretch* stretch : stretches) stamp = absl::HashOf(stamp, stretch->stamp);
  const Turn turn(*this, is_abandoned);
  if (auto kept = replies_.Find(id, stamp)) return {kept};

  const int64_t deadline_ns = MonotonicNanos() + kTimelinePatience;
  Outlines outlines;
  TimeRange time;
  bool is_complete = true;
  size_t gathered_bytes = 0;
  for (const Stretch* stretch : std::views::reverse(stretches)) {
    // Any more would push the latest out of the cache, and all would be read again and again.
    if (gathered_bytes > OutlinesLike(*stretch).limit() / 4 * 3) {
      folder_.Warn("", "a timeline lacks its oldest part, for want of memory; raise --memlimit");
      break;
    }
    const bool is_whole = Gather(*stretch, deadline_ns, outlines);
    if (is_whole && stretch->level != Level::kFile) gathered_bytes += outlines.back()->bytes();
    is_complete &= is_whole;
    time.Widen(stretch->time);
  }
  const int64_t length_ns = time.is_everything() ? 0 : time.end_ns - time.start_ns;
  Outline all = Joined(outlines, kReplyCells, length_ns / kMostSlots);
  all.Cover(time);

  std::string data;
  const auto write = [&](ByteSink plain) {
    DataStream out(plain);
    WritePageDataHead({.sides = {{}}}, style_, out);
    all.Write(style_, out);
    out.Flush();
  };
  Gzip(write, [&](absl::string_view piece) { absl::StrAppend(&data, piece); });
  if (!is_complete) return {std::make_shared<std::string>(std::move(data)), false};
  const size_t bytes = data.capacity();
  return {replies_.Keep(id, stamp, std::move(data), bytes)};
}

void Archive::ReadAhead() {
  std::shared_ptr<const Listing> listing;
  while (true) {
    {
      std::unique_lock lock(news_mutex_);
      news_.wait(lock, [&] { return is_closing_ || latest_ != listing; });
      if (is_closing_) return;
      listing = latest_;
    }
    try {
      ReadAhead(*listing);
    } catch (const std::exception& error) {
      if (!is_closing_) folder_.Warn("", absl::StrCat("cannot read ahead: ", error.what()));
    }
  }
}

void Archive::ReadAhead(const Listing& listing) {
  const auto is_closing = [&] { return is_closing_.load(); };
  // A step is short, and any caller goes before the next.
  const auto step = [&](auto work) {
    while (callers_ > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    const Turn turn(*this, is_closing);
    return work();
  };
  size_t bytes = 0;
  bool is_latest = true;
  for (const Stretch& hour : std::views::reverse(listing.stretches)) {
    if (hour.level != Level::kHour) continue;
    Cache<Outline>& cache = OutlinesLike(hour);
    if (is_closing_ || bytes > cache.limit() / 4 * 3) return;
    Outlines outlines = {step([&] { return cache.Find(hour.id, hour.stamp); })};
    if (outlines.back() == nullptr) {
      for (const Stretch& block : std::views::reverse(hour.parts)) {
        step([&] { return Gather(block, kNoDeadline, outlines); });
      }
      step([&] { return Gather(hour, kNoDeadline, outlines); });
      // The first and the last hour change with each window.
      if (!is_latest && &hour != &listing.stretches.front()) step([&] { return DigestOf(hour); });
    }
    bytes += outlines.back()->bytes();
    is_latest = false;
  }
}

}  // namespace prof
