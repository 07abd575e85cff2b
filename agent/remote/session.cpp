#include "agent/remote/session.h"

#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <utility>

#include "agent/remote/access.h"
#include "base/clock.h"
#include "control/option_table.h"

namespace prof {
namespace {

constexpr int64_t kRequestWait = 2 * kSecond;
constexpr int64_t kSendWait = 30 * kSecond;
constexpr int64_t kLookPeriod = 50 * kMillisecond;
constexpr uint64_t kFilePieceBytes = uint64_t{256} << 10;

class Session {
 public:
  Session(Socket socket, const Interrupt& interrupt)
      : channel_(std::move(socket), kMaxOptionBytes, &interrupt) {}

  void Run(const std::string& key, const RequestHandler& handle) {
    const StatusOr<ClientRequest> request = ReceiveRequest(key);
    const StatusOr<Sequel> sequel = request.ok() ? handle(*request, outbox_) : request.status();
    if (sequel.ok() && sequel->tap != nullptr) return Stream(*sequel->tap);
    Status status = sequel.status();
    if (status.ok() && sequel->window != nullptr)
      status = SendWindow(*sequel->window, sequel->writer);
    outbox_->Close(status);
    SendWaiting();
  }

 private:
  // A client that waits for the greeting leaves no request behind in a process that is stopped.
  StatusOr<ClientRequest> ReceiveRequest(const std::string& key) {
    const int64_t deadline_ns = MonotonicNanos() + kRequestWait;
    const Status greeted = channel_.Send(EncodeMessage(MessageType::kHello), deadline_ns);
    if (!greeted.ok()) return greeted;
    StatusOr<std::optional<Message>> request = channel_.Receive(deadline_ns);
    bool has_key = false;
    if (request.ok() && request->has_value() && (*request)->type == MessageType::kKey) {
      has_key = MatchesKey((*request)->body, key);
      request = channel_.Receive(deadline_ns);
    }
    if (!request.ok()) return request.status();
    if (!request->has_value()) return Failure("no request came in time");
    return ClientRequest{**std::move(request), has_key};
  }

  // A client may pause until `patient_until_ns` and a while longer, as under Ctrl+Z.
  bool SendWaiting(int64_t wait_ns = 0, int64_t patient_until_ns = 0) {
    const auto send = [&](absl::string_view bytes) {
      const int64_t from_ns = std::clamp(patient_until_ns, MonotonicNanos(), INT64_MAX - kSendWait);
      return channel_.Send(bytes, from_ns + kSendWait);
    };
    return outbox_->SendWaiting(send, MonotonicNanos() + wait_ns);
  }

  void Stream(Tap& tap) {
    const absl::Cleanup leave = [&] {
      outbox_->Abandon();
      tap.EndEarly();
    };
    while (SendWaiting(kLookPeriod, tap.end_ns())) {
      const StatusOr<std::optional<Message>> message = channel_.Receive(0);
      if (!message.ok()) return;
      if (message->has_value()) tap.EndEarly();
    }
  }

  bool SendProfile(absl::string_view bytes, MessageType type = MessageType::kProfileBytes) {
    outbox_->Add(EncodeMessage(type, bytes));
    return SendWaiting();
  }

  Status SendWindow(const WindowCopy& window, const std::weak_ptr<WriterThread>& weak_writer) {
    if (window.totals != nullptr) return SendTotals(*window.totals);
    for (const auto& piece : window.pieces) SendProfile(*piece);
    for (uint64_t at = window.header.size(); at < window.file_end; at += kFilePieceBytes) {
      StatusOr<std::string> piece = ReadPiece(window, at, weak_writer.lock().get());
      if (!piece.ok()) return piece.status();
      jfr::MendHeaders(window.later_headers, at, *piece);
      if (!SendProfile(*piece)) break;
    }
    SendProfile(window.last_bytes);
    SendProfile(window.header, MessageType::kProfileHeader);
    SendJvmChunks(window.jvm_chunks, window.header, *outbox_);
    return OkStatus();
  }

  static StatusOr<std::string> ReadPiece(const WindowCopy& window, uint64_t at,
                                         WriterThread* writer) {
    if (writer == nullptr) return Failure("a new recording began while the last was being sent");
    return writer->ReadFile(window.file, at, std::min(at + kFilePieceBytes, window.file_end),
                            MonotonicNanos() + kSendWait);
  }

  Status SendTotals(const Profile& totals) {
    std::string header;
    WriteJfr(totals, {}, [&](absl::string_view piece) {
      if (header.empty()) {
        header = std::string(piece);  // It is the first piece.
      } else {
        SendProfile(piece);
      }
    });
    SendProfile(header, MessageType::kProfileHeader);
    return OkStatus();
  }

  Channel channel_;
  const std::shared_ptr<Outbox> outbox_ = std::make_shared<Outbox>();
};

}  // namespace

void Converse(Socket socket, const Interrupt& interrupt, const std::string& key,
              const RequestHandler& handle) {
  Session(std::move(socket), interrupt).Run(key, handle);
}

}  // namespace prof
