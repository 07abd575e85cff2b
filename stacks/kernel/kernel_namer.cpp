#include "stacks/kernel/kernel_namer.h"

#include <absl/strings/match.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <optional>
#include <vector>

#include "binary/demangle.h"
#include "host/own_thread.h"

namespace prof {
namespace {

// The kernel's functions, each reaching to the next symbol: kallsyms gives no sizes.
class KernelSymbols {
 public:
  explicit KernelSymbols(const std::string& path) {
    const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (fd < 0) return;
    ReadLines(fd);
    close(fd);
    // The kernel proper is in order, but its modules are not.
    std::sort(entries_.begin(), entries_.end(), [](const Entry& a, const Entry& b) {
      return a.address != b.address ? a.address < b.address : a.name < b.name;
    });
    entries_.shrink_to_fit();
    names_.shrink_to_fit();
  }

  // Empty if no function is known there.
  absl::string_view Find(uintptr_t address) const {
    // Beyond any real function's size lies code that was loaded after the list was read.
    constexpr uintptr_t kMaxFunctionSize = 64 << 10;
    auto entry = std::partition_point(entries_.begin(), entries_.end(),
                                      [address](const Entry& e) { return e.address <= address; });
    if (entry == entries_.begin()) return {};
    --entry;
    return address - entry->address < kMaxFunctionSize ? names_.c_str() + entry->name : "";
  }

  size_t bytes() const { return entries_.capacity() * sizeof(Entry) + names_.capacity(); }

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

  // A line is "ffffffff81000000 T name\t[module]". False if the addresses are hidden.
  bool AddLine(absl::string_view line) {
    uintptr_t address = 0;
    const char* digits_end = std::from_chars(line.begin(), line.end(), address, 16).ptr;
    line.remove_prefix(digits_end - line.begin());
    if (line.size() < 4 || line[0] != ' ') return true;
    const bool is_code = absl::StrContains("tTwW", line[1]);
    if (address == 0) return !is_code;
    const absl::string_view name = line.substr(3, line.find('\t') - 3);
    if (absl::StartsWith(name, "__pfx_")) return true;  // The padding before each function.

    if (is_code && name != "_etext" && name != "_einittext") {
      entries_.push_back({address, static_cast<uint32_t>(names_.size())});
      const absl::string_view function = WithoutCloneSuffix(name);
      names_.append(function.data(), function.size()).push_back('\0');
    } else if (!entries_.empty() && entries_.back().name != 0 &&
               entries_.back().address != address) {
      entries_.push_back({address, 0});
    }
    return true;
  }

  std::vector<Entry> entries_;
  std::string names_ = std::string(1, '\0');
};

}  // namespace

struct KernelNamer::State {
  std::string path;
  std::optional<KernelSymbols> symbols;
};

KernelNamer::KernelNamer(std::string kallsyms_path) : state_(std::make_unique<State>()) {
  state_->path = std::move(kallsyms_path);
}
KernelNamer::~KernelNamer() = default;

FrameId KernelNamer::Name(const RawFrame& frame, Dictionary& dictionary) {
  std::optional<KernelSymbols>& symbols = state_->symbols;
  if (!symbols) WithPrivateDescriptors([&] { symbols.emplace(state_->path); });
  const absl::string_view name = symbols ? symbols->Find(frame.address) : "";
  const Function function{.kind = FunctionKind::kKernel,
                          .name = name.empty() ? "[kernel]" : std::string(name)};
  return dictionary.Intern(
      Frame{.function = dictionary.Intern(function), .type = FrameType::kKernel});
}

size_t KernelNamer::bytes() const { return state_->symbols ? state_->symbols->bytes() : 0; }

}  // namespace prof
