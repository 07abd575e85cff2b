// Takes windows from a queue and sends them, one request at a time. The agent and `prof push` both
// use it. docs/push.md has the whole account.
// Context: waits on the disk and the network; never in a signal handler. Threads: one at a time.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "base/log.h"
#include "base/random.h"
#include "output/push/delivery.h"
#include "output/push/endpoint.h"
#include "output/push/packer.h"
#include "output/push/queue.h"
#include "output/push/receipt.h"
#include "output/push/shipment.h"

namespace prof {

class Uploader {
 public:
  struct Plan {
    Endpoint endpoint;
    PackingPlan packing;
    std::string receipts_root;  // See Receipts.
    bool retries_refused = false;
    bool warns_of_each = false;  // Refusal; otherwise one is reported in ten minutes.
    uint64_t seed = 0;
    std::function<int64_t()> clock;
    std::function<void(const QueuedWindow&)> after_sending;  // Optional.
  };

  // All three must outlive it.
  Uploader(Plan plan, PushQueue& queue, HttpClient& client, Log& log);

  // Makes one request at most. Returns when to call it again; INT64_MAX if nothing is queued.
  int64_t Step();
  // Ends a pause after a failure, unless the server has asked for it. False if it has.
  bool SkipBackoff();

 private:
  void Begin(QueuedWindow window);
  void Pack();
  void Send(const HttpRequest& request);
  void BackOff(const Delivery& delivery);
  void ReportRecovery();
  void SaveReceipt();
  void End(PushQueue::Fate fate, const std::string& reason = "");
  void PutBack();
  void SweepIfDue(const std::string& folder);

  Plan plan_;
  PushQueue& queue_;
  HttpClient& client_;
  Log& log_;
  const Receipts receipts_;
  Random random_;

  std::optional<Shipment> shipment_;
  std::optional<ReceiptFile> receipt_file_;
  // The receipts that are not on disk, of the latest windows: by their paths, or their starts.
  std::map<std::string, Receipt> unsaved_;

  int64_t pause_end_ns_ = 0;
  int64_t asked_pause_end_ns_ = 0;
  int failures_in_a_row_ = 0;

  size_t windows_until_sweep_ = 0;

  std::optional<int64_t> last_failure_ns_;
  std::optional<int64_t> last_refusal_warning_ns_;
  bool has_warned_of_failure_ = false;
  bool has_recovered_ = false;
  bool has_warned_of_receipts_ = false;
};

}  // namespace prof
