#include "cli/input/debug_info.h"

#include <absl/strings/str_cat.h>
#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <optional>
#include <utility>

namespace prof {
namespace {

// Where a function is missing, so is the library.
struct Libdw {
  template <typename Function>
  Function* Load(const char* name) {
    void* const address = handle != nullptr ? dlsym(handle, name) : nullptr;
    is_whole = is_whole && address != nullptr;
    return reinterpret_cast<Function*>(address);
  }

  void* handle = dlopen("libdw.so.1", RTLD_NOW | RTLD_LOCAL);
  bool is_whole = true;
#define FUNCTION(name) \
  decltype(dwarf_##name)* const name = Load<decltype(dwarf_##name)>("dwarf_" #name)
  FUNCTION(attr_integrate);
  FUNCTION(begin);
  FUNCTION(child);
  FUNCTION(end);
  FUNCTION(errmsg);
  FUNCTION(filesrc);
  FUNCTION(formstring);
  FUNCTION(formudata);
  FUNCTION(get_units);
  FUNCTION(getsrc_die);
  FUNCTION(getsrcfiles);
  FUNCTION(haspc);
  FUNCTION(lineno);
  FUNCTION(linesrc);
  FUNCTION(ranges);
  FUNCTION(siblingof);
  FUNCTION(tag);
#undef FUNCTION
};

// Entries by the code that they cover.
class RangeIndex {
 public:
  void Add(const Libdw& dw, Dwarf_Die entry) {
    Dwarf_Addr base = 0;
    Dwarf_Addr begin = 0;
    Dwarf_Addr end = 0;
    for (ptrdiff_t at = 0; (at = dw.ranges(&entry, at, &base, &begin, &end)) > 0;) {
      // The linker leaves discarded functions at address 0.
      if (begin != 0 && begin < end) ranges_[begin] = {end, entry};
    }
  }

  std::optional<Dwarf_Die> Find(uint64_t address) const {
    const auto after = ranges_.upper_bound(address);
    if (after == ranges_.begin() || address >= std::prev(after)->second.first) return std::nullopt;
    return std::prev(after)->second.second;
  }

 private:
  std::map<uint64_t, std::pair<uint64_t, Dwarf_Die>> ranges_;
};

}  // namespace

struct DebugInfo::State {
  static constexpr size_t kMaxInlineDepth = 256;

  ~State() {
    if (dwarf != nullptr) dw.end(dwarf);
    if (fd >= 0) close(fd);
  }

  std::vector<Dwarf_Die> ChildrenOf(Dwarf_Die parent) const {
    std::vector<Dwarf_Die> children;
    Dwarf_Die child;
    for (int end = dw.child(&parent, &child); end == 0; end = dw.siblingof(&child, &child))
      children.push_back(child);
    return children;
  }

  // A function may lie in a namespace, a class or another function.
  const RangeIndex& FunctionsOf(Dwarf_Die unit) {
    const auto [known, is_new] = functions.try_emplace(unit.addr);
    for (std::vector<Dwarf_Die> left = {unit}; is_new && !left.empty();) {
      const std::vector<Dwarf_Die> children = ChildrenOf(left.back());
      left.pop_back();
      for (Dwarf_Die child : children) {
        const int tag = dw.tag(&child);
        if (tag == DW_TAG_subprogram) known->second.Add(dw, child);
        if (tag != DW_TAG_inlined_subroutine) left.push_back(child);
      }
    }
    return known->second;
  }

  // Outermost first.
  std::vector<Dwarf_Die> CallsAt(Dwarf_Die function, uint64_t address) const {
    std::vector<Dwarf_Die> calls = {function};
    for (Dwarf_Die scope = function; calls.size() < kMaxInlineDepth;) {
      std::vector<Dwarf_Die> children = ChildrenOf(scope);
      const auto inner = std::ranges::find_if(
          children, [&](Dwarf_Die& child) { return dw.haspc(&child, address) > 0; });
      if (inner == children.end()) break;
      scope = *inner;
      if (dw.tag(&scope) == DW_TAG_inlined_subroutine) calls.push_back(scope);
    }
    return calls;
  }

  std::string SymbolOf(Dwarf_Die entry) const {
    Dwarf_Attribute value;
    for (const unsigned name : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
      if (const char* text = dw.formstring(dw.attr_integrate(&entry, name, &value))) return text;
    }
    return "";
  }

  std::optional<Dwarf_Word> NumberOf(Dwarf_Die entry, unsigned name) const {
    Dwarf_Attribute value;
    Dwarf_Word number = 0;
    return dw.formudata(dw.attr_integrate(&entry, name, &value), &number) == 0
               ? std::optional(number)
               : std::nullopt;
  }

  SourceFrame PlaceOfCode(Dwarf_Die unit, uint64_t address) const {
    Dwarf_Line* const row = dw.getsrc_die(&unit, address);
    int line = 0;
    if (row == nullptr || dw.lineno(row, &line) != 0) return {};
    return {"", std::string(absl::NullSafeStringView(dw.linesrc(row, nullptr, nullptr))),
            static_cast<uint32_t>(std::max(line, 0))};
  }

  SourceFrame PlaceOfCall(Dwarf_Die unit, Dwarf_Die call) const {
    const std::optional<Dwarf_Word> index = NumberOf(call, DW_AT_call_file);
    Dwarf_Files* files = nullptr;
    const bool has_file = index && dw.getsrcfiles(&unit, &files, nullptr) == 0;
    return {"",
            std::string(absl::NullSafeStringView(
                has_file ? dw.filesrc(files, *index, nullptr, nullptr) : nullptr)),
            static_cast<uint32_t>(NumberOf(call, DW_AT_call_line).value_or(0))};
  }

  const Libdw dw;
  int fd = -1;
  Dwarf* dwarf = nullptr;
  RangeIndex units;  // libdw's own needs .debug_aranges, which Clang leaves out.
  std::map<void*, RangeIndex> functions;  // By unit.
};

StatusOr<std::unique_ptr<DebugInfo>> DebugInfo::Open(const std::string& path) {
  auto state = std::make_unique<State>();
  const Libdw& dw = state->dw;
  if (!dw.is_whole) return Failure("libdw.so.1 is not installed; on Debian it is in libdw1");
  state->fd = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (state->fd < 0) return ErrnoToStatus(errno, "cannot open it");
  state->dwarf = dw.begin(state->fd, DWARF_C_READ);
  if (state->dwarf == nullptr) return Failure(dw.errmsg(-1));
  Dwarf_Die unit;
  for (Dwarf_CU* at = nullptr;
       dw.get_units(state->dwarf, at, &at, nullptr, nullptr, &unit, nullptr) == 0;) {
    if (unit.addr != nullptr) state->units.Add(dw, unit);
  }
  return std::unique_ptr<DebugInfo>(new DebugInfo(std::move(state)));
}

DebugInfo::DebugInfo(std::unique_ptr<State> state) : state_(std::move(state)) {}
DebugInfo::~DebugInfo() = default;

std::vector<SourceFrame> DebugInfo::FramesAt(uint64_t address) {
  const std::optional<Dwarf_Die> unit = state_->units.Find(address);
  if (!unit) return {};
  std::vector<SourceFrame> frames = {state_->PlaceOfCode(*unit, address)};
  const std::optional<Dwarf_Die> function = state_->FunctionsOf(*unit).Find(address);
  if (!function) return frames;
  for (std::vector<Dwarf_Die> calls = state_->CallsAt(*function, address); !calls.empty();
       calls.pop_back()) {
    frames.back().symbol = state_->SymbolOf(calls.back());
    if (calls.size() > 1) frames.push_back(state_->PlaceOfCall(*unit, calls.back()));
  }
  return frames;
}

}  // namespace prof
