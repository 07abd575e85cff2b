// Writes pages whose every number is known. Usage: make_pages FOLDER
#include <absl/strings/str_cat.h>

#include <cstdio>
#include <cstdlib>

#include "output/diff/comparison.h"
#include "output/html/page.h"
#include "tests/output/batch_maker.h"
#include "tests/output/traced_service.h"

namespace prof {
namespace {

using Stack = std::vector<TestFrame>;

constexpr size_t kAmple = size_t{64} << 20;
constexpr int kSeconds = 10;

Stack Handling(TestFrame leaf, uint32_t line = 42) {
  leaf.line = line;
  return {Java("shop/Server", "main", FrameType::kInterpreted), Java("shop/Server", "handle"),
          leaf};
}

// Adds `count` CPU samples, evenly over the second.
void AddEvenly(BatchMaker& maker, const Stack& stack, int count,
               const Thread& thread = {.tid = 100, .os_name = "main"},
               LabelsId labels = kNoLabels) {
  for (int i = 0; i < count; ++i) {
    Sample& sample = maker.Add(stack, 1, thread);
    sample.time_ns += i * kSecond / count;
    sample.labels = labels;
  }
}

// 70 CPU samples in each of the first five seconds, and 80 after that, when rank replaces encode.
Batch ShopSecond(BatchMaker& maker, int second) {
  AddEvenly(maker, Handling(Java("shop/text/Parser$Lexer", "parse"), 10), 30);
  AddEvenly(maker, Handling(Java("shop/text/Parser$Lexer", "parse", FrameType::kInlined), 20), 10);
  if (second < kSeconds / 2) {
    AddEvenly(maker, Handling(Java("shop/Legacy", "encode")), 20);
  } else {
    AddEvenly(maker, Handling(Java("shop/Ranker", "rank")), 30);
  }
  const TestFrame walk = Java("shop/Tree", "walk", FrameType::kC1);
  const TestFrame fault{{.kind = FunctionKind::kKernel, .name = "page_fault"}, FrameType::kKernel};
  AddEvenly(maker, {Java("shop/Worker", "run"), walk, walk, walk, Native("memcpy"), fault}, 10,
            {.tid = 101, .os_name = "worker"}, /*labels=*/0);

  const auto wait = [&](EventKind kind, uint64_t count, const Stack& stack) {
    const Sample sample{.weight = count * kTestInterval,
                        .count = count,
                        .kind = kind,
                        .state = ThreadState::kBlocked};
    maker.Add(sample, stack).time_ns += 990 * kMillisecond;
  };
  wait(EventKind::kWall, 100, {Java("java/util/concurrent/ThreadPoolExecutor", "getTask")});
  wait(EventKind::kWall, 100, Handling(Native("read")));
  wait(EventKind::kLock, 1, Handling(Java("shop/Rates", "read")));
  wait(EventKind::kLockHolder, 1, {Java("shop/Rates", "refresh")});
  maker.Add({.weight = 1 << 20, .size = 64, .kind = EventKind::kAlloc}, Handling(Class("[B")));
  return maker.Take();
}

void ForEachShopSecond(int from, int to, absl::FunctionRef<void(const Batch&)> add) {
  BatchMaker maker;
  maker.SetEngines({TestEngine(EventKind::kCpu), TestEngine(EventKind::kWall),
                    TestEngine(EventKind::kAlloc), TestEngine(EventKind::kLock)});
  maker.Take(from * kSecond);
  for (int second = from; second < to; ++second) {
    Batch batch = ShopSecond(maker, second);
    batch.restarts_ids = second == from;
    if (second == from) batch.added.labels = {{{"endpoint", "/search"}}};
    add(batch);
  }
}

class Pages {
 public:
  explicit Pages(std::string folder) : folder_(std::move(folder)) {}

  void Write(const char* name, const PageContents& contents, const TextStyle& style = {}) const {
    std::string page;
    WritePage(contents, style, [&](absl::string_view piece) { absl::StrAppend(&page, piece); });
    Save(absl::StrCat(name, ".html"), page);
  }

  void Save(const std::string& name, const std::string& bytes) const {
    std::FILE* const file = std::fopen(absl::StrCat(folder_, "/", name).c_str(), "w");
    if (file == nullptr) std::abort();
    std::fwrite(bytes.data(), 1, bytes.size(), file);
    if (std::fclose(file) != 0) std::abort();
  }

  void WriteOne(const char* name, BatchMaker& maker, const TextStyle& style = {}) const {
    Profile profile(kAmple, TimeAxis::kKept);
    profile.Add(maker.Take());
    Write(name, {.sides = {{&profile}}}, style);
  }

 private:
  std::string folder_;
};

// 750 CPU samples of the shop, and 50 of a second process, of which 10 were dropped.
void WriteShop(const Pages& pages) {
  Profile profile(kAmple, TimeAxis::kKept);
  ForEachShopSecond(0, kSeconds, [&](const Batch& batch) { profile.Add(batch); });
  BatchMaker other(/*pid=*/78);
  for (int second = 0; second < kSeconds; ++second) {
    AddEvenly(other, {Java("batch/Job", "run")}, 4, {.tid = 200, .os_name = "job"});
    other.Drop(1);
    profile.Add(other.Take());
  }
  pages.Write("shop", {.sides = {{&profile}}},
              {.page = {.source_url = "https://git.test/shop/{commit}/{file}#L{line}"},
               .labels = {{"service", "checkout"}, {"version", "2.4.1"}, {"commit", "abc123"}}});
  pages.Write(
      "options", {.sides = {{&profile}}, .opens_on_tree = true},
      {.threads = true,
       .exclude = {"batch/*"},
       .fold_idle = true,
       .page = {.title = "Friday", .min_width_percent = 15, .reverse = true, .by_samples = true}});
}

void WriteDiff(const Pages& pages) {
  Profile before(kAmple);
  Profile after(kAmple);
  Comparison comparison;
  ForEachShopSecond(0, kSeconds / 2, [&](const Batch& batch) {
    before.Add(batch);
    comparison.AddBefore(batch);
  });
  ForEachShopSecond(kSeconds / 2, kSeconds, [&](const Batch& batch) {
    after.Add(batch);
    comparison.AddAfter(batch);
  });
  const Diff diff = comparison.Result();
  pages.Write("diff", {.sides = {{&before, "old.jfr"}, {&after, "new.jfr"}}, .diff = &diff});
}

void WriteTraced(const Pages& pages) {
  const std::vector<Batch> batches = TracedService().Next(kSeconds);
  pages.Save("traced.jfr", TracedService::JfrOf(batches));

  // Room for one method's lengths, but not for those of each of its callers.
  Profile pooled(40 << 10);
  for (const Batch& batch : batches) pooled.Add(batch);
  for (const Batch& batch : TracedService(/*pid=*/78).Next(kSeconds)) pooled.Add(batch);
  pages.Write("pooled", {.sides = {{&pooled}}});

  // Of the second process, only RSS is known, and that it is not throttled.
  Profile fleet(kAmple, TimeAxis::kKept);
  for (const Batch& batch : batches) fleet.Add(batch);
  Batch other = BatchMaker(/*pid=*/78).Fresh("work");
  other.vitals = {{.start_ns = other.start_ns,
                   .end_ns = other.end_ns,
                   .throttled_ns = 0,
                   .resident_bytes = 900 * TracedService::kMegabyte}};
  fleet.Add(other);
  pages.Write("fleet", {.sides = {{&fleet}}});
}

void WriteOddities(const Pages& pages) {
  BatchMaker empty;
  pages.WriteOne("empty", empty);

  const std::string text = "</script><img src=x onerror=\"alert('x')\">🔥\xff";
  TestFrame escaping = Native("escaping");
  escaping.function.file = "../../@evil.test/a b?#.c";
  BatchMaker hostile;
  hostile.Add({Native(text), Native("__proto__"), Native(std::string(60, 'a') + "!"), escaping}, 5,
              {.tid = 1, .os_name = text});
  pages.WriteOne("hostile", hostile,
                 {.page = {.title = text, .source_url = "https://git.test/src/{file}"},
                  .labels = {{"version", text}, {"__proto__", text}}});

  Stack stack;
  for (int depth = 0; depth < 3000; ++depth) stack.push_back(Native(absl::StrCat("level", depth)));
  BatchMaker deep;
  deep.Add(stack);
  pages.WriteOne("deep", deep);
}

}  // namespace
}  // namespace prof

int main(int count, char** arguments) {
  if (count != 2) return 2;
  const prof::Pages pages(arguments[1]);
  prof::WriteShop(pages);
  prof::WriteDiff(pages);
  prof::WriteTraced(pages);
  prof::WriteOddities(pages);
}
