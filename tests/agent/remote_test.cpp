// The control socket's messages and bounds, and the two ways in which a profile reaches a client.

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "agent/remote/access.h"
#include "agent/remote/tap.h"
#include "agent/report.h"
#include "control/channel.h"
#include "output/read/reader.h"
#include "output/window_writer.h"
#include "tests/output/batch_maker.h"
#include "tests/support/captured_log.h"
#include "tests/support/catch.h"
#include "tests/support/temp_folder.h"

namespace prof {
namespace {

std::vector<Message> DecodeAll(MessageDecoder& decoder) {
  std::vector<Message> messages;
  while (true) {
    const StatusOr<std::optional<Message>> next = decoder.Next();
    REQUIRE(next.ok());
    if (!next->has_value()) return messages;
    messages.push_back(**next);
  }
}

TEST_CASE("messages survive being cut anywhere, and a long body is split") {
  const std::string body("a\0b\xff", 4);
  const std::string bytes =
      EncodeMessage(MessageType::kCommand, body) + EncodeMessage(MessageType::kFinish);
  MessageDecoder decoder(kMaxReplyBytes);
  std::vector<Message> messages;
  for (const char byte : bytes) {
    decoder.Add({&byte, 1});
    for (const Message& message : DecodeAll(decoder)) messages.push_back(message);
  }
  REQUIRE(messages.size() == 2);
  CHECK(messages[0].body == body);
  CHECK(messages[1].type == MessageType::kFinish);

  decoder.Add(EncodeMessage(MessageType::kText, std::string(kMaxReplyBytes + 1, 'x')));
  messages = DecodeAll(decoder);
  REQUIRE(messages.size() == 2);
  CHECK(messages[1].body == "x");
}

TEST_CASE("a foreign, newer or oversized message is refused from its header alone") {
  const auto refusal = [](const std::string& bytes) {
    MessageDecoder decoder(100);
    decoder.Add(bytes.substr(0, kMessageHeaderBytes));
    return decoder.Next().status().message();
  };
  CHECK_THAT(refusal("GET / HTTP/1.1"), HasText("not a message"));
  CHECK_THAT(refusal(std::string("LP\2\2\0\0\0\0", 8)), HasText("version 2"));
  CHECK_THAT(refusal(EncodeMessage(MessageType::kCommand, std::string(101, 'x'))),
             HasText("the limit is 100"));
  CHECK(refusal(EncodeMessage(MessageType::kCommand, std::string(100, 'x'))).empty());
  CHECK(DecodeLog("\x7fsly").level == LogLevel::kError);
}

TEST_CASE(
    "a channel keeps its deadlines, raises no SIGPIPE, and leaves a reused descriptor alone") {
  std::array<int, 2> ends{};
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0);
  std::optional<Channel> channel(std::in_place, Socket(ends[0]), kMaxReplyBytes);
  CHECK_FALSE(channel->Receive(MonotonicNanos() + kMillisecond)->has_value());
  CHECK(
      channel->Send(std::string(size_t{16} << 20, 'x'), MonotonicNanos() + kMillisecond).error() ==
      ETIMEDOUT);
  close(ends[1]);
  CHECK(channel->Send("x", 0).error() == EPIPE);
  CHECK(channel->Receive(0).status().error() == EPIPE);

  std::array<int, 2> hosts{};
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, hosts.data()) == 0);
  REQUIRE(dup2(hosts[0], ends[0]) == ends[0]);
  CHECK_FALSE(channel->Send("x", 0).ok());
  channel.reset();
  for (const int descriptor : {ends[0], hosts[0], hosts[1]}) CHECK(close(descriptor) == 0);
}

TEST_CASE("only root and a user with all of the process's rights may command it") {
  const Owner plain{1000, 1000, 1000};
  CHECK(MayCommand(1000, plain));
  CHECK(MayCommand(0, plain));
  CHECK_FALSE(MayCommand(1001, plain));
  CHECK_FALSE(MayCommand(1000, {.real = 0, .effective = 1000, .saved = 0}));
  CHECK_FALSE(MayCommand(1000, {1000, 1000, 1000, /*gained_rights=*/true}));
  CHECK_FALSE(MayCommand(65534, {65534, 65534, 65534, false, /*stranger=*/65534}));
}

TEST_CASE("a socket is opened unasked under no filter but a container's") {
  CHECK(WhyListeningIsRisky({0, 0}, 0, 0).empty());
  CHECK(WhyListeningIsRisky({1, 1}, 1, 1).empty());
  CHECK_THAT(WhyListeningIsRisky({1, 1}, 0, 1), HasText("seccomp"));
  CHECK_THAT(WhyListeningIsRisky({1, 2}, 1, 1), HasText("seccomp"));
  CHECK_THAT(WhyListeningIsRisky({1, 1}, 1, /*filters_at_start=*/0), HasText("seccomp"));
  CHECK_THAT(WhyListeningIsRisky({}, 0, 0), HasText("/proc"));
}

struct Received {
  std::map<std::string, uint64_t> counts;  // By leaf.
  Tally cpu;
};

Received Read(const std::string& jfr) {
  Received received;
  CapturedLog log;
  Profile all(SIZE_MAX / 2);
  const auto leaf_of = [](const Profile& profile, StackId stack) {
    const Definitions& known = profile.definitions();
    return known.functions[known.frames[known.stacks[stack][0]].function].name;
  };
  const Status status = ReadProfile(jfr, "", [&](Batch& batch) { all.Add(batch); }, log);
  REQUIRE(status.message().empty());
  for (const Profile::Row& row : all.Rows())
    received.counts[leaf_of(all, row.key.stack)] += row.count;
  received.cpu = all.TallyOf(EventKind::kCpu);
  return received;
}

// Adds what waits in the outbox to `file`.
void Drain(Outbox& outbox, std::string& file) {
  MessageDecoder decoder(kMaxReplyBytes);
  const auto send = [&](absl::string_view bytes) {
    decoder.Add(bytes);
    return OkStatus();
  };
  outbox.SendWaiting(send, 0);
  if (file.empty()) file = JfrWriter(0).Header();
  for (const auto& [type, body] : DecodeAll(decoder)) {
    if (type == MessageType::kProfileBytes) file += body;
    if (type == MessageType::kProfileHeader) file.replace(0, body.size(), body);
  }
}

using Counts = std::map<std::string, uint64_t>;

TEST_CASE("a tap drops and counts while its client is behind, and then goes on") {
  const auto outbox = std::make_shared<Outbox>();
  Tap tap({.engines = 1 << static_cast<int>(EventKind::kCpu), .memory_limit = 100}, outbox);
  BatchMaker maker;
  maker.Add({.weight = 5, .kind = EventKind::kWall}, {Native("unwanted")});
  maker.Add({Native("before")});
  tap.Add(maker.Take());
  const size_t bytes_when_full = outbox->bytes();
  for (int i = 0; i < 50; ++i) {
    maker.Add({Native("stalled")}, 2);
    tap.Add(maker.Take());
  }
  CHECK(outbox->bytes() < bytes_when_full + 200);
  CHECK_FALSE(tap.needs_new_ids());

  std::string file;
  Drain(*outbox, file);
  CHECK(Read(file).counts == Counts{{"before", 1}});
  CHECK(tap.needs_new_ids());
  maker.Add({Native("stalled")});  // It has missed this function's definition.
  tap.Add(maker.Take());
  tap.Add(maker.Fresh("after"));
  tap.End();
  Drain(*outbox, file);
  const Received received = Read(file);
  CHECK(received.counts == Counts{{"before", 1}, {"after", 1}});
  CHECK(received.cpu.taken == 103);
  CHECK(received.cpu.dropped == 101);
}

TEST_CASE("a window with no file keeps its times while they fit, and its totals always") {
  CapturedLog log;
  WindowWriter writer({}, {}, size_t{1} << 20, log);
  writer.KeepTimesWithin(size_t{32} << 10);
  BatchMaker maker;
  writer.Add(maker.Fresh("early"));
  const WindowCopy timed = *writer.Copy();
  for (int i = 0; i < 10; ++i) {
    maker.Add({Native("late")}, 1000);
    writer.Add(maker.Take());
  }

  REQUIRE(timed.totals == nullptr);
  std::string file = timed.header;
  for (const auto& piece : timed.pieces) file += *piece;
  CHECK(Read(file + timed.last_bytes).counts == Counts{{"early", 1}});

  const WindowCopy totals = *writer.Copy();
  REQUIRE(totals.totals != nullptr);
  file.clear();
  WriteJfr(*totals.totals, {}, [&](absl::string_view piece) { file += std::string(piece); });
  CHECK(Read(file).counts == Counts{{"early", 1}, {"late", 10'000}});
  CHECK_THAT(writer.Copy().status().message(), HasText("another dump"));
}

TEST_CASE("a copy of a window's file stays whole through later rotations") {
  const TempFolder folder;
  CapturedLog log;
  WindowWriter writer({.file = folder / "same.jfr", .format = "jfr"}, {}, size_t{1} << 20, log);
  BatchMaker maker;
  writer.Add(maker.Fresh("copied"));
  const WindowCopy copy = *writer.Copy();
  for (const char* name : {"later", "next", "last"}) {
    writer.Add(maker.Fresh(name));
    REQUIRE(writer.Rotate().ok());
  }
  const StatusOr<std::string> body = writer.ReadFile(copy.file, copy.header.size(), copy.file_end);
  REQUIRE(body.ok());
  CHECK(Read(copy.header + *body + copy.last_bytes).counts == Counts{{"copied", 1}});
  CHECK(Read(ReadFile(folder / "same.jfr")).counts == Counts{{"last", 1}});
}

TEST_CASE("status and metrics give drops by reason, and keep text as text") {
  AgentState state{.is_running = true,
                   .options = "file=\"a\\b\"\n\033",
                   .engines = {TestEngine(EventKind::kCpu)}};
  state.counts.tallies[0] = {.taken = 100, .dropped = 7};
  state.counts.dropped_for_disk[0] = 5;
  CHECK_THAT(MetricsText(state), HasText("\nlibprof_samples_total{event=\"cpu\"} 100\n"));
  CHECK_THAT(MetricsText(state),
             HasText("dropped_total{event=\"cpu\",reason=\"buffer_full\"} 2\n"));
  CHECK_THAT(MetricsText(state), HasText("dropped_total{event=\"cpu\",reason=\"slow_disk\"} 5\n"));
  const std::string options = R"("options": "file=\"a\\b\"\\x0a\\x1b")";
  CHECK_THAT(StatusJson(state), HasText(options));
}

}  // namespace
}  // namespace prof
