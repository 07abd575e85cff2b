#include "tests/fuzz/checked_sink.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string>
#include <utility>

#include "output/collapsed.h"
#include "output/jfr/jfr_writer.h"
#include "output/proto/pprof_writer.h"
#include "output/read/jfr_reader.h"
#include "profile/profile.h"

namespace prof {
namespace {

void Require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "it does not hold that %s\n", what);
  std::abort();
}

class LastMessage final : public Log {
 public:
  void Write(LogLevel /*level*/, absl::string_view message) override {
    text = std::string(message);
  }
  std::string text;
};

class Contract {
 public:
  // The count and the weight of each kind, snapshots apart.
  using Totals = std::array<std::pair<uint64_t, uint64_t>, kEventKindCount>;

  void Check(const Batch& batch) {
    Require(batch.source != nullptr, "a batch has a source");
    Require(batch.start_ns <= batch.end_ns, "a batch ends after it starts");
    Require(batch.restarts_ids || !(must_restart_ || batch.is_snapshot), "ids restart when due");
    must_restart_ = batch.is_snapshot;
    if (batch.restarts_ids) defined_ = {};
    Define(batch.added);
    for (const Sample& sample : batch.samples) Check(sample, batch);
    ++batches;
  }

  size_t batches = 0;
  Totals totals{};

 private:
  void Define(const Definitions& added) {
    defined_.functions += added.functions.size();
    defined_.frames += added.frames.size();
    defined_.stacks += added.stacks.size();
    defined_.threads += added.threads.size();
    defined_.labels += added.labels.size();
    for (const Frame& frame : added.frames) {
      Require(frame.function < defined_.functions, "a frame's function is defined");
    }
    for (size_t i = 0; i < added.stacks.size(); ++i) {
      for (const FrameId id : added.stacks[i]) Require(id < defined_.frames, "a frame is defined");
    }
    for (const Labels& labels : added.labels) Require(!labels.empty(), "a set has labels");
  }

  void Check(const Sample& sample, const Batch& batch) {
    Require(sample.stack < defined_.stacks, "a stack is defined");
    Require(sample.thread < defined_.threads, "a thread is defined");
    Require(sample.holder == kNoThread || sample.holder < defined_.threads, "a holder is defined");
    Require(sample.labels == kNoLabels || sample.labels < defined_.labels, "labels are defined");
    Require(IsSnapshotKind(sample.kind) == batch.is_snapshot, "live samples are in snapshots");
    Require(std::ranges::count(batch.source->engines, SpecOf(sample.kind).engine,
                               &EngineInfo::kind) > 0,
            "a sample has an engine");
    if (batch.is_snapshot) return;
    auto& [count, weight] = totals[static_cast<size_t>(sample.kind)];
    count += sample.count;
    weight += sample.weight;
  }

  struct Counts {
    size_t functions = 0, frames = 0, stacks = 0, threads = 0, labels = 0;
  };
  Counts defined_;
  bool must_restart_ = true;
};

void CheckJfrKeeps(const std::string& file, const Contract::Totals& totals) {
  Contract again;
  LastMessage log;
  jfr_in::Input input(file);
  const Status status = ReadJfr(input, [&](Batch& batch) { again.Check(batch); }, log);
  if (log.text.find("the limit") != std::string::npos) return;
  const std::string complaint = absl::StrCat(status.message(), log.text);
  Require(status.ok() && log.text.empty(),
          absl::StrCat("our own JFR file reads whole: ", complaint).c_str());
  Require(again.totals == totals, "JFR keeps the totals");
}

}  // namespace

void FuzzReader(absl::FunctionRef<Status(BatchSink, Log&)> read) {
  Contract contract;
  Profile profile(1 << 20);
  std::optional<JfrWriter> jfr;
  std::string body;
  LastMessage log;
  const Status status = read(
      [&](Batch& batch) {
        contract.Check(batch);
        profile.Add(batch);
        if (!jfr) jfr.emplace(batch.start_ns, /*repeats=*/100);
        jfr->Add(batch, [&](absl::string_view piece) { absl::StrAppend(&body, piece); });
      },
      log);
  Require(status.ok() == (contract.batches > 0), "a reader fails if and only if it emits nothing");
  if (!jfr) return Require(!status.message().empty(), "a failure has a cause");

  const JfrWriter::Ending ending = jfr->End();
  CheckJfrKeeps(absl::StrCat(ending.header, body, ending.last_bytes), contract.totals);
  if (profile.engines().empty()) return;
  const auto discard = [](absl::string_view) {};
  const TextStyle style{.event = profile.engines()[0].kind, .threads = true, .normalize = true};
  WriteCollapsed(profile, style, discard);
  EncodePprof(profile, {&style.event, 1}, style, discard);
}

}  // namespace prof
