// Spells out what batches hold, to compare those that were written with those that were read.
// Not for signal handlers.
#pragma once

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <set>
#include <string>
#include <vector>

#include "output/collapsed.h"
#include "output/read/reader.h"
#include "tests/output/random_batches.h"
#include "tests/support/captured_log.h"
#include "tests/support/catch.h"

namespace prof::jfr_facts {

using Batches = std::vector<Batch>;
using Facts = std::multiset<std::string>;

inline std::string Spell(const Labels& labels) {
  return absl::StrJoin(labels, ",", absl::PairFormatter("="));
}

inline std::string Spell(const Thread& thread) {
  return absl::StrCat(thread.tid, "/", thread.os_name, "/", thread.java_name, "/", thread.java_id);
}

inline std::string Spell(const Source& s) {
  std::string text =
      absl::StrJoin(std::tie(s.program, s.pid, s.host, s.os, s.cpus, s.jvm_name, s.jvm_version,
                             s.command_line, s.options, s.profiler_version),
                    "|");
  for (const EngineInfo& e : s.engines) {
    absl::StrAppend(&text, "|", SpecOf(e.kind).name,
                    absl::StrJoin(std::tie(e.name, e.interval, e.note, e.event, e.live), "/"));
  }
  return text + Spell(s.labels);
}

// Every field of every sample and episode, with names in place of ids. Throws on an id that is not
// defined.
inline Facts SamplesOf(const Batches& batches) {
  Facts facts;
  std::vector<std::string> functions, frames, stacks, threads, labels;
  for (const Batch& batch : batches) {
    if (batch.restarts_ids) functions = frames = stacks = threads = labels = {};
    for (const Function& f : batch.added.functions) {
      functions.push_back(absl::StrCat(
          static_cast<int>(f.kind), "/",
          absl::StrJoin(std::tie(f.owner, f.name, f.signature, f.build_id, f.modifiers, f.file),
                        "/")));
    }
    for (const Frame& f : batch.added.frames) {
      frames.push_back(absl::StrCat(functions.at(f.function), ":", f.line, ":", f.position, ":",
                                    static_cast<int>(f.type)));
    }
    for (size_t i = 0; i < batch.added.stacks.size(); ++i) {
      std::string& stack = stacks.emplace_back();
      for (const FrameId id : batch.added.stacks[i]) stack += frames.at(id) + ";";
    }
    for (const Thread& thread : batch.added.threads) threads.push_back(Spell(thread));
    for (const Labels& set : batch.added.labels) labels.push_back(Spell(set));
    for (const Sample& s : batch.samples) {
      facts.insert(absl::StrJoin(
          std::tuple(batch.source->pid, batch.is_snapshot, SpecOf(s.kind).name, s.time_ns, s.weight,
                     s.count, s.size, s.address, static_cast<int>(s.state), stacks.at(s.stack),
                     threads.at(s.thread), s.holder == kNoThread ? "-" : threads.at(s.holder),
                     s.labels == kNoLabels ? "-" : labels.at(s.labels)),
          " "));
    }
    for (const Episode& e : batch.episodes) {
      facts.insert(
          absl::StrJoin(std::tuple("episode", static_cast<int>(e.kind), e.end_ns, e.length_ns,
                                   e.thread == kNoThread ? "-" : threads.at(e.thread), e.condition),
                        " "));
    }
  }
  return facts;
}

// All but the samples. A snapshot leaves an empty batch where it was, and moves to the end.
inline Facts PeriodsOf(const Batches& batches) {
  Facts facts;
  for (const Batch& batch : batches) {
    if (batch.start_ns == batch.end_ns && !batch.is_snapshot) continue;
    std::string text = absl::StrCat(Spell(*batch.source), " ", batch.start_ns, " ", batch.end_ns);
    for (const Tally& t : batch.tallies) {
      text += absl::StrJoin({t.taken, t.dropped, t.dropped_weight, t.broken, t.overflowed}, "/");
    }
    facts.insert(absl::StrCat(text, " ", batch.is_snapshot ? 0 : batch.monotonic_zero_ns));
  }
  return facts;
}

struct Reading {
  Status status;
  std::string warnings;
  Batches batches;
};

template <typename Read>
Reading Collect(Read read) {
  Reading reading;
  CapturedLog log;
  reading.status = read([&](Batch& batch) { reading.batches.push_back(std::move(batch)); }, log);
  reading.warnings = log.text();
  return reading;
}

inline Reading ReadBytes(const std::string& bytes, JvmEvents jvm_events = JvmEvents::kSkipped) {
  return Collect(
      [&](BatchSink sink, Log& log) { return ReadProfile(bytes, "", sink, log, jvm_events); });
}

inline Reading ReadPath(const std::string& path) {
  return Collect([&](BatchSink sink, Log& log) { return ReadProfileFile(path, sink, log); });
}

inline Batches Whole(Reading reading) {
  REQUIRE(reading.status.message().empty());
  REQUIRE(reading.warnings.empty());
  return std::move(reading.batches);
}

inline Profile Sum(const Batches& batches) {
  Profile profile(1 << 30);
  for (const Batch& batch : batches) profile.Add(batch);
  return profile;
}

inline std::string Folded(const Batches& batches, const TextStyle& style = {}) {
  std::string text;
  WriteCollapsed(Sum(batches), style,
                 [&](absl::string_view piece) { absl::StrAppend(&text, piece); });
  return text;
}

inline Batches SeveralProcesses(uint32_t seed, size_t most_samples = 20) {
  RandomBatches random(seed);
  Batches batches;
  for (uint32_t process = 0; process <= seed % 3; ++process) {
    for (Batch& batch : random.Stream(4, most_samples)) batches.push_back(std::move(batch));
  }
  return batches;
}

template <typename Item>
std::vector<Item> AllOf(const Batches& batches, std::vector<Item> Batch::* list) {
  std::vector<Item> all;
  for (const Batch& batch : batches)
    all.insert(all.end(), (batch.*list).begin(), (batch.*list).end());
  return all;
}

}  // namespace prof::jfr_facts
