#include "output/read/reader.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

#include "output/files.h"
#include "output/gzip.h"
#include "output/read/collapsed_reader.h"
#include "output/read/jfr_reader.h"
#include "output/read/pprof_reader.h"

namespace prof {
namespace {

using namespace std::string_view_literals;

// Of anything that is held whole, which is all but JFR in a regular file.
constexpr size_t kMaxHeldBytes = size_t{1} << 30;
// So that a small file is refused before it fills that much.
constexpr size_t kUnzippedBase = size_t{128} << 20;
constexpr size_t kUnzippedFactor = 100;
// Enough to tell a foreign file by.
constexpr size_t kStartBytes = 4096;

struct Signature {
  std::string_view start;
  const char* what;
};
constexpr Signature kForeignFiles[] = {
    {"\177ELF", "an ELF program, library or core file"},
    {"PK\3\4", "a zip archive or a jar; unpack it first"},
    {"PERFILE2", "perf.data; make collapsed stacks of it first"},
    {"JAVA PROFILE 1.0", "a Java heap dump"},
    {"\xca\xfe\xba\xbe", "a Java class file"},
    {"\x28\xb5\x2f\xfd", "compressed with zstd; unpack it first"},
    {"\3757zXZ\0"sv, "compressed with xz; unpack it first"},
    {"\4\x22\x4d\x18", "compressed with lz4; unpack it first"},
    {"\x89PNG", "a PNG image"},
    {"%PDF-", "a PDF document"},
};

// What a file is that is not a profile, if its start tells.
const char* ForeignKindOf(absl::string_view start) {
  for (const auto& [signature, what] : kForeignFiles) {
    if (absl::StartsWith(start, {signature.data(), signature.size()})) return what;
  }
  constexpr size_t kTarMagicAt = 257;
  const absl::string_view tar_magic = absl::ClippedSubstr(start, kTarMagicAt, 6);
  if ((tar_magic == absl::string_view("ustar", 6) || tar_magic == "ustar ") &&
      absl::StrContains(start.substr(0, kTarMagicAt), '\0')) {
    return "a tar archive; unpack it first";
  }
  if (absl::StartsWith(start, "BZh") && absl::ClippedSubstr(start, 4, 6) == "1AY&SY") {
    return "compressed with bzip2; unpack it first";
  }
  if (start.size() >= 16 && start.substr(0, 16).find_first_not_of('\0') == start.npos) {
    return "blank at its start, as a crash or a full disk may leave a file";
  }
  const absl::string_view text =
      absl::StripLeadingAsciiWhitespace(absl::StripPrefix(start, "\xef\xbb\xbf"));
  for (const char* tag : {"<!doctype html", "<html"}) {
    if (absl::StartsWithIgnoreCase(text, tag))
      return "an HTML page; give the file it was made from";
  }
  for (const char* tag : {"<?xml", "<svg"}) {
    if (absl::StartsWithIgnoreCase(text, tag)) return "SVG or XML";
  }
  return nullptr;
}

Status NotAProfile(absl::string_view what) {
  return Failure(absl::StrCat("not a JFR, pprof or collapsed profile: it is ", what));
}

Status ReadUnzipped(absl::string_view bytes, absl::string_view name, BatchSink sink, Log& log,
                    JvmEvents jvm_events) {
  if (bytes.empty()) return Failure("it is empty");
  if (LooksLikeJfr(bytes)) {
    jfr_in::Input input(bytes);
    return ReadJfr(input, sink, log, jvm_events);
  }
  const absl::string_view start = bytes.substr(0, kStartBytes);
  if (const char* what = ForeignKindOf(start)) return NotAProfile(what);
  if (LooksLikeGzip(bytes)) return NotAProfile("compressed twice; unpack it first");
  if (LooksLikeCollapsed(bytes)) return ReadCollapsed(bytes, name, sink, log);
  if (LooksLikePprof(bytes)) return ReadPprof(bytes, sink, log);

  if (absl::StartsWith("FLR", bytes)) return Failure("it is truncated, inside a JFR header");
  const bool is_text = std::ranges::all_of(
      start, [](char c) { return !absl::ascii_iscntrl(c) || absl::ascii_isspace(c); });
  if (!is_text) return NotAProfile("binary data of another kind");
  const absl::string_view text = absl::StripLeadingAsciiWhitespace(bytes);
  if (text.empty()) return Failure("it has only blank lines");
  return NotAProfile(text[0] == '{' ? "JSON" : "text whose lines do not end in a count");
}

// Appends until there are `most` bytes, or no more.
Status ReadUpTo(const Descriptor& file, size_t most, std::string& bytes) {
  constexpr size_t kStepBytes = size_t{64} << 10;
  while (bytes.size() < most) {
    const size_t before = bytes.size();
    bytes.resize(std::min(most, before + kStepBytes));
    const ssize_t got = read(file.get(), &bytes[before], bytes.size() - before);
    const int error = errno;
    bytes.resize(before + std::max<ssize_t>(got, 0));
    if (got == 0) break;
    if (got < 0 && error != EINTR) return ErrnoToStatus(error, "cannot read it");
  }
  return OkStatus();
}

}  // namespace

Status ReadProfile(absl::string_view bytes, absl::string_view name, BatchSink sink, Log& log,
                   JvmEvents jvm_events) {
  if (!LooksLikeGzip(bytes)) return ReadUnzipped(bytes, name, sink, log, jvm_events);
  const size_t limit = std::min(kMaxHeldBytes, kUnzippedBase + kUnzippedFactor * bytes.size());
  const StatusOr<std::string> unzipped = Gunzip(bytes, limit, log);
  if (!unzipped.ok()) return unzipped.status();
  return ReadUnzipped(*unzipped, absl::StripSuffix(name, ".gz"), sink, log, jvm_events);
}

Status ReadProfileFile(const std::string& path, BatchSink sink, Log& log, JvmEvents jvm_events) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
  struct stat facts = {};
  if (!file || fstat(file.get(), &facts) != 0) return ErrnoToStatus(errno, "cannot open it");
  const size_t size = S_ISREG(facts.st_mode) ? facts.st_size : 0;

  std::string bytes;
  if (Status status = ReadUpTo(file, kStartBytes, bytes); !status.ok()) return status;
  if (LooksLikeJfr(bytes) && size > 0) {
    jfr_in::Input input(file.get(), size);
    return ReadJfr(input, sink, log, jvm_events);
  }
  if (const char* what = ForeignKindOf(bytes)) return NotAProfile(what);
  if (size <= kMaxHeldBytes) {
    bytes.reserve(size + 1);
    // Asking for one byte more than a file has finds its end without growing the string.
    const size_t most = (size > 0 ? size : kMaxHeldBytes) + 1;
    if (Status status = ReadUpTo(file, most, bytes); !status.ok()) return status;
  }
  if (std::max(size, bytes.size()) > kMaxHeldBytes) {
    return Failure("it is over 1 GiB, the limit for all but an uncompressed JFR file");
  }
  return ReadProfile(bytes, path, sink, log, jvm_events);
}

std::optional<std::pair<int64_t, int64_t>> PeekTimeRange(const std::string& path) {
  // Even opening a FIFO would be seen by its writer.
  struct stat facts = {};
  if (stat(path.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode)) return std::nullopt;
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!file) return std::nullopt;
  jfr_in::Input input(file.get(), facts.st_size);
  return JfrTimeRange(input);
}

}  // namespace prof
