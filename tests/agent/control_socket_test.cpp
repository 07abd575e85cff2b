// Closing and reopening the control socket, and telling the host's rights from ours.

#include "agent/remote/control_socket.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <thread>

#include "base/proc_text.h"
#include "tests/support/captured_log.h"
#include "tests/support/catch.h"

namespace prof {
namespace {

int64_t Soon() { return MonotonicNanos() + 20 * kSecond; }

// Empty if this process has none.
std::string SocketName() {
  const std::string table = ReadProcFile("/proc/self/net/unix").value_or("");
  const size_t at = table.find(std::string("@") + kSocketPrefix + std::to_string(getpid()) + ".");
  return at == table.npos ? "" : table.substr(at + 1, table.find('\n', at) - at - 1);
}

Channel Connect() {
  Socket client(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0));
  REQUIRE(client.Connect(SocketName()).ok());
  Channel channel(std::move(client), kMaxReplyBytes);
  REQUIRE(channel.Receive(Soon()).ok());  // The greeting.
  return channel;
}

Channel Ask() {
  Channel channel = Connect();
  REQUIRE(channel.Send(EncodeMessage(MessageType::kCommand, "status"), Soon()).ok());
  return channel;
}

std::string AnswerOn(Channel channel) {
  const std::optional<Message> answer = channel.Receive(Soon()).value_or(std::nullopt);
  return answer ? answer->body : "no answer";
}

StatusOr<Sequel> SayServed(const ClientRequest& /*request*/,
                           const std::shared_ptr<Outbox>& /*outbox*/) {
  return Failure("served");
}

TEST_CASE("a control socket closes with all its threads, and opens again") {
  const size_t threads = OwnThreadCount();
  ControlSocket control(SayServed);
  CHECK_FALSE(control.Close(Soon()));
  for (int i = 0; i < 20; ++i) {
    REQUIRE(control.Open().ok());
    CHECK(AnswerOn(Ask()) == "served");
    const Channel silent = Connect();
    CHECK(control.Close(Soon()));
    CHECK(OwnThreadCount() == threads);
    CHECK(SocketName().empty());
  }
  CHECK_FALSE(control.OpenIfSafe(/*filters_at_start=*/-1).ok());
  CHECK(OwnThreadCount() == threads);
  REQUIRE(control.Open().ok());
  CHECK(AnswerOn(Ask()) == "served");
  CHECK(control.Close(INT64_MAX));
}

TEST_CASE("closing drops a client that streams, or does not read") {
  const size_t threads = OwnThreadCount();
  const size_t bytes = GENERATE(1, 8 << 20);
  Wakeup served;
  std::shared_ptr<Tap> tap;
  ControlSocket control([&](const ClientRequest&, const std::shared_ptr<Outbox>& outbox) {
    outbox->Add(std::string(bytes, 'x'));
    tap = std::make_shared<Tap>(Tap::Plan{}, outbox);
    served.Signal();
    return Sequel{.tap = tap};
  });
  REQUIRE(control.Open().ok());
  const Channel client = Ask();
  REQUIRE(served.WaitUntil(Soon()));
  CHECK(control.Close(Soon()));
  CHECK(OwnThreadCount() == threads);
  CHECK(tap->end_ns() == 0);
}

TEST_CASE("closing waits for a command only until the deadline") {
  const size_t threads = OwnThreadCount();
  Wakeup entered;
  Wakeup released;
  Status opened_by_command;
  ControlSocket control([&](const ClientRequest& request, const std::shared_ptr<Outbox>& outbox) {
    entered.Signal();
    released.WaitUntil(INT64_MAX);
    opened_by_command = control.Open();
    return SayServed(request, outbox);
  });
  REQUIRE(control.Open().ok());
  Channel client = Ask();
  REQUIRE(entered.WaitUntil(Soon()));
  CHECK(control.Close(MonotonicNanos() + 10 * kMillisecond));
  CHECK_THAT(control.Open().message(), HasText("still closing"));
  released.Signal();
  const auto answer = AnswerOn(std::move(client));
  CHECK(answer == "served");
  CHECK_FALSE(control.Close(Soon()));
  CHECK_THAT(opened_by_command.message(), HasText("still closing"));
  CHECK(OwnThreadCount() == threads);
  CHECK(control.Open().ok());
  CHECK(control.Close(Soon()));
}

TEST_CASE("the log is told once that commands are refused") {
  CapturedLog log;
  ControlSocket control(SayServed);
  control.WatchHost(log);
  REQUIRE(control.Open().ok());
  Wakeup confined;
  Wakeup released;
  std::thread thread([&] {
    sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    const sock_fprog program = {.len = 1, .filter = &allow};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
    confined.Signal();
    released.WaitUntil(INT64_MAX);
  });
  confined.WaitUntil(INT64_MAX);
  const std::string answer = AnswerOn(Ask());
  CHECK_THAT(answer, HasText("seccomp filter"));
  CHECK(AnswerOn(Ask()) == answer);
  released.Signal();
  thread.join();
  CHECK(control.Close(Soon()));
  CHECK(log.text() == answer + "\n");
}

TEST_CASE("only a right that our threads have and the host lacks sets them apart") {
  const Rights plain{.permitted = 0};
  CHECK(WhatSetsApart(plain, plain).empty());
  CHECK(WhatSetsApart({}, {.filters = 1, .no_new_privs = true, .permitted = 1}).empty());
  CHECK(WhatSetsApart({.permitted = 0, .bounding = 0}, plain).empty());
  CHECK_FALSE(WhatSetsApart({.bounding = 2}, {.permitted = 1}).empty());
  CHECK_FALSE(WhatSetsApart({.filters = 2}, {.filters = 1}).empty());

  const std::string sets = "CapPrm:\t0000000000000011\nCapBnd:\t000001ffffffffff\nSeccomp:\t2\n";
  const Rights parsed = Rights::Parse("State:\tS (sleeping)\n" + sets).value_or(Rights{});
  CHECK(parsed.permitted == 0x11);
  CHECK(parsed.filters == 1);
  CHECK_FALSE(Rights::Parse("State:\tZ (zombie)\n" + sets).has_value());
  CHECK_FALSE(Rights::Parse("").has_value());
}

}  // namespace
}  // namespace prof
