// Which files retention deletes, and what another user's plants in a shared folder can achieve.
// A lock belongs to an open file, so two writers in this process behave as two processes do.

#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include <set>
#include <string>

#include "output/file_mark.h"
#include "output/files.h"
#include "output/name_shape.h"
#include "output/window_writer.h"
#include "tests/output/batch_maker.h"
#include "tests/support/captured_log.h"
#include "tests/support/catch.h"
#include "tests/support/temp_folder.h"

namespace {
bool has_attributes = true;
size_t attributes_read = 0;

int Unsupported() {
  errno = ENOTSUP;
  return -1;
}
}  // namespace

// These stand in for a file system without extended attributes, and count the files looked at.
extern "C" int fsetxattr(int file, const char* name, const void* value, size_t size,
                         int flags) noexcept {
  if (!has_attributes) return Unsupported();
  return static_cast<int>(syscall(SYS_fsetxattr, file, name, value, size, flags));
}
extern "C" ssize_t lgetxattr(const char* path, const char* name, void* value,
                             size_t size) noexcept {
  ++attributes_read;
  return has_attributes ? syscall(SYS_lgetxattr, path, name, value, size) : Unsupported();
}

namespace prof {
namespace {

namespace fs = std::filesystem;
using Names = std::set<std::string>;

constexpr int64_t kDay = 86400 * kSecond;
constexpr uid_t kOtherUser = 54321;

struct Disk {
  Disk() { has_attributes = true; }
  ~Disk() { has_attributes = true; }

  StatusOr<OutputSettings> Resolve(const std::string& file, RetentionLimits limits = {}) const {
    return ResolveOutput({.file = file, .rotates = true, .retention = limits}, surroundings);
  }
  WindowWriter Writer(const std::string& file, RetentionLimits limits = {}, uint32_t pid = 77) {
    surroundings.pid = pid;
    const StatusOr<OutputSettings> settings = Resolve(file, limits);
    REQUIRE(settings.ok());
    return {*settings, surroundings, 1 << 20, log};
  }
  void Write(WindowWriter& writer, int windows = 1, const std::string& function = "f") {
    for (; windows > 0; --windows) {
      writer.Add(maker.Fresh(function));
      REQUIRE(writer.Rotate().ok());
    }
  }
  // A whole run. Returns how many files it deleted.
  size_t Run(const std::string& file, RetentionLimits limits, uint32_t pid, int windows) {
    WindowWriter writer = Writer(file, limits, pid);
    Write(writer, windows);
    return writer.counts().files_deleted;
  }
  void RunAndGetKilled(const std::string& file, RetentionLimits limits, uint32_t pid) {
    WindowWriter writer = Writer(file, limits, pid);
    if (fork() == 0) {
      writer.Add(maker.Fresh("killed"));
      _exit(0);
    }
    REQUIRE(wait(nullptr) > 0);
  }
  Names List() const {
    Names names;
    for (const auto& entry : fs::recursive_directory_iterator(folder.path())) {
      if (!entry.is_directory() || fs::is_empty(entry)) {
        names.insert(entry.path().lexically_relative(folder.path()));
      }
    }
    return names;
  }
  void MoveTime(const std::string& name, int64_t by_ns) const {
    const std::string path = folder / name;
    fs::last_write_time(path, fs::last_write_time(path) + std::chrono::nanoseconds(by_ns));
  }
  // As if it had been written just now, with the wall clock this far from where it is.
  void WriteUnderOtherClock(const std::string& name, int64_t by_ns, int64_t age_ns = 0) const {
    WriteFile(folder / name, "f 1\n");
    MoveTime(name, by_ns);
    MarkFinished(OpenToInspect(folder / name), name, BootNanos() - age_ns);
  }
  void FourEngines() {
    maker.SetEngines({TestEngine(EventKind::kCpu), TestEngine(EventKind::kWall),
                      TestEngine(EventKind::kAlloc), TestEngine(EventKind::kLock)});
  }
  void Plant(const std::string& name) const {
    REQUIRE(lchown((folder / name).c_str(), kOtherUser, kOtherUser) == 0);
  }

  TempFolder folder;
  Surroundings surroundings{.program = "shop", .host = "web.1", .start_folder = folder.path()};
  CapturedLog log;
  BatchMaker maker;
};

TEST_CASE_METHOD(Disk, "A pattern's names are recognised, and no others") {
  const auto window = [&](const char* pattern, const char* name) {
    return NameShape(pattern, surroundings).WindowOf(name, /*by_event=*/true).value_or("none");
  };
  CHECK(window("%e-%p-%t.jfr", "shop-1-20200101-000000_250.jfr") != "none");
  CHECK(window("%n{5}.pb.gz", "3.alloc-12-2.pb.gz") == "3-12-2.pb.gz");
  CHECK(window("x-%n", "x-3-12.cpu") == "x-3-12");
  CHECK(window("%h-%n", "web.cpu.1-3") == "web.1-3");
  CHECK(window("%p%n%%0.jfr", "123456789%0.jfr") != "none");
  for (const char* name : {"mail-1-20200101-000000.jfr", "shop-1-20200101-000000.jfr.bak",
                           "shop-1-20200101-000000.saved.jfr", "shop-x-20200101-000000.jfr"}) {
    CHECK(window("%e-%p-%t.jfr", name) == "none");
  }
  CHECK(window("a-%p.jfr", "a-1-20200101-000000.jfr") == "none");
}

TEST_CASE_METHOD(Disk, "keep counts the windows of earlier runs, in every format") {
  const std::string suffix = GENERATE(".jfr", ".folded", ".pb.gz", ".otlp", ".html", ".txt");
  const std::string pattern = "%p-%n" + suffix;
  CHECK(Run(pattern, {}, 1, 3) == 0);
  CHECK(Run(pattern, {.windows = 3}, 2, 1) == 1);
  CHECK(List() == Names{"1-1" + suffix, "1-2" + suffix, "2-0" + suffix});
  CHECK(Run(pattern, {.windows = 3}, 3, 5) == 5);
  CHECK(List() == Names{"3-2" + suffix, "3-3" + suffix, "3-4" + suffix});
  CHECK(log.text().empty());
}

TEST_CASE_METHOD(Disk, "The files of one window count as one, and go together") {
  FourEngines();
  Run("%n.folded", {.windows = 1}, 1, 3);
  CHECK(List() == Names{"2.cpu.folded", "2.wall.folded", "2.alloc.folded", "2.lock.folded"});
  fs::remove_all(folder.path());
  Run("%n{4}.folded", {.windows = 2}, 1, 7);
  CHECK(List().size() == 8);
  fs::remove_all(folder.path());
  Run("%t.folded", {.windows = 40}, 1, 100);
  CHECK(List().size() == 160);
}

TEST_CASE_METHOD(Disk, "A file with the right name is not deleted unless libprof wrote it") {
  const std::string suffix = GENERATE(".jfr", ".folded");
  const auto path = [&](const char* name) { return folder / (name + suffix); };
  Run("%n" + suffix, {}, 1, 4);
  WriteFile(path("10"), "mine 1\n");
  fs::copy_file(path("0"), path("11"));
  fs::rename(path("1"), path("12"));
  WriteFile(path("2"), "written over 1\n");
  fs::create_symlink(path("10"), path("13"));
  WriteFile(path(".14") + ".part", "mine");
  Names others = List();
  others.erase("0" + suffix);
  others.erase("3" + suffix);

  Run("%n" + suffix, {.windows = 1}, 2, 2);
  others.insert("1" + suffix);
  CHECK(List() == others);
}

TEST_CASE_METHOD(Disk, "maxsize holds after every window, but spares the newest") {
  WindowWriter writer = Writer("%n.folded", {.bytes = 3500});
  for (size_t written = 1; written <= 6; ++written) {
    Write(writer, 1, std::string(997, 'f'));
    CHECK(List().size() == std::min<size_t>(written, 3));
  }
  Write(writer, 1, std::string(4000, 'f'));
  CHECK(List() == Names{"6.folded"});
}

TEST_CASE_METHOD(Disk, "maxage goes by when a file was written") {
  Run("%p-%n.folded", {}, 1, 3);
  MoveTime("1-0.folded", -8 * kDay);
  MoveTime("1-1.folded", -6 * kDay);
  WriteUnderOtherClock("5-0.folded", -8 * kDay, /*age_ns=*/8 * kDay);
  Run("%p-%n.folded", {.age_ns = 7 * kDay}, 2, 1);
  CHECK(List() == Names{"1-1.folded", "1-2.folded", "2-0.folded"});
}

TEST_CASE_METHOD(Disk, "Steps of the clock change neither the age nor the order of files") {
  WriteUnderOtherClock("1-0.folded", 30 * kDay);
  WriteUnderOtherClock("1-1.folded", -30 * kDay);
  CHECK(Run("%p-%n.folded", {.age_ns = kDay}, 2, 1) == 0);
  Run("%p-%n.folded", {.windows = 3}, 3, 1);
  CHECK(List() == Names{"1-1.folded", "2-0.folded", "3-0.folded"});

  // With only its time to go by, a file from the future does not outlast this run's.
  MoveTime("3-0.folded", 30 * kDay);
  Run("%p-%n.folded", {.windows = 2}, 4, 2);
  CHECK(List() == Names{"4-0.folded", "4-1.folded"});
}

TEST_CASE_METHOD(Disk, "Live processes share keep, and each holds on to its latest window") {
  WindowWriter slow = Writer("%p-%n.folded", {.windows = 2}, 1);
  Write(slow);
  slow.Add(maker.Fresh("open"));
  Run("%p-%n.folded", {.windows = 2}, 2, 4);
  Names finished = List();
  CHECK(std::erase_if(finished, [](const auto& name) { return name.starts_with(".1-1."); }) > 0);
  CHECK(finished == Names{"1-0.folded", "2-2.folded", "2-3.folded"});
  REQUIRE(slow.Rotate().ok());
  CHECK(List() == Names{"1-1.folded", "2-3.folded"});
}

TEST_CASE_METHOD(Disk, "Names from a clash are covered") {
  {
    WindowWriter first = Writer("out.folded", {}, 1);
    Write(first);
    Run("out.folded", {}, 2, 1);
    CHECK(List() == Names{"out.folded", "out-2.folded"});
  }
  Run("out.folded", {.windows = 1}, 3, 1);
  CHECK(List() == Names{"out.folded"});
}

TEST_CASE_METHOD(Disk, "What killed processes leave counts as windows, even if none finishes") {
  const std::string suffix = GENERATE(".jfr", ".folded");
  const auto pids = [&] {
    std::string digits;
    for (const std::string& name : List()) digits += name[name.find_first_not_of('.')];
    digits.erase(std::unique(digits.begin(), digits.end()), digits.end());
    return digits;
  };
  for (uint32_t pid = 1; pid <= 6; ++pid) RunAndGetKilled("%p" + suffix, {.windows = 2}, pid);
  CHECK(pids() == "456");
  for (const std::string& name : List()) {
    if (name.starts_with(".5")) MoveTime(name, -2 * kDay);
  }
  Run("%p" + suffix, {.age_ns = kDay}, 7, 1);
  CHECK(pids() == "467");
}

TEST_CASE_METHOD(Disk, "Folders that a pattern makes go with their files") {
  Run("%e/%p/%n/a.folded", {}, 1, 2);
  WriteFile(folder / "shop/1/0/notes", "");
  Run("%e/%p/%n/a.folded", {.windows = 2}, 2, 3);
  CHECK(List() == Names{"shop/1/0/notes", "shop/2/1/a.folded", "shop/2/2/a.folded"});
}

TEST_CASE_METHOD(Disk, "The default folder keeps its cap unless maxsize replaces it") {
  CHECK(Resolve("", {.windows = 5})->folder_limit == 1 << 30);
  CHECK(Resolve("", {.bytes = 5000})->folder_limit == 0);
  Run("", {}, 1, 1);
  surroundings.program = "mail";
  Run("", {.windows = 1}, 2, 2);
  CHECK(List() ==
        Names{"profiles/shop-1-20231114-221320.jfr", "profiles/mail-2-20231114-221322.jfr"});
}

TEST_CASE_METHOD(Disk, "Without extended attributes, a run deletes its own files and JFR") {
  has_attributes = false;
  Run("%p-%n.jfr", {}, 1, 2);
  WriteFile(folder / "5-0.jfr", "mine");
  Run("%p-%n.jfr", {.windows = 1}, 2, 2);
  CHECK(log.text().empty());
  Run("%p-%n.folded", {}, 1, 1);
  Run("%p-%n.folded", {.windows = 1}, 2, 3);
  CHECK(List() == Names{"5-0.jfr", "2-1.jfr", "1-0.folded", "2-2.folded"});
  CHECK(log.text() ==
        absl::StrCat("cannot mark files in ", folder.path().string(),
                     " with an extended attribute, so later runs will not delete them\n"));
}

TEST_CASE_METHOD(Disk, "Thousands of files cost each window a few looks") {
  constexpr int kFiles = 5000;
  constexpr int kWindows = 400;
  for (int i = 0; i < kFiles; ++i) WriteUnderOtherClock(absl::StrCat("1-", i, ".folded"), 0);
  attributes_read = 0;
  CHECK(Run("%p-%n.folded", {.windows = kFiles}, 2, kWindows) == kWindows);
  CHECK(attributes_read < kWindows * 64);
  const Names names = List();
  CHECK(names.size() == kFiles);
  CHECK((!names.contains("1-399.folded") && names.contains("1-400.folded")));

  // More than it holds in memory at once.
  Run("%p-%n.folded", {.windows = 2}, 3, 1);
  CHECK(List() == Names{"2-399.folded", "3-0.folded"});
}

TEST_CASE_METHOD(Disk, "A user's own symlinks lead to folders, logs and descriptors") {
  fs::create_directory(folder / "real");
  fs::create_directory_symlink("real/../real", folder / "link");
  Run("link/new/%n.folded", {.windows = 1}, 1, 2);
  CHECK(List() == Names{"real/new/1.folded"});

  const mode_t mask = umask(0);
  fs::create_symlink(folder / "link/log", folder / "log");
  const StatusOr<Descriptor> file = OpenToWrite(folder / "log", /*append=*/true);
  umask(mask);
  REQUIRE((file.ok() && write(file->get(), "a", 1) == 1));
  CHECK(fs::status(folder / "real/log").permissions() == fs::perms{0640});

  fs::create_symlink(absl::StrCat("/dev/fd/", file->get()), folder / "stream");
  CHECK(OpenToWrite(folder / "stream", /*append=*/false).ok());
  CHECK(ReadFile(folder / "log") == "a");
  CHECK(OpenToWrite(folder / "log", /*append=*/false).ok());
  CHECK(ReadFile(folder / "log").empty());

  fs::create_symlink("loop", folder / "loop");
  CHECK(OpenToWrite(folder / "loop", /*append=*/true).status().error() == ELOOP);
}

TEST_CASE_METHOD(Disk, "What another user plants in a shared folder is not written through") {
  // Not sticky, so that the kernel's own protection plays no part.
  fs::permissions(folder.path(), fs::perms::all);
  fs::create_directory(folder / "private");
  WriteFile(folder / "private/precious", "untouched");
  const auto refusal = [&](const char* name) {
    return OpenToWrite(folder / name, /*append=*/false).status().message();
  };
  fs::create_hard_link(folder / "private/precious", folder / "hard");
  CHECK_THAT(refusal("hard"), HasText("a hard link in a shared folder"));
  if (geteuid() != 0) return;  // Only root can play another user.

  WindowWriter earlier = Writer("out/new/%n.folded");
  fs::create_directory(folder / "theirs");
  fs::create_symlink("private/precious", folder / "log");
  fs::create_symlink("private/absent", folder / "dangling");
  for (const char* name : {"out", "profiles", "theirs/out"}) {
    fs::create_directory_symlink(folder / "private", folder / name);
    Plant(name);
  }
  WriteFile(folder / "readable", "");
  REQUIRE(mkfifo((folder / "pipe.folded").c_str(), 0666) == 0);
  for (const char* name : {"theirs", "log", "dangling", "readable", "pipe.folded"}) Plant(name);
  fs::create_symlink("log", folder / "own");

  for (const char* name : {"log", "dangling", "out/precious", "theirs/out/precious", "own"}) {
    CHECK_THAT(refusal(name), HasText("another user's symlink"));
  }
  CHECK_THAT(refusal("readable"), HasText("another user's file"));
  CHECK_THAT(Resolve("out/%n.jfr").status().message(), HasText("another user's symlink"));
  CHECK_THAT(Resolve("").value_or({}).file, !HasText(folder.path()));
  earlier.Add(maker.Fresh("f"));
  CHECK_THAT(earlier.Rotate().message(), HasText("another user's symlink"));
  Run("pipe.folded", {}, 1, 1);
  CHECK(fs::is_regular_file(folder / "pipe.folded"));

  CHECK(std::distance(fs::directory_iterator(folder / "private"), {}) == 1);
  CHECK(ReadFile(folder / "private/precious") == "untouched");

  // Where only its owner could have put it, as with a deployment's "current".
  fs::permissions(folder.path(), fs::perms::owner_all);
  CHECK(Resolve("theirs/out/%n.jfr").ok());
}

}  // namespace
}  // namespace prof
