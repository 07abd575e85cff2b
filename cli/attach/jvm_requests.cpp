#include "cli/attach/jvm_requests.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/clock.h"
#include "base/text.h"
#include "cli/attach/guest_file.h"
#include "cli/attach/jvm_socket.h"
#include "cli/attach/jvm_state.h"

namespace prof {
namespace {

using Sink = absl::FunctionRef<void(absl::string_view)>;
using Request = std::array<absl::string_view, 4>;  // The name, and always three arguments.

constexpr int64_t kLoadPatience = 60 * kSecond;
constexpr size_t kMaxLoadReply = 4096;

Status ReadToEnd(const Target& target, const Descriptor& connection, int64_t deadline_ns,
                 Sink sink) {
  std::array<char, 16384> buffer;
  while (MonotonicNanos() < deadline_ns) {
    if (IsInterrupted()) return Status("interrupted", EINTR);
    pollfd readable{.fd = connection.get(), .events = POLLIN};
    if (poll(&readable, 1, /*timeout=*/100) <= 0) continue;
    const ssize_t size = read(connection.get(), buffer.data(), buffer.size());
    if (size == 0) return OkStatus();
    if (size < 0) return ErrnoToStatus(errno, "cannot read the JVM's answer");
    sink(absl::string_view(buffer.data(), size));
  }
  return JvmFailure(target, "did not answer in time; it may be hung, or busy with another tool");
}

// The answer is a line with a number, and then text.
StatusOr<int> Ask(const Target& target, const Request& request, int64_t deadline_ns, Sink sink) {
  std::string bytes("1\0", 2);  // The protocol's version.
  for (const absl::string_view word : request) {
    if (word.size() > kMaxJvmArgument) {
      return Status(absl::StrCat("a JVM takes at most ", kMaxJvmArgument, " bytes, and '",
                                 Excerpt(word), "' has ", word.size()),
                    E2BIG);
    }
    bytes.append(word.data(), word.size()).push_back('\0');
  }
  const StatusOr<Descriptor> connection = ConnectToJvm(target);
  if (!connection.ok()) return connection.status();
  if (send(connection->get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) < 0) {
    return ErrnoToStatus(errno, "cannot write to the JVM's attach socket");
  }

  constexpr size_t kMaxFirstLine = 16;
  std::string first_line;
  bool is_in_text = false;
  const Status status = ReadToEnd(target, *connection, deadline_ns, [&](absl::string_view piece) {
    for (; !is_in_text && !piece.empty(); piece.remove_prefix(1)) {
      first_line.push_back(piece.front());
      is_in_text = piece.front() == '\n' || first_line.size() == kMaxFirstLine;
    }
    sink(piece);
  });
  if (int result = 0; status.ok() && absl::SimpleAtoi(first_line, &result)) return result;
  if (Status alive = CheckAlive(target); !alive.ok()) return alive;
  return status.ok() ? JvmFailure(target, "hung up without an answer") : status;
}

}  // namespace

StatusOr<int> RunJcmd(const Target& target, const std::string& command_line, Sink sink) {
  return Ask(target, {"jcmd", command_line}, INT64_MAX, sink);
}

StatusOr<int> LoadJvmAgent(const Target& target, const JvmAgent& agent) {
  if (const Status status = CheckAllowsAgents(InspectJvm(target)); !status.ok()) {
    return JvmFailure(target, status.message());
  }
  std::string reply;
  const StatusOr<int> result =
      Ask(target, {"load", agent.library, agent.is_path ? "true" : "false", agent.options},
          MonotonicNanos() + kLoadPatience, [&](absl::string_view piece) {
            absl::StrAppend(&reply, piece.substr(0, kMaxLoadReply - reply.size()));
          });
  if (!result.ok()) return result.status();
  // JDK 8 gives the bare number. From 21 on the first line is 0 even for a failure.
  const absl::string_view text = absl::StripAsciiWhitespace(reply);
  if (int code = 0;
      *result == 0 && absl::SimpleAtoi(absl::StripPrefix(text, "return code: "), &code)) {
    return code;
  }
  if (absl::StrContains(text, "EnableDynamicAgentLoading")) {
    return JvmFailure(target, CheckAllowsAgents({.forbids_agents = true}).message());
  }
  return JvmFailure(
      target,
      absl::StrCat("could not load ", ToPrintable(agent.library), text.empty() ? "" : ": ",
                   ToPrintable(absl::StrReplaceAll(text, {{"\n", " "}}))),
      ELIBACC);
}

}  // namespace prof
