#include "stacks/native/native_namer.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <dlfcn.h>
#include <unistd.h>

#include <map>

#include "binary/debug_frame.h"
#include "binary/demangle.h"
#include "binary/eh_frame.h"
#include "binary/symbol_table.h"
#include "host/own_file.h"
#include "host/own_thread.h"
#include "stacks/native/jit_map.h"
#include "stacks/native/module_files.h"
#include "stacks/native/roots.h"

namespace prof {
namespace {

// Go's rules do not describe its changes of stack, which its frame pointers follow.
void LoadUnwindRules(const ModuleFiles& files, const Module& module, Modules& modules) {
  for (const ElfFile* file : {files.file.get(), files.debug_file.get()}) {
    if (file == nullptr) continue;
    if (modules.RulesOf(module.id) != nullptr || file->FindSection(".go.buildinfo") != nullptr)
      return;
    auto rules = std::make_unique<DebugFrame>(file->ReadSection(".debug_frame"), module.bias);
    if (!rules->empty()) modules.AddRules(module.id, std::move(rules));
  }
}

std::unique_ptr<SymbolTable> Load(const Module& module, Modules& modules) {
  ModuleFiles files = OpenModuleFiles(module);
  LoadUnwindRules(files, module, modules);
  if (files.file == nullptr) files.file = std::move(files.debug_file);
  if (files.file == nullptr) return nullptr;
  return std::make_unique<SymbolTable>(std::move(files.file), std::move(files.debug_file));
}

// The loader has the exported names in memory, whatever has become of the file.
std::string ExportedNameAt(uintptr_t pc) {
  Dl_info found{};
  std::string name;
  if (dladdr(reinterpret_cast<void*>(pc), &found) != 0 && found.dli_sname != nullptr) {
    const auto text = reinterpret_cast<uintptr_t>(found.dli_sname);
    ReadString({text, UINTPTR_MAX}, text, name);
  }
  return name;
}

// For `prof convert --symbols`. The JVM's own frames are too many to keep apart by instruction.
uint32_t PositionOf(const Module& module, uintptr_t pc, bool has_name) {
  const bool is_wanted =
      !module.build_id.empty() && !(has_name && absl::EndsWith(module.path, "/libjvm.so"));
  return is_wanted && pc - module.bias <= INT32_MAX ? pc - module.bias : 0;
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
    if (!WithPrivateDescriptors([&] { symbols = Load(*module, modules); })) return nullptr;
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
    if (symbols == nullptr) symbol.name = ExportedNameAt(pc);
    const std::optional<ModuleCode> code = modules.FindCode(pc);
    if (!code || code->module_id != module->id) return {.start = symbol.start};
    if (const char* root = RootNameAt(*code, pc)) symbol.name = root;
    if (const std::optional<Fde> fde = found ? std::nullopt : FindFde(code->eh_frame_hdr, pc)) {
      symbol.start = fde->function.begin - module->bias;
    }
    return symbol;
  }

  FrameId NameOutsideModules(const RawFrame& frame, Dictionary& dictionary) {
    if (frame.detail != 0) return dictionary.InternSynthetic("[unloaded]");
    std::string name = generated.NameAt(frame.address);
    if (name.empty()) return dictionary.InternSynthetic("[unknown code]");
    return dictionary.Intern(
        Frame{dictionary.Intern(Function{.kind = FunctionKind::kNative, .name = std::move(name)})});
  }

  Modules& modules;
  JitMap generated{absl::StrCat("/tmp/perf-", getpid(), ".map")};
  std::map<uint32_t, Table> tables;  // By module id.
};

NativeNamer::NativeNamer(Modules& modules) : state_(std::make_unique<State>(modules)) {}
NativeNamer::~NativeNamer() = default;

FrameId NativeNamer::Name(const RawFrame& frame, Dictionary& dictionary) {
  std::shared_ptr<const Module> module = state_->modules.Identify(frame.address, frame.detail);
  if (module == nullptr && state_->modules.Refresh()) {
    module = state_->modules.Identify(frame.address, frame.detail);
  }
  if (module == nullptr) return state_->NameOutsideModules(frame, dictionary);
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
  return dictionary.Intern(
      Frame{.function = dictionary.Intern(function),
            .position = PositionOf(*module, frame.address, !symbol.name.empty()),
            .type = name.is_cpp ? FrameType::kCpp : FrameType::kNative});
}

size_t NativeNamer::bytes() const {
  size_t bytes = state_->generated.bytes();
  for (const auto& [id, table] : state_->tables) {
    bytes += sizeof table + (table.symbols != nullptr ? table.symbols->bytes() : 0);
  }
  return bytes;
}

}  // namespace prof
