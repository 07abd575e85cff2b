// Samples a made-up service, as a profiler would, into a Comparison. Not for signal handlers.
#pragma once

#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <cmath>
#include <functional>
#include <string>
#include <vector>

#include "base/random.h"
#include "output/diff/comparison.h"
#include "tests/output/batch_maker.h"

namespace prof {

// "main;serve;libc:memcpy", root first, with its cores, threads or GB a second.
struct Work {
  std::string stack;
  double rate = 0;
  EventKind kind = EventKind::kCpu;
  ThreadState state = ThreadState::kRunning;
};
using Service = std::vector<Work>;

inline Service operator+(Service left, const Service& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

inline Service operator*(Service service, double factor) {
  for (Work& work : service) work.rate *= factor;
  return service;
}

// Of the stacks that contain `text`.
inline Service Scaled(Service service, const std::string& text, double factor) {
  for (Work& work : service) work.rate *= work.stack.find(text) != std::string::npos ? factor : 1;
  return service;
}

inline Service As(EventKind kind, Service service, ThreadState state = ThreadState::kRunning) {
  for (Work& work : service) {
    work.kind = kind;
    work.state = state;
  }
  return service;
}

// One core.
inline Service Shop() {
  return {{"main;serve;parse", 0.10},         {"main;serve;parse;libc:memcpy", 0.04},
          {"main;serve;parse;hash", 0.03},    {"main;serve;search", 0.02},
          {"main;serve;search;scan", 0.20},   {"main;serve;search;scan;distance", 0.15},
          {"main;serve;search;hash", 0.03},   {"main;serve;render;escape", 0.10},
          {"main;serve;render;layout", 0.08}, {"main;serve;render;layout;libc:memcpy", 0.04},
          {"main;serve;render;hash", 0.03},   {"main;serve;log;libc:write", 0.08},
          {"main;serve;audit", 0.05},         {"main;serve;compress", 0.05}};
}

enum class Form { kTimed, kTotals, kCounts };  // As JFR, pprof and collapsed stacks.

struct Recording {
  int seconds = 60;
  uint64_t interval = kTestInterval;
  std::vector<uint32_t> pids = {1};
  std::string program = "shop";
  std::string build_id = "b1";
  Form form = Form::kTimed;
  // By second and by index in the service. A negative one is a gap in the files.
  std::function<double(int, size_t)> pace = [](int, size_t) { return 1; };
};

class Trial {
 public:
  explicit Trial(uint64_t seed = 1) : random_(seed) {}

  Trial& Before(const Service& service, const Recording& how = {}) {
    Record(service, how, &Comparison::AddBefore);
    return *this;
  }
  Trial& After(const Service& service, const Recording& how = {}) {
    Record(service, how, &Comparison::AddAfter);
    return *this;
  }
  Diff Result() const { return comparison_.Result(); }

 private:
  void Record(const Service& service, const Recording& how, void (Comparison::*add)(const Batch&)) {
    for (const uint32_t pid : how.pids) {
      Batch batch{.restarts_ids = true, .added = Define(service, how.build_id)};
      Source source{.program = how.program, .pid = pid};
      for (const Work& work : service) {
        const EngineInfo engine = TestEngine(work.kind);
        if (source.engines.empty() || source.engines.back() != engine)
          source.engines.push_back(engine);
      }
      batch.source = std::make_shared<Source>(source);
      const int step = how.form == Form::kTimed ? 1 : how.seconds;
      for (int second = 0; second < how.seconds; second += step) {
        if (how.pace(second, 0) < 0) continue;
        if (how.form != Form::kCounts) {
          batch.start_ns = kTestStart + second * kSecond;
          batch.end_ns = batch.start_ns + step * kSecond;
        }
        for (StackId id = 0; id < service.size(); ++id) {
          const double weight = service[id].rate * how.pace(second, id) * step * kSecond;
          const uint64_t count = Poisson(weight / static_cast<double>(how.interval));
          if (count == 0) continue;
          const double offset = how.form == Form::kTimed ? random_.Fraction() * kSecond : 0;
          batch.samples.push_back({.time_ns = batch.start_ns + static_cast<int64_t>(offset),
                                   .weight = how.form == Form::kCounts ? 0 : count * how.interval,
                                   .count = count,
                                   .stack = id,
                                   .kind = service[id].kind,
                                   .state = service[id].state});
        }
        (comparison_.*add)(batch);
        batch = {.source = batch.source};
      }
    }
  }

  static Definitions Define(const Service& service, const std::string& build_id) {
    Dictionary dictionary;
    StackList stacks;
    for (const Work& work : service) {
      std::vector<FrameId> frames;
      for (absl::string_view name : absl::StrSplit(work.stack, ';')) {
        const bool is_libc = absl::ConsumePrefix(&name, "libc:");
        const bool is_kernel = absl::ConsumePrefix(&name, "kernel:");
        const Function function{.kind = is_kernel ? FunctionKind::kKernel : FunctionKind::kNative,
                                .owner = is_libc ? "libc.so.6" : "shop",
                                .name = std::string(name),
                                .build_id = is_libc ? "c1" : build_id};
        frames.insert(frames.begin(), dictionary.Intern(Frame{dictionary.Intern(function)}));
      }
      stacks.Add(frames);
    }
    dictionary.Intern(Thread{});
    Definitions definitions = dictionary.TakeNew();
    definitions.stacks = stacks;
    return definitions;
  }

  uint64_t Poisson(double mean) {
    uint64_t count = 0;
    while ((mean += std::log(1 - random_.Fraction())) > 0) ++count;
    return count;
  }

  Random random_;
  Comparison comparison_;
};

}  // namespace prof
