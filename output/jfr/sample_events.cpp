#include "output/jfr/sample_events.h"

#include <algorithm>
#include <limits>
#include <tuple>

#include "output/jfr/metadata.h"

namespace prof::jfr {
namespace {

using enum Type;

constexpr uint64_t kMaxInt = std::numeric_limits<int32_t>::max();

// jfrconv reads the fields that it knows, and takes whatever follows for the next event. So fields
// of our own start as an event does, with a size and a type: that of a checkpoint, which it skips.
template <typename... Known, typename... Own>
void PutWithTail(Encoder& out, const std::tuple<Known...>& known, const Own&... own) {
  const size_t start = out.size();
  std::apply([&](const auto&... values) { out.Put(values...); }, known);
  out.PutEvent(kCheckpoint, own...);
  out.CloseEvent(start);
}

class SampleEvents {
 public:
  SampleEvents(Encoder& out, const Pools& pools, const Sample& sample, const Circumstances& given)
      : out_(out),
        sample_(sample),
        given_(given),
        thread_(pools.ThreadKey(sample.thread)),
        holder_(pools.ThreadKey(sample.holder)),
        stack_(pools.StackKey(sample.stack)),
        class_(pools.ClassKey(sample.stack)),
        method_(pools.LeafMethodKey(sample.stack)) {}

  // One event for `count` samples that weigh `weight`, and after which `later` are still to come.
  void Put(uint64_t count, uint64_t weight, uint64_t later) const {
    const int64_t ticks = given_.ticks;
    const int64_t began = Before(weight);
    const uint64_t size = sample_.size;
    const uint64_t address = sample_.address;
    switch (sample_.kind) {
      case EventKind::kCpu:
      case EventKind::kCounter:
        return out_.PutEvent(kExecutionSample, ticks, thread_, stack_, kOnCpuState);
      case EventKind::kWall: {
        if (given_.no_batch) {
          return out_.PutEvent(kExecutionSample, Before(later * given_.interval), thread_, stack_,
                               StateKey(sample_.state));
        }
        const uint64_t span = (count - 1) * given_.interval;
        return out_.PutEvent(kWallClockSample, Before(span), thread_, stack_,
                             StateKey(sample_.state), count, span);
      }
      case EventKind::kAlloc:
        return out_.PutEvent(kAllocationInNewTlab, ticks, thread_, stack_, class_, size, weight);
      case EventKind::kLive:
        return PutWithTail(
            out_,
            std::tuple(kLiveObject, given_.snapshot_ticks, thread_, stack_, class_, weight, ticks),
            size);
      case EventKind::kLock:
        if (sample_.state == ThreadState::kParked) {
          return PutWithTail(out_,
                             std::tuple(kThreadPark, began, weight, thread_, stack_, class_,
                                        /*timeout=*/kUnknown, /*until=*/kUnknown, address),
                             size, holder_);
        }
        return PutWithTail(
            out_,
            std::tuple(kMonitorEnter, began, weight, thread_, stack_, class_, holder_, address),
            size);
      case EventKind::kNativeAlloc:
        return PutWithTail(out_, std::tuple(kMalloc, ticks, thread_, stack_, address, weight), size,
                           class_);
      case EventKind::kNativeFree:
        return out_.PutEvent(kFree, ticks, thread_, stack_, address);
      case EventKind::kNativeLive:
        return out_.PutEvent(kNativeLiveBlock, given_.snapshot_ticks, thread_, stack_, address,
                             weight, ticks, size, class_);
      case EventKind::kNativeLock:
        return PutWithTail(out_, std::tuple(kNativeLock, began, weight, thread_, stack_, address),
                           size, holder_, class_);
      case EventKind::kTrace:
        return PutWithTail(out_, std::tuple(kMethodTrace, began, weight, thread_, stack_, method_),
                           size);
      case EventKind::kLockHolder:
      case EventKind::kNativeLockHolder:
        return out_.PutEvent(
            sample_.kind == EventKind::kLockHolder ? kLockHolder : kNativeLockHolder, began, weight,
            thread_, stack_, class_, address, StateKey(sample_.state), count, size, holder_);
    }
  }

 private:
  // When something began that lasted until the sample's time.
  int64_t Before(uint64_t span) const {
    return static_cast<int64_t>(given_.ticks - (given_.is_aggregated ? 0 : span));
  }

  Encoder& out_;
  const Sample& sample_;
  const Circumstances& given_;
  const uint32_t thread_;
  const uint32_t holder_;
  const uint32_t stack_;
  const uint32_t class_;
  const uint32_t method_;
};

// Most events have no field for a count.
uint64_t MostSamplesInOneEvent(EventKind kind, bool no_batch) {
  if (kind == EventKind::kLockHolder || kind == EventKind::kNativeLockHolder) {
    return std::numeric_limits<uint64_t>::max();
  }
  return kind == EventKind::kWall && !no_batch ? kMaxInt : 1;
}

}  // namespace

uint64_t EventsFor(const Sample& sample, bool no_batch) {
  return sample.count == 0 ? 0
                           : (sample.count - 1) / MostSamplesInOneEvent(sample.kind, no_batch) + 1;
}

void PutSampleEvents(Encoder& out, const Pools& pools, const Sample& sample,
                     const Circumstances& circumstances, absl::FunctionRef<void()> after_each) {
  uint64_t count = sample.count;
  uint64_t weight = sample.weight;
  const uint64_t most = MostSamplesInOneEvent(sample.kind, circumstances.no_batch);
  const bool has_no_weight_field = IsExecutionSample(sample.kind, /*no_batch=*/true);
  if (has_no_weight_field && weight != count * circumstances.interval) {
    out.PutEvent(kSampleWeight, circumstances.ticks, count, weight);
  }
  const SampleEvents events(out, pools, sample, circumstances);
  if (circumstances.is_folded) {
    out.PutEvent(kSampleCount, circumstances.ticks, count);
    events.Put(std::clamp<uint64_t>(count, 1, most), weight, /*later=*/0);
    return after_each();
  }
  while (count > 0) {
    const uint64_t part = std::min(count, most);
    const uint64_t share = part == count ? weight : weight / count * part;
    events.Put(part, share, count - part);
    count -= part;
    weight -= share;
    after_each();
  }
}

}  // namespace prof::jfr
