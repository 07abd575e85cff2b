#include "stacks/native/native_namer.h"

#include <absl/strings/str_cat.h>
#include <sys/auxv.h>

#include <map>

#include "binary/demangle.h"
#include "binary/eh_frame.h"
#include "binary/symbol_table.h"
#include "host/own_file.h"
#include "host/own_thread.h"
#include "stacks/native/roots.h"

namespace prof {
namespace {

// Null unless the file at `path` is the one that was loaded. With no build id to go by, the extent
// of the code has to do.
std::unique_ptr<ElfFile> OpenIfSame(const std::string& path, const Module& module) {
  std::unique_ptr<ElfFile> file = ElfFile::Open(path);
  if (file == nullptr || file->BuildId() != module.build_id) return nullptr;
  const AddressRange code = file->Code();
  const bool is_same =
      code.begin + module.bias == module.code.begin && code.end + module.bias == module.code.end;
  return is_same ? std::move(file) : nullptr;
}

std::unique_ptr<ElfFile> OpenFile(const Module& module) {
  const uintptr_t vdso = getauxval(AT_SYSINFO_EHDR);
  if (module.code.Contains(vdso)) return ElfFile::InMemory(vdso);
  if (const uintptr_t kept = KeptFileOf(module.code)) {
    std::unique_ptr<ElfFile> file = ElfFile::InMemory(kept);
    if (file != nullptr && file->BuildId() == module.build_id) return file;
  }
  std::unique_ptr<ElfFile> file = OpenIfSame(module.path, module);
  // This link still leads to a program that has been deleted or replaced.
  if (file == nullptr && module.is_program) file = OpenIfSame("/proc/self/exe", module);
  return file;
}

std::unique_ptr<ElfFile> OpenDebugFile(const std::string& build_id) {
  if (build_id.size() <= 2) return nullptr;
  std::unique_ptr<ElfFile> file = ElfFile::Open(absl::StrCat(
      "/usr/lib/debug/.build-id/", build_id.substr(0, 2), "/", build_id.substr(2), ".debug"));
  return file != nullptr && file->BuildId() == build_id ? std::move(file) : nullptr;
}

std::unique_ptr<SymbolTable> LoadSymbols(const Module& module) {
  std::unique_ptr<ElfFile> file = OpenFile(module);
  if (file == nullptr) return nullptr;
  return std::make_unique<SymbolTable>(std::move(file), OpenDebugFile(module.build_id));
}

}  // namespace

struct NativeNamer::State {
  struct Table {
    std::weak_ptr<const Module> module;
    std::unique_ptr<SymbolTable> symbols;  // Null if the file cannot be had.
  };

  explicit State(Modules& all_modules) : modules(all_modules) {}

  const SymbolTable* SymbolsOf(const std::shared_ptr<const Module>& module) {
    if (const auto known = tables.find(module->id); known != tables.end()) {
      return known->second.symbols.get();
    }
    MakeRoom();
    std::unique_ptr<SymbolTable> symbols;
    if (!WithPrivateDescriptors([&] { symbols = LoadSymbols(*module); })) return nullptr;
    return tables.emplace(module->id, Table{module, std::move(symbols)})
        .first->second.symbols.get();
  }

  // Drops the tables of unloaded modules, but for the latest few. A late frame loads one again.
  void MakeRoom() {
    constexpr int kMaxUnloadedTables = 8;
    int unloaded = 0;
    for (auto table = tables.end(); table != tables.begin();) {
      const std::shared_ptr<const Module> module = (--table)->second.module.lock();
      const bool is_loaded = module && modules.Identify(module->code.begin, 0) == module;
      if (!is_loaded && ++unloaded > kMaxUnloadedTables) table = tables.erase(table);
    }
  }

  // As much as is known about the function at `pc`.
  Symbol FindSymbol(const std::shared_ptr<const Module>& module, uintptr_t pc) {
    const SymbolTable* symbols = SymbolsOf(module);
    const uintptr_t address = pc - module->bias;
    const std::optional<Symbol> found = symbols != nullptr ? symbols->Find(address) : std::nullopt;
    Symbol symbol = found.value_or(Symbol{.start = address});
    if (!symbol.name.empty()) return symbol;

    // The code itself has more to say, if it is still there.
    const std::optional<ModuleCode> code = modules.FindCode(pc);
    if (!code || code->module_id != module->id) return symbol;
    if (const char* root = RootNameAt(*code, pc)) symbol.name = root;
    if (const std::optional<Fde> fde = found ? std::nullopt : FindFde(code->eh_frame_hdr, pc)) {
      symbol.start = fde->function.begin - module->bias;
    }
    return symbol;
  }

  Modules& modules;
  std::map<uint32_t, Table> tables;  // By module id.
};

NativeNamer::NativeNamer(Modules& modules) : state_(std::make_unique<State>(modules)) {}
NativeNamer::~NativeNamer() = default;

FrameId NativeNamer::Name(const RawFrame& frame, Dictionary& dictionary) {
  std::shared_ptr<const Module> module = state_->modules.Identify(frame.address, frame.detail);
  if (module == nullptr && state_->modules.Refresh()) {
    module = state_->modules.Identify(frame.address, frame.detail);
  }
  if (module == nullptr) {
    return dictionary.InternSynthetic(frame.detail == 0 ? "[unknown code]" : "[unloaded]");
  }
  const Symbol symbol = state_->FindSymbol(module, frame.address);
  // A copy of ours may have had any name, or only a descriptor's number.
  const std::string library = KeptFileOf(module->code) != 0
                                  ? "libprof.so"
                                  : module->path.substr(module->path.rfind('/') + 1);
  FunctionName name = Demangle(symbol.name);
  if (symbol.name.empty()) {
    name.name = absl::StrCat(library, "+0x", absl::Hex(symbol.start));
  } else if (symbol.is_plt_entry) {
    name.name += "@plt";
  }
  const Function function{.kind = FunctionKind::kNative,
                          .owner = library,
                          .name = std::move(name.name),
                          .signature = std::move(name.signature),
                          .build_id = module->build_id};
  return dictionary.Intern(Frame{.function = dictionary.Intern(function),
                                 .type = name.is_cpp ? FrameType::kCpp : FrameType::kNative});
}

size_t NativeNamer::bytes() const {
  size_t bytes = 0;
  for (const auto& [id, table] : state_->tables) {
    bytes += sizeof table + (table.symbols != nullptr ? table.symbols->bytes() : 0);
  }
  return bytes;
}

}  // namespace prof
