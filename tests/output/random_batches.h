// Seeded streams of batches with every kind of sample and name. Not for signal handlers.
#pragma once

#include <absl/strings/str_cat.h>

#include <memory>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "output/jfr/jfr_writer.h"
#include "profile/batch.h"
#include "profile/dictionary.h"
#include "profile/profile.h"

namespace prof {

class RandomBatches {
 public:
  static constexpr int64_t kMonotonicZero = 1'699'000'000 * kSecond;

  explicit RandomBatches(uint32_t seed) : random_(seed) {}

  // One process's batches, which may end in a snapshot. They follow the last stream's in time.
  std::vector<Batch> Stream(size_t batches, size_t most_samples) {
    now_ns_ += static_cast<int64_t>(Below(3)) * kSecond;
    source_ = NewSource();
    std::vector<Batch> stream;
    for (size_t i = 0; i < batches; ++i) {
      const bool is_snapshot = i > 0 && i + 1 == batches && Below(2) == 0;
      stream.push_back(Next(i == 0 || is_snapshot || Below(4) == 0, is_snapshot, most_samples));
    }
    return stream;
  }

 private:
  // The standard's distributions differ between libraries.
  uint64_t Below(uint64_t limit) { return random_() % limit; }
  // Of any length as a varint, but small enough to add up.
  uint64_t Number() { return random_() >> (12 + Below(52)); }

  std::string Text() {
    constexpr const char* kTexts[] = {
        "",     "a",       "p/q/Main",        "[B",           "a b;c", "\x1b[2J\n", "()L;",
        "(I)V", "(Lk;)L;", "é😀\xe2\x80\xa8", kTruncatedFrame};
    return Below(8) == 0 ? std::string(Below(200), 'x') : kTexts[Below(std::size(kTexts))];
  }

  Labels NewLabels() {
    Labels labels;
    for (uint64_t count = Below(3); count > 0; --count) labels.emplace(std::pair{Text(), Text()});
    return labels;
  }

  std::shared_ptr<const Source> NewSource() {
    Source source{Text(), ++last_pid_, Text(), Text(), 8, Text(), Text(), Text(), Text(), Text()};
    for (size_t index = 0; index < kEventKindCount; ++index) {
      const auto kind = static_cast<EventKind>(index);
      if (SpecOf(kind).engine != kind) continue;
      source.engines.push_back({kind, Text(), Below(3) * 1000, Text(), Text(), Below(2) == 0});
    }
    source.labels = NewLabels();
    return std::make_shared<Source>(std::move(source));
  }

  FrameId NewFrame() {
    Function function{static_cast<FunctionKind>(Below(5)), Text()};
    if (function.kind != FunctionKind::kClass) {
      function.name = Text();
      function.signature = Text();
      if (Below(4) == 0) function.file = Text();
    }
    if (function.kind == FunctionKind::kNative && Below(2) == 0) function.build_id = "ab12";
    if (function.kind == FunctionKind::kJava) function.modifiers = Below(0x10000);
    return dictionary_.Intern(
        Frame{dictionary_.Intern(function), static_cast<uint32_t>(Below(100'000)),
              static_cast<uint16_t>(Below(0x10000)), static_cast<FrameType>(Below(7))});
  }

  StackId NewStack(bool may_end_in_class) {
    std::vector<FrameId> stack;
    if (may_end_in_class && Below(4) > 0) {
      const Function type{FunctionKind::kClass, absl::StrCat("T", Text())};
      stack.push_back(dictionary_.Intern(Frame{dictionary_.Intern(type)}));
    }
    for (uint64_t depth = Below(6); depth > 0; --depth) {
      const Definitions& all = dictionary_.all();
      const auto frame = static_cast<FrameId>(
          all.frames.empty() || Below(3) == 0 ? NewFrame() : Below(all.frames.size()));
      const bool is_class = all.functions[all.frames[frame].function].kind == FunctionKind::kClass;
      if (!stack.empty() || !is_class) stack.push_back(frame);
    }
    return dictionary_.Intern(stack);
  }

  ThreadId NewThread() {
    return dictionary_.Intern(Thread{static_cast<uint32_t>(Below(4)), Below(2) == 0 ? "os" : Text(),
                                     Below(2) == 0 ? "" : "java", static_cast<int64_t>(Below(2))});
  }

  // Only with the fields that mean something for its kind.
  Sample NewSample(EventKind kind) {
    using enum EventKind;
    const bool is_periodic = kind == kCpu || kind == kWall || kind == kCounter;
    const bool is_holder = kind == kLockHolder || kind == kNativeLockHolder;
    const bool is_lock = kind == kLock || kind == kNativeLock || is_holder;
    Sample sample{.time_ns = now_ns_ + static_cast<int64_t>(Below(2 * kSecond)) - kSecond,
                  .count = Below(4) == 0 ? 1 + Below(5) : 1,
                  .stack = NewStack(!is_periodic && kind != kNativeFree && kind != kTrace),
                  .thread = NewThread(),
                  .kind = kind,
                  .labels = Below(3) == 0 ? dictionary_.Intern(NewLabels()) : kNoLabels};
    if (kind != kNativeFree) sample.weight = Number();
    if (is_periodic && Below(2) == 0) sample.weight = sample.count * Below(3) * 1000;
    if (!is_periodic && kind != kNativeFree) sample.size = Number();
    if (!is_periodic && kind != kAlloc && kind != kLive && kind != kTrace)
      sample.address = random_();
    if (is_lock && Below(2) == 0) sample.holder = NewThread();
    if (kind == kWall || is_holder) sample.state = static_cast<ThreadState>(Below(3));
    if (kind == kLock) sample.state = static_cast<ThreadState>(1 + Below(2));
    if (kind == kNativeLock) sample.state = ThreadState::kBlocked;
    return sample;
  }

  void AddContext(Batch& batch) {
    batch.monotonic_zero_ns = kMonotonicZero;
    if (Below(2) == 0) {
      Vitals& vitals = batch.vitals.emplace_back(Vitals{batch.start_ns, batch.end_ns});
      for (const VitalSign& sign : kVitalSigns) {
        if (Below(4) > 0) vitals.*sign.value = static_cast<int64_t>(Number());
      }
    }
    for (uint64_t count = Below(3); count > 0; --count) {
      Episode& episode = batch.episodes.emplace_back(Episode{
          static_cast<EpisodeKind>(Below(3)), batch.end_ns, static_cast<int64_t>(Number())});
      if (episode.kind == EpisodeKind::kWindow && Below(2) == 0) episode.thread = NewThread();
      if (episode.kind == EpisodeKind::kTrigger) episode.condition = Text();
    }
    if (Below(3) > 0) return;
    const auto small = [&] { return static_cast<uint32_t>(Number()); };
    const auto real = [&] { return static_cast<float>(Number()) / 7; };
    batch.neighbours.push_back({batch.end_ns, small() * kMillisecond,
                                Text(),       Text(),
                                small(),      small(),
                                small(),      "RSDZ"[Below(4)],
                                small(),      real(),
                                real(),       real(),
                                Number(),     Number(),
                                Number(),     Number(),
                                Number(),     Number(),
                                Number(),     Number(),
                                Number()});
  }

  Batch Next(bool restarts_ids, bool is_snapshot, size_t most_samples) {
    if (restarts_ids) dictionary_ = {};
    Batch batch{source_, now_ns_, now_ns_ + (is_snapshot ? 0 : kSecond), is_snapshot, restarts_ids};
    for (uint64_t count = Below(most_samples + 1); count > 0;) {
      const auto kind = static_cast<EventKind>(Below(kEventKindCount));
      if (IsSnapshotKind(kind) != is_snapshot) continue;
      --count;
      Tally& tally = batch.tallies[static_cast<size_t>(kind)];
      tally.taken += batch.samples.emplace_back(NewSample(kind)).count;
      if (Below(8) == 0) tally += {3, 3, Number(), Below(2), Below(2)};
    }
    if (!is_snapshot) AddContext(batch);
    batch.added = dictionary_.TakeNew();
    now_ns_ = batch.end_ns;
    return batch;
  }

  std::mt19937_64 random_;
  std::shared_ptr<const Source> source_;
  Dictionary dictionary_;
  uint32_t last_pid_ = 0;
  int64_t now_ns_ = 1'700'000'000 * kSecond;
};

// A whole JFR file.
inline std::string ToJfr(const std::vector<Batch>& batches, uint64_t repeats = kJfrRepeats) {
  JfrWriter writer(batches.front().start_ns, repeats);
  std::string body;
  for (const Batch& batch : batches) {
    writer.Add(batch, [&](absl::string_view piece) { absl::StrAppend(&body, piece); });
  }
  const JfrWriter::Ending ending = writer.End();
  return absl::StrCat(ending.header, body, ending.last_bytes);
}

}  // namespace prof
