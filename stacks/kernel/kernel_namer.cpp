#include "stacks/kernel/kernel_namer.h"

#include <absl/strings/match.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstring>
#include <vector>

#include "base/mapped_array.h"
#include "binary/demangle.h"
#include "host/fork.h"
#include "host/own_thread.h"

namespace prof {
namespace {

// The kernel's functions, each reaching to the next symbol: kallsyms gives no sizes.
class KernelSymbols {
 public:
  explicit KernelSymbols(int fd) {
    ReadLines(fd);
    // The kernel proper is in order, but its modules are not.
    std::sort(entries_.data(), entries_.data() + count_, [](const Entry& a, const Entry& b) {
      return a.address != b.address ? a.address < b.address : a.name < b.name;
    });
  }

  // Empty if no function is known there.
  absl::string_view Find(uintptr_t address) const {
    // Beyond any real function's size lies code that was loaded after the list was read.
    constexpr uintptr_t kMaxFunctionSize = 64 << 10;
    const Entry* entry =
        std::partition_point(entries_.data(), entries_.data() + count_,
                             [address](const Entry& e) { return e.address <= address; });
    if (entry == entries_.data()) return {};
    --entry;
    return address - entry->address < kMaxFunctionSize ? names_.data() + entry->name : "";
  }

  size_t bytes() const { return count_ * sizeof(Entry) + names_size_; }

 private:
  struct [[gnu::packed]] Entry {
    uintptr_t address;
    uint32_t name;  // An offset into names_. 0, the empty name, marks where a function ends.
  };

  void ReadLines(int fd) {
    std::vector<char> buffer(64 << 10);
    size_t held = 0;
    for (ssize_t size; (size = read(fd, buffer.data() + held, buffer.size() - held)) > 0;) {
      absl::string_view text(buffer.data(), held + size);
      for (size_t end; (end = text.find('\n')) != text.npos; text.remove_prefix(end + 1)) {
        if (!AddLine(text.substr(0, end))) return;
      }
      held = text.size();
      if (held < buffer.size()) memmove(buffer.data(), text.data(), held);
    }
  }

  // A line is "ffffffff81000000 T name\t[module]". False if the addresses are hidden, or there is
  // no more room.
  bool AddLine(absl::string_view line) {
    uintptr_t address = 0;
    const char* digits_end = std::from_chars(line.begin(), line.end(), address, 16).ptr;
    line.remove_prefix(digits_end - line.begin());
    if (line.size() < 4 || line[0] != ' ') return true;
    const bool is_code = absl::StrContains("tTwW", line[1]);
    if (address == 0) return !is_code;
    const absl::string_view name = line.substr(3, line.find('\t') - 3);
    if (absl::StartsWith(name, "__pfx_")) return true;  // The padding before each function.

    if (count_ == entries_.size() || names_size_ + name.size() >= names_.size()) return false;
    if (is_code && name != "_etext" && name != "_einittext") {
      entries_[count_++] = {address, static_cast<uint32_t>(names_size_)};
      names_size_ += WithoutCloneSuffix(name).copy(&names_[names_size_], name.size()) + 1;
    } else if (count_ > 0 && entries_[count_ - 1].name != 0 &&
               entries_[count_ - 1].address != address) {
      entries_[count_++] = {address, 0};
    }
    return true;
  }

  // Growing by doubling would leave as much again behind in the host's heap.
  MappedArray<Entry> entries_{size_t{1} << 20};
  MappedArray<char> names_{size_t{32} << 20};
  size_t count_ = 0;
  size_t names_size_ = 1;
};

PROF_WIPED_AT_FORK std::atomic<KernelSymbols*> offered_symbols{nullptr};

}  // namespace

void OfferKernelSymbols(int descriptor) {
  delete offered_symbols.exchange(new KernelSymbols(descriptor));
}

struct KernelNamer::State {
  std::string path;
  std::unique_ptr<KernelSymbols> symbols;
};

KernelNamer::KernelNamer(std::string kallsyms_path) : state_(std::make_unique<State>()) {
  state_->path = std::move(kallsyms_path);
}
KernelNamer::~KernelNamer() = default;

FrameId KernelNamer::Name(const RawFrame& frame, Dictionary& dictionary) {
  std::unique_ptr<KernelSymbols>& symbols = state_->symbols;
  if (!symbols) symbols = std::unique_ptr<KernelSymbols>(offered_symbols.exchange(nullptr));
  if (!symbols) {
    WithPrivateDescriptors([&] {
      const int fd = open(state_->path.c_str(), O_RDONLY | O_CLOEXEC);
      symbols = std::make_unique<KernelSymbols>(fd);
      if (fd >= 0) close(fd);
    });
  }
  const absl::string_view name = symbols ? symbols->Find(frame.address) : "";
  const Function function{.kind = FunctionKind::kKernel,
                          .name = name.empty() ? "[kernel]" : std::string(name)};
  return dictionary.Intern(
      Frame{.function = dictionary.Intern(function), .type = FrameType::kKernel});
}

size_t KernelNamer::bytes() const { return state_->symbols ? state_->symbols->bytes() : 0; }

}  // namespace prof
