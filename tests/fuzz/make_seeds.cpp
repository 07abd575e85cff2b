// Usage: make_seeds FOLDER. Fills FOLDER/TARGET/, which must exist, with inputs for each fuzz
// target to start from, made by our own writers and from the option table.

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <string>

#include "control/parse_options.h"
#include "output/collapsed.h"
#include "output/proto/pprof_writer.h"
#include "tests/output/random_batches.h"

namespace prof {
namespace {

class Seeds {
 public:
  explicit Seeds(std::string folder) : folder_(std::move(folder)) {}

  void Add(absl::string_view target, absl::string_view bytes) {
    std::ofstream file(absl::StrCat(folder_, "/", target, "/", count_++), std::ios::binary);
    ok_ = file.write(bytes.data(), std::ssize(bytes)).flush().good() && ok_;
  }
  void Add(absl::string_view target, absl::FunctionRef<void(ByteSink)> write) {
    std::string bytes;
    write([&](absl::string_view piece) { absl::StrAppend(&bytes, piece); });
    Add(target, bytes);
  }

  bool ok() const { return ok_; }

 private:
  std::string folder_;
  int count_ = 0;
  bool ok_ = true;
};

void AddProfiles(Seeds& seeds, uint32_t seed) {
  const std::vector<Batch> batches = RandomBatches(seed).Stream(2, 12);
  Profile profile(1 << 20);
  for (const Batch& batch : batches) profile.Add(batch);

  const std::string jfr = ToJfr(batches, /*repeats=*/0);
  seeds.Add("jfr", jfr);
  seeds.Add("jfr", [&](ByteSink sink) { WriteJfr(profile, {}, sink); });
  // With other names for its types, it passes for the JDK's, or for async-profiler's.
  std::string foreign = absl::StrReplaceAll(jfr, {{"libprof.Format", "someone.Format"}});
  seeds.Add("jfr", foreign);
  // The name is a byte shorter, so its length is padded.
  foreign.replace(foreign.find("libprof.Batch") - 1, 14, "\x8c\0profiler.Log", 14);
  seeds.Add("jfr", foreign);

  const auto kind = static_cast<EventKind>(seed % kEventKindCount);
  const TextStyle style{.event = kind, .threads = seed % 2 == 0, .annotate = seed % 3 == 0};
  const EventKind kinds[] = {kind, EventKind::kNativeLock};
  seeds.Add("pprof", [&](ByteSink sink) { EncodePprof(profile, kinds, style, sink); });
  seeds.Add("collapsed", [&](ByteSink sink) {
    if (seed % 2 == 0) sink(absl::StrCat("# ", SpecOf(kind).name, "\r\n"));
    WriteCollapsed(profile, style, sink);
  });
}

void AddOptions(Seeds& seeds) {
  seeds.Add("options",
            "start,event=cpu+alloc,interval=0.5ms,alloc=2MiB,loop=1h30m,file='a,%t.jfr'");
  // The reference has every option and many values between backticks.
  const std::vector<std::string> pieces = absl::StrSplit(OptionReference(), '`');
  for (size_t i = 1; i < pieces.size(); i += 2) {
    seeds.Add("options",
              absl::StrCat("start,", pieces[i].substr(0, pieces[i].find_first_of("[=")), "=10"));
    seeds.Add("options", pieces[i]);
  }
}

}  // namespace
}  // namespace prof

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fputs("usage: make_seeds FOLDER\n", stderr);
    return EXIT_FAILURE;
  }
  prof::Seeds seeds(argv[1]);
  for (uint32_t seed = 0; seed < prof::kEventKindCount; ++seed) prof::AddProfiles(seeds, seed);
  prof::AddOptions(seeds);
  seeds.Add("elf", "_RINvXC3appNtB3_3JobNtB3_4Task3runFUKCPeEzDNtB3_1Tp4ItemuEL_AQhj1_Kb1_E");
  seeds.Add("elf", "_ZN3app12_$LT$a..b$GT$17h0123456789abcdefE");
  if (!seeds.ok()) std::fprintf(stderr, "make_seeds: cannot write in %s\n", argv[1]);
  return seeds.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
