// One window on its way to a backend: the requests that are still to go, and its receipt.
// Context: waits on the disk; never in a signal handler. Threads: one at a time.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/log.h"
#include "output/push/packer.h"
#include "output/push/queue.h"
#include "output/push/receipt.h"

namespace prof {

class Shipment {
 public:
  // `receipt` is what is known so far of this window, or of an earlier one of the same name.
  Shipment(QueuedWindow window, Receipt receipt)
      : window_(std::move(window)), receipt_(std::move(receipt)) {}

  // Reads the window, and packs what the receipt leaves to be sent. A failure with an errno may
  // pass; ENOENT says that the window is no more. Any other is noted in the receipt.
  Status Pack(const PackingPlan& plan, Log& log);
  // Whether Pack would find further batches, once these requests have gone.
  bool has_more() const { return receipt_.fingerprint.empty(); }
  // Whether the receipt had settled it before.
  bool was_settled() const { return was_settled_; }

  // Null if there is none.
  const HttpRequest* next_request() const;
  void Conclude(char fate, const std::string& reason);

  QueuedWindow& window() { return window_; }
  const Receipt& receipt() const { return receipt_; }
  // For messages.
  std::string Name() const;

 private:
  Status Read(Packer& packer, const std::string& fingerprint, Log& log);

  QueuedWindow window_;
  Receipt receipt_;
  std::vector<HttpRequest> requests_;
  bool was_settled_ = false;
};

}  // namespace prof
