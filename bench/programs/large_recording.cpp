// Writes a JFR file of 1,000,000 CPU samples over 100,000 distinct stacks: ten minutes of sixteen
// threads in 20,000 methods. Usage: large_recording FILE
#include <absl/strings/str_cat.h>

#include <cstdio>
#include <random>
#include <span>

#include "base/clock.h"
#include "output/jfr/jfr_writer.h"
#include "profile/dictionary.h"

namespace prof {
namespace {

constexpr size_t kMethods = 20'000;
constexpr size_t kStacks = 100'000;
constexpr size_t kSamples = 1'000'000;
constexpr uint32_t kThreads = 16;
constexpr int64_t kStart = 1'700'000'000 * kSecond;
constexpr int64_t kLength = 600 * kSecond;
constexpr uint64_t kInterval = 10 * kMillisecond;

// Each new stack leaves an earlier one near its leaf and makes a few calls of its own, which gives
// a bushy tree about 50 frames deep.
void DefineStacks(Dictionary& dictionary, std::mt19937& random) {
  std::vector<FrameId> frames;
  for (size_t i = 0; i < kMethods; ++i) {
    const FunctionId method = dictionary.Intern(
        Function{FunctionKind::kJava, absl::StrCat("com/example/module", i % 97, "/Part", i / 8),
                 absl::StrCat("method", random()), "()V"});
    for (const FrameType type : {FrameType::kCompiled, FrameType::kInlined}) {
      const auto line = static_cast<uint32_t>(1 + random() % 900);
      frames.push_back(dictionary.Intern(Frame{.function = method, .line = line, .type = type}));
    }
  }
  dictionary.Intern(std::span(frames).first(8));
  const StackList& stacks = dictionary.all().stacks;
  while (stacks.size() < kStacks) {
    const std::span<const FrameId> earlier = stacks[random() % stacks.size()];
    std::vector<FrameId> stack(1 + random() % 12);
    for (FrameId& frame : stack) frame = frames[random() % frames.size()];
    const std::span<const FrameId> callers = earlier.subspan(random() % 6);
    stack.insert(stack.end(), callers.begin(), callers.end());
    if (stack.size() >= 8) dictionary.Intern(stack);
  }
}

Batch MakeBatch() {
  std::mt19937 random(1);  // The same file every time.
  Dictionary dictionary;
  DefineStacks(dictionary, random);
  for (uint32_t i = 0; i < kThreads; ++i) {
    dictionary.Intern(Thread{.tid = 100 + i, .os_name = absl::StrCat("worker-", i)});
  }
  Batch batch{.source = std::make_shared<Source>(
                  Source{.program = "large", .engines = {{EventKind::kCpu, "ctimer", kInterval}}}),
              .start_ns = kStart,
              .end_ns = kStart + kLength,
              .restarts_ids = true,
              .added = dictionary.TakeNew()};
  for (size_t i = 0; i < kSamples; ++i) {
    // Every stack has a sample, and the others fall at random.
    const auto stack = static_cast<StackId>(i % 10 == 0 ? i / 10 : random() % kStacks);
    batch.samples.push_back({.time_ns = kStart + static_cast<int64_t>(kLength / kSamples * i),
                             .weight = kInterval,
                             .stack = stack,
                             .thread = static_cast<ThreadId>((stack + random() % 2) % kThreads)});
  }
  batch.tallies[0].taken = kSamples;
  return batch;
}

}  // namespace
}  // namespace prof

int main(int count, char** arguments) {
  std::FILE* const file = count == 2 ? std::fopen(arguments[1], "w") : nullptr;
  if (file == nullptr) return 2;
  const auto write = [&](absl::string_view bytes) {
    std::fwrite(bytes.data(), 1, bytes.size(), file);
  };
  prof::JfrWriter writer(prof::kStart);
  write(writer.Header());
  writer.Add(prof::MakeBatch(), write);
  const bool has_moved = std::fseek(file, 0, SEEK_SET) == 0;
  write(writer.Header());
  return std::fclose(file) == 0 && has_moved ? 0 : 1;
}
