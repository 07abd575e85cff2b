#include "output/push/uploader.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "base/clock.h"
#include "base/logs.h"

namespace prof {
namespace {

constexpr int64_t kFirstBackoff = kSecond;
constexpr int64_t kLongestBackoff = 30 * kSecond;
constexpr int64_t kWaitForOtherSender = 2 * kSecond;
constexpr int64_t kQuietPeriod = 600 * kSecond;
// After so many failures, the fault may lie with the window, and others get their turn.
constexpr int kFailuresToYield = 4;
constexpr size_t kMostUnsavedReceipts = 1024;
// A sweep comes after this part of a folder's names, which keeps the work for each constant.
constexpr size_t kSweepsPerTurnover = 32;

std::string KeyOf(const QueuedWindow& window) {
  return window.path.empty() ? absl::StrCat(window.start_ns) : window.path;
}

}  // namespace

Uploader::Uploader(Plan plan, PushQueue& queue, HttpClient& client, Log& log)
    : plan_(std::move(plan)),
      queue_(queue),
      client_(client),
      log_(log),
      receipts_(plan_.endpoint.id, plan_.receipts_root),
      random_(plan_.seed) {
  plan_.packing.compresses = plan_.endpoint.compresses;
}

int64_t Uploader::Step() {
  if (plan_.clock() < pause_end_ns_) return pause_end_ns_;
  if (!shipment_) {
    std::optional<QueuedWindow> window = queue_.Take(plan_.clock());
    if (!window) return queue_.next_due_ns();
    Begin(*std::move(window));
  }
  if (const HttpRequest* request = shipment_ ? shipment_->next_request() : nullptr) Send(*request);
  if (shipment_ && shipment_->next_request() == nullptr) {
    const Receipt& receipt = shipment_->receipt();
    if (shipment_->has_more()) {
      Pack();
    } else if (receipt.Has(Receipt::kRefused) || receipt.Has(Receipt::kUnfit)) {
      End(PushQueue::Fate::kRefused, receipt.reason);
    } else {
      End(PushQueue::Fate::kSent);
    }
  }
  return std::max(pause_end_ns_, shipment_ ? 0 : queue_.next_due_ns());
}

bool Uploader::SkipBackoff() {
  pause_end_ns_ = asked_pause_end_ns_;
  return plan_.clock() >= pause_end_ns_;
}

void Uploader::Begin(QueuedWindow window) {
  Receipt receipt;
  if (!window.path.empty()) {
    StatusOr<ReceiptFile> file = receipts_.Open(window.path);
    if (!file.ok()) {
      window.due_ns = plan_.clock() + kWaitForOtherSender;
      return queue_.PutBack(std::move(window));
    }
    receipt = file->contents();
    receipt_file_ = *std::move(file);
  }
  if (auto unsaved = unsaved_.extract(KeyOf(window))) receipt = std::move(unsaved.mapped());
  if (plan_.retries_refused)
    std::ranges::replace(receipt.fates, Receipt::kRefused, Receipt::kPending);
  shipment_.emplace(std::move(window), std::move(receipt));
  Pack();
}

void Uploader::Pack() {
  if (!shipment_) return;
  NamingLog log(shipment_->Name(), log_);
  const Status status = shipment_->Pack(plan_.packing, log);
  if (status.error() == ENOENT) return End(PushQueue::Fate::kDropped);
  if (status.error() == EALREADY || (shipment_->was_settled() && shipment_->window().is_found)) {
    return End(PushQueue::Fate::kNotOurs);
  }
  if (status.error() == 0 && !shipment_->was_settled()) SaveReceipt();
  if (!status.ok()) End(PushQueue::Fate::kRefused, status.message());
}

void Uploader::Send(const HttpRequest& request) {
  using enum Delivery::Result;
  const Delivery delivery = Deliver(request, plan_.endpoint, client_);
  if (delivery.result == kFailed) return BackOff(delivery);
  failures_in_a_row_ = 0;
  if (delivery.result == kTaken) {
    queue_.CountRequest(request.body.size());
    ReportRecovery();
  }
  if (!shipment_) return;
  shipment_->Conclude(delivery.result == kTaken     ? Receipt::kSent
                      : delivery.result == kRefused ? Receipt::kRefused
                                                    : Receipt::kUnfit,
                      delivery.reason);
  SaveReceipt();
}

void Uploader::BackOff(const Delivery& delivery) {
  queue_.CountFailure(delivery.reason);
  const int64_t now_ns = plan_.clock();
  last_failure_ns_ = now_ns;
  const int64_t longest_ns =
      std::min(kFirstBackoff << std::min(failures_in_a_row_, 8), kLongestBackoff);
  ++failures_in_a_row_;
  // Also after the time that the server names, since it names the same to a whole fleet.
  const auto pause_ns =
      static_cast<int64_t>(static_cast<double>(longest_ns) * (1 + random_.Fraction()) / 2);
  asked_pause_end_ns_ = now_ns + delivery.retry_after_ns;
  pause_end_ns_ = asked_pause_end_ns_ + pause_ns;
  if (!std::exchange(has_warned_of_failure_, true)) {
    log_.Warn(absl::StrCat("cannot push to ", plan_.endpoint.Name(), ": ", delivery.reason,
                           "; windows wait until it works again"));
  }
  if (failures_in_a_row_ % kFailuresToYield == 0) PutBack();
}

// From the second failure on, only once it has worked for a while, so that a server that fails
// now and then gets no further warning.
void Uploader::ReportRecovery() {
  if (!has_warned_of_failure_) return;
  if (has_recovered_ && plan_.clock() - last_failure_ns_.value_or(0) < kQuietPeriod) return;
  has_warned_of_failure_ = false;
  has_recovered_ = true;
  log_.Info(absl::StrCat("pushing to ", plan_.endpoint.Name(), " works again"));
}

void Uploader::SaveReceipt() {
  if (!shipment_) return;
  if (receipt_file_) {
    const Status status = receipt_file_->Write(shipment_->receipt());
    if (status.ok()) return;
    if (!std::exchange(has_warned_of_receipts_, true)) {
      log_.Warn(absl::StrCat(status.message(), "; a later run may send these windows again"));
    }
  }
  unsaved_[KeyOf(shipment_->window())] = shipment_->receipt();
  // Both kinds of key sort by time.
  if (unsaved_.size() > kMostUnsavedReceipts) unsaved_.erase(unsaved_.begin());
}

void Uploader::End(PushQueue::Fate fate, const std::string& reason) {
  if (!shipment_) return;
  const int64_t now_ns = plan_.clock();
  const bool is_quiet = !plan_.warns_of_each && last_refusal_warning_ns_ &&
                        now_ns - *last_refusal_warning_ns_ < kQuietPeriod;
  if (fate == PushQueue::Fate::kRefused && !is_quiet) {
    last_refusal_warning_ns_ = now_ns;
    log_.Warn(absl::StrCat(shipment_->Name(), " is set aside, and not pushed whole to ",
                           plan_.endpoint.Name(), ": ", reason));
  }
  if (fate == PushQueue::Fate::kSent && plan_.after_sending)
    plan_.after_sending(shipment_->window());
  queue_.Finish(fate, reason);
  const std::string path = shipment_->window().path;
  shipment_.reset();
  receipt_file_.reset();
  if (!path.empty()) SweepIfDue(FolderOf(path));
}

void Uploader::PutBack() {
  if (!shipment_) return;
  queue_.PutBack(std::move(shipment_->window()));
  shipment_.reset();
  receipt_file_.reset();
}

void Uploader::SweepIfDue(const std::string& folder) {
  if (windows_until_sweep_-- > 0) return;
  windows_until_sweep_ = receipts_.Sweep(folder) / kSweepsPerTurnover;
}

}  // namespace prof
