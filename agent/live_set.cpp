#include "agent/live_set.h"

#include <algorithm>
#include <utility>

#include "base/hash_map.h"

namespace prof {
namespace {

constexpr size_t kLeastBetweenForgetting = 1024;

// Gives samples ids in another dictionary.
class Copier {
 public:
  Copier(const Definitions& from, Dictionary& to) : from_(from), to_(to) {}

  Sample Copy(Sample sample) {
    stack_.clear();
    for (const FrameId id : from_.stacks[sample.stack]) {
      Frame frame = from_.frames[id];
      frame.function = to_.Intern(from_.functions[frame.function]);
      stack_.push_back(to_.Intern(frame));
    }
    sample.stack = to_.Intern(stack_);
    return WithOwner(sample);
  }

  // For many samples, most of which share their stacks.
  Sample CopyOneOfMany(Sample sample) {
    const auto [known, is_new] = stacks_.try_emplace(sample.stack);
    if (is_new) {
      sample = Copy(sample);
      known.value() = sample.stack;
    } else {
      sample.stack = known->second;
      sample = WithOwner(sample);
    }
    return sample;
  }

 private:
  Sample WithOwner(Sample sample) {
    sample.thread = to_.Intern(from_.threads[sample.thread]);
    if (sample.labels != kNoLabels) sample.labels = to_.Intern(from_.labels[sample.labels]);
    return sample;
  }

  const Definitions& from_;
  Dictionary& to_;
  std::vector<FrameId> stack_;
  HashMap<StackId, StackId> stacks_;
};

}  // namespace

void LiveSet::Add(LiveTicket ticket, Sample sample, const Definitions& known) {
  sample.kind = LiveKindOf(sample.kind);
  if (ticket == kNoTicket) {
    untracked_[static_cast<size_t>(sample.kind)] +=
        {.taken = sample.count, .dropped = sample.count, .dropped_weight = sample.weight};
    return;
  }
  if (!tickets_.IsHeld(ticket)) return;
  // As often as keeps the work for each entry constant.
  if (++added_since_forgetting_ > std::max(kLeastBetweenForgetting, entries_.size() / 2)) {
    ForgetFreed();
  }
  if (dictionary_.bytes() < memory_limit_) {
    sample = Copier(known, dictionary_).Copy(sample);
  } else {
    const FrameId overflow = dictionary_.InternSynthetic(kOverflowFrame);
    sample.stack = dictionary_.Intern(std::span(&overflow, 1));
    sample.thread = dictionary_.Intern(Thread{.os_name = kOverflowFrame});
    sample.labels = kNoLabels;
  }
  entries_.push_back({ticket, sample});
}

void LiveSet::AddDropped(const Tallies& drops) {
  for (const EventKind kind : {EventKind::kAlloc, EventKind::kNativeAlloc}) {
    untracked_[static_cast<size_t>(LiveKindOf(kind))] += drops[static_cast<size_t>(kind)];
  }
}

void LiveSet::ForgetFreed() {
  added_since_forgetting_ = 0;
  std::erase_if(entries_, [&](const Entry& entry) { return !tickets_.IsHeld(entry.ticket); });
  if (dictionary_.bytes() < memory_limit_ / 2) return;
  const Dictionary old = std::exchange(dictionary_, {});
  Copier copier(old.all(), dictionary_);
  for (Entry& entry : entries_) entry.sample = copier.CopyOneOfMany(entry.sample);
}

Batch LiveSet::Snapshot() {
  ForgetFreed();
  Batch batch{.is_snapshot = true, .restarts_ids = true, .tallies = untracked_};
  Dictionary dictionary;
  Copier copier(dictionary_.all(), dictionary);
  for (const Entry& entry : entries_) {
    if (!tickets_.IsConfirmed(entry.ticket)) continue;
    const Sample& sample = batch.samples.emplace_back(copier.CopyOneOfMany(entry.sample));
    Tally& tally = batch.tallies[static_cast<size_t>(sample.kind)];
    tally.taken += sample.count;
    const Definitions& all = dictionary.all();
    const std::span<const FrameId> stack = all.stacks[sample.stack];
    if (!stack.empty() && all.functions[all.frames[stack[0]].function].name == kOverflowFrame) {
      tally.overflowed += sample.count;
    }
  }
  batch.added = dictionary.TakeNew();
  return batch;
}

}  // namespace prof
