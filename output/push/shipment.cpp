#include "output/push/shipment.h"

#include <absl/strings/str_cat.h>

#include <cerrno>

#include "base/text.h"
#include "output/checksum.h"
#include "output/read/reader.h"

namespace prof {

std::string Shipment::Name() const {
  return window_.path.empty() ? "a window" : ToPrintable(window_.path);
}

Status Shipment::Pack(const PackingPlan& plan, Log& log) {
  requests_.clear();
  const StatusOr<std::string> fingerprint =
      window_.path.empty() ? absl::StrCat(window_.bytes.size(), " ", Checksum(window_.bytes))
                           : FingerprintOf(window_.path);
  if (!fingerprint.ok()) return fingerprint.status();
  const bool is_replaced =
      window_.start_ns != 0 && !window_.path.empty() &&
      PeekTimeRange(window_.path).value_or(std::pair(window_.start_ns, 0)).first !=
          window_.start_ns;
  if (is_replaced) return ErrnoToStatus(ENOENT, "it has been replaced");
  was_settled_ = receipt_.Settles(*fingerprint);
  if (was_settled_) return OkStatus();

  Packer packer(plan);
  if (Status status = Read(packer, *fingerprint, log); !status.ok()) {
    if (status.error() != 0) return status;
    receipt_.fingerprint = *fingerprint;
    receipt_.fates = {Receipt::kUnfit};
    receipt_.reason = status.message();
    return status;
  }
  requests_ = packer.Pack();
  // As after an upgrade that splits them otherwise.
  if (receipt_.fates.size() != requests_.size()) {
    receipt_.fates.assign(requests_.size(), Receipt::kPending);
  }
  return OkStatus();
}

Status Shipment::Read(Packer& packer, const std::string& fingerprint, Log& log) {
  Receipt next = receipt_;
  bool goes_on = receipt_.Has(Receipt::kPending);
  if (!goes_on) next = {.start_ns = receipt_.start_ns, .from = receipt_.until};
  Receipt::Extent seen;
  Receipt::Extent before;  // What is there of `next.from`, and of `next.until`.
  Receipt::Extent taken;
  const auto take = [&](Batch& batch) {
    if (seen.batches == 0 && batch.start_ns != next.start_ns) {
      next = {.start_ns = batch.start_ns};
      goes_on = false;
    }
    ++seen.batches;
    for (const Tally& tally : batch.tallies) seen.samples += tally.taken;
    if (seen.batches <= next.from.batches) {
      taken = before = seen;
      packer.Skip(batch);
    } else if (!goes_on || seen.batches <= next.until.batches) {
      taken = seen;
      packer.Add(batch);
    }
  };
  Status status = window_.path.empty() ? ReadProfile(window_.bytes, "", take, log)
                                       : ReadProfileFile(window_.path, take, log);
  if (!status.ok()) return status;
  if (next.start_ns == 0) return Failure("it does not say when it was recorded");
  const bool is_shorter = seen.batches < (goes_on ? next.until : next.from).batches;
  if (is_shorter && !window_.path.empty()) {
    // A dump of the window, whose journal has been sent or is on its way.
    return ErrnoToStatus(EALREADY, "a longer copy of it comes first");
  }
  if (is_shorter || before.samples != next.from.samples ||
      (goes_on && taken.samples != next.until.samples)) {
    return Failure("it has changed since it was sent");
  }
  next.until = taken;
  next.fingerprint = taken.batches == seen.batches ? fingerprint : "";
  receipt_ = std::move(next);
  return OkStatus();
}

const HttpRequest* Shipment::next_request() const {
  const size_t index = receipt_.fates.find(Receipt::kPending);
  return index < requests_.size() ? &requests_[index] : nullptr;
}

void Shipment::Conclude(char fate, const std::string& reason) {
  const size_t index = receipt_.fates.find(Receipt::kPending);
  receipt_.fates[index] = fate;
  requests_[index] = {};
  if (fate != Receipt::kSent) receipt_.reason = reason;
}

}  // namespace prof
