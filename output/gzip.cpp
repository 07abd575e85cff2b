#include "output/gzip.h"

#define ZLIB_CONST
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <zlib.h>

#include <memory>
#include <new>

#include "base/units.h"

namespace prof {
namespace {

constexpr int kGzipWindowBits = MAX_WBITS + 16;
constexpr int kDefaultMemoryLevel = 8;

using StreamCloser = std::unique_ptr<z_stream, int (*)(z_stream*)>;

// zlib counts in 32 bits, so it gets a piece at a time.
class Pump {
 public:
  z_stream* stream() { return &stream_; }
  int result() const { return result_; }

  // Runs `step` once, and takes what it has consumed off `input`. Returns what came out.
  absl::string_view Run(int (*step)(z_stream*, int), absl::string_view& input, int flush) {
    const absl::string_view piece = input.substr(0, kSinkPieceBytes);
    stream_.next_in = reinterpret_cast<const Bytef*>(piece.data());
    stream_.avail_in = piece.size();
    stream_.next_out = reinterpret_cast<Bytef*>(buffer_.data());
    stream_.avail_out = buffer_.size();
    result_ = step(&stream_, flush);
    input.remove_prefix(piece.size() - stream_.avail_in);
    return {buffer_.data(), buffer_.size() - stream_.avail_out};
  }

 private:
  z_stream stream_{};
  std::string buffer_ = std::string(kSinkPieceBytes, '\0');
  int result_ = Z_OK;
};

struct Inflated {
  std::string contents;
  bool is_whole = false;
};

StatusOr<Inflated> Inflate(absl::string_view bytes, size_t limit) {
  if (!LooksLikeGzip(bytes)) return Failure("not gzip data");
  Pump pump;
  if (inflateInit2(pump.stream(), kGzipWindowBits) != Z_OK) throw std::bad_alloc();
  const StreamCloser closer(pump.stream(), inflateEnd);
  Inflated inflated;
  while (true) {
    const absl::string_view piece = pump.Run(inflate, bytes, Z_NO_FLUSH);
    if (piece.size() > limit - inflated.contents.size()) {
      return Failure(absl::StrCat("unzipped, it is larger than the limit of ",
                                  ReadableSize(static_cast<double>(limit))));
    }
    inflated.contents.append(piece.data(), piece.size());
    if (pump.result() == Z_BUF_ERROR) return inflated;
    if (pump.result() == Z_STREAM_END) {
      // Tapes and some transfers pad with zeros.
      inflated.is_whole = bytes.find_first_not_of('\0') == bytes.npos;
      if (inflated.is_whole) return inflated;
      inflateReset(pump.stream());
    } else if (pump.result() != Z_OK) {
      const char* cause = pump.stream()->msg;
      return Failure(absl::StrCat("the gzip data is damaged: ",
                                  cause != nullptr ? cause : zError(pump.result())));
    }
  }
}

constexpr char kCutShort[] = "the gzip data is cut short";

}  // namespace

bool LooksLikeGzip(absl::string_view bytes) { return absl::StartsWith(bytes, "\x1f\x8b"); }

void Gzip(absl::FunctionRef<void(ByteSink)> write, ByteSink sink) {
  Pump pump;
  if (deflateInit2(pump.stream(), Z_DEFAULT_COMPRESSION, Z_DEFLATED, kGzipWindowBits,
                   kDefaultMemoryLevel, Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  const StreamCloser closer(pump.stream(), deflateEnd);
  write([&](absl::string_view piece) {
    while (!piece.empty()) sink(pump.Run(deflate, piece, Z_NO_FLUSH));
  });
  absl::string_view nothing;
  do {
    sink(pump.Run(deflate, nothing, Z_FINISH));
  } while (pump.result() == Z_OK);
}

std::string Gzipped(absl::string_view bytes) {
  std::string zipped;
  Gzip([&](ByteSink plain) { plain(bytes); },
       [&](absl::string_view piece) { absl::StrAppend(&zipped, piece); });
  return zipped;
}

StatusOr<std::string> Gunzip(absl::string_view bytes, size_t limit) {
  StatusOr<Inflated> inflated = Inflate(bytes, limit);
  if (!inflated.ok()) return inflated.status();
  if (!inflated->is_whole) return Failure(kCutShort);
  return std::move(inflated->contents);
}

StatusOr<std::string> Gunzip(absl::string_view bytes, size_t limit, Log& log) {
  StatusOr<Inflated> inflated = Inflate(bytes, limit);
  if (!inflated.ok()) return inflated.status();
  if (!inflated->is_whole) {
    if (inflated->contents.empty()) return Failure(kCutShort);
    log.Warn(absl::StrCat(kCutShort, "; reading what there is"));
  }
  return std::move(inflated->contents);
}

}  // namespace prof
