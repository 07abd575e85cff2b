// One client's conversation, from the greeting to the last reply, on a thread of its own.
// Context: waits on the socket, always with a deadline; never in a signal handler.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "agent/remote/outbox.h"
#include "agent/remote/tap.h"
#include "agent/writer_thread.h"
#include "control/channel.h"

namespace prof {

// What is left to send once a request has been carried out. At most one of these is set.
struct Sequel {
  std::shared_ptr<Tap> tap;  // Closes the outbox when it ends.
  std::shared_ptr<const WindowCopy> window;
  std::weak_ptr<WriterThread> writer;  // Goes with `window`.
};

struct ClientRequest : Message {
  bool has_key = false;
};

using RequestHandler =
    std::function<StatusOr<Sequel>(const ClientRequest&, const std::shared_ptr<Outbox>&)>;

void Converse(Socket socket, const Interrupt& interrupt, const std::string& key,
              const RequestHandler& handle);

}  // namespace prof
