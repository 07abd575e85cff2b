#include "agent/trigger/incidents.h"

#include <absl/strings/str_cat.h>

#include <utility>

#include "base/units.h"

namespace prof {

void Incidents::Add(Batch batch, absl::FunctionRef<void(const Batch&)> write) {
  if (batch.is_snapshot) {
    if (is_writing_) write(batch);
    lookback_.Add(std::move(batch));
    return;
  }
  // By the batches' lengths, since the time of day may be set back.
  now_ns_ += batch.end_ns - batch.start_ns;
  if (const Trigger* const held = watch_.Mark(batch)) {
    if (!is_writing_) log_.Info(absl::StrCat(held->text, " holds; writing the profile"));
    is_writing_ = true;
    write_until_ns_ = now_ns_ + kAftermath;
  }
  if (wants_one_.exchange(false)) is_writing_ = true;
  if (!lookback_.Add(std::move(batch)) && !std::exchange(has_warned_, true)) {
    log_.Warn(absl::StrCat("only ", ReadableDuration(static_cast<double>(lookback_.held_ns())),
                           " of the lookback fit in memory; raise memlimit, or lower the rates"));
  }
  if (is_writing_) lookback_.GiveNew(write);
}

}  // namespace prof
