// Symbols, demangling and unwind rules, from real files and from bytes that DWARF's rules fix.

#include <sys/stat.h>

#include <csignal>
#include <fstream>
#include <random>
#include <set>

#include "binary/demangle.h"
#include "binary/dwarf_expression.h"
#include "binary/symbol_table.h"
#include "binary/unwind_rule.h"
#include "tests/stacks/native_fixture.h"
#include "tests/support/catch.h"
#include "tests/support/temp_folder.h"

namespace prof {
namespace {

using Bytes = std::vector<uint8_t>;

// Stands in for the fault guard, which lives in a folder above this one.
class Guarded {
 public:
  Guarded() {
    struct sigaction action{};
    action.sa_flags = SA_SIGINFO;
    action.sa_sigaction = [](int, siginfo_t*, void* context) {
      if (!RecoverFromSafeRead(*static_cast<ucontext_t*>(context))) abort();
    };
    sigaction(SIGSEGV, &action, &segv_);
    sigaction(SIGBUS, &action, &bus_);
  }
  ~Guarded() {
    sigaction(SIGSEGV, &segv_, nullptr);
    sigaction(SIGBUS, &bus_, nullptr);
  }

 private:
  struct sigaction segv_{};
  struct sigaction bus_{};
};

AddressRange RangeOf(const Bytes& bytes) {
  const auto begin = reinterpret_cast<uintptr_t>(bytes.data());
  return {begin, begin + bytes.size()};
}

std::set<std::string> NamesIn(const SymbolTable& table, AddressRange code) {
  std::set<std::string> names;
  for (uintptr_t address = code.begin; address < code.end; address += 4) {
    const std::optional<Symbol> symbol = table.Find(address);
    if (symbol && !symbol->name.empty()) {
      names.insert(symbol->name + (symbol->is_plt_entry ? "@plt" : ""));
    }
  }
  return names;
}

AddressRange FixtureCode() { return ElfFile::Open(FixturePath("red"))->Code(); }

TEST_CASE("Symbols are demangled into a name and a signature") {
  const auto check = [](const char* symbol, const char* name, const char* signature) {
    const FunctionName function = Demangle(symbol);
    CHECK(function.name == name);
    CHECK(function.signature == signature);
    CHECK(function.is_cpp == (*signature != '\0'));
  };
  check("main", "main", "");
  check("_Zbroken", "_Zbroken", "");
  check("runtime.main", "runtime.main", "");
  check("parse.part.0.cold", "parse", "");
  check("_ZNK2ns1A1fEi.isra.0", "ns::A::f", "(int) const");
  check("_ZNKO1A1fEv", "A::f", "() const &&");
  check("_ZN12_GLOBAL__N_11fEPFviE", "(anonymous namespace)::f", "(void (*)(int))");
  check("_Z1fIjEPKcT_", "f<unsigned int>", "(unsigned int)");
  check("_ZN1AclEv", "A::operator()", "()");
  check("_Znwm", "operator new", "(unsigned long)");
  check("_ZlsIiER1AS1_T_", "operator<< <int>", "(A&, int)");
  check("_ZN1AcvT_IiEEv", "A::operator int<int>", "()");
  check("_ZZNK1A1fEvENKUlT_E_clIiEEDaS0_", "A::f() const::{lambda(auto:1)#1}::operator()<int>",
        "(int) const");
  check("_ZThn8_N1A1fEv", "non-virtual thunk to A::f", "()");
}

TEST_CASE("A symbol table has local functions, PLT entries and public aliases") {
  const SymbolTable table(ElfFile::Open(FixturePath("red")), nullptr);
  const std::set<std::string> names = NamesIn(table, FixtureCode());
  for (const char* name : {"red_varying", "chain", "memset@plt", "bare_small", "_init", "_fini"}) {
    INFO(name);
    CHECK(names.contains(name));
  }
  CHECK_FALSE(names.contains("__chain_internal"));
  CHECK_FALSE(names.contains("marked_end"));  // It has no size.
}

TEST_CASE("A stripped file never lends a neighbour's name, and a debug file restores them") {
  const SymbolTable full(ElfFile::Open(FixturePath("red")), nullptr);
  const SymbolTable stripped(ElfFile::Open(FixturePath("stripped")), nullptr);
  const SymbolTable restored(ElfFile::Open(FixturePath("stripped")),
                             ElfFile::Open(FixturePath("red")));
  const AddressRange code = FixtureCode();
  for (uintptr_t address = code.begin; address < code.end; ++address) {
    const Symbol truth = full.Find(address).value_or(Symbol{});
    const Symbol symbol = stripped.Find(address).value_or(Symbol{});
    REQUIRE(symbol.start == truth.start);
    REQUIRE((symbol.name.empty() || symbol.name == truth.name));
  }
  CHECK(NamesIn(stripped, code).contains("red_recurse"));
  CHECK_FALSE(NamesIn(stripped, code).contains("red_varying"));
  CHECK(NamesIn(restored, code) == NamesIn(full, code));
}

TEST_CASE_METHOD(Guarded, "A file that is rewritten or truncated later gives no wrong names") {
  const TempFolder folder;
  WriteFile(folder / "lib.so", ReadFile(FixturePath("red")));
  const SymbolTable table(ElfFile::Open(folder / "lib.so"), nullptr);
  REQUIRE(NamesIn(table, FixtureCode()).contains("red_varying"));

  std::fstream(folder / "lib.so") << ReadFile(FixturePath("tan"));
  CHECK_FALSE(NamesIn(table, FixtureCode()).contains("tan_varying"));
  std::filesystem::resize_file(folder / "lib.so", 0);
  CHECK(NamesIn(table, FixtureCode()).empty());
}

TEST_CASE("Only a regular ELF file opens") {
  const TempFolder folder;
  WriteFile(folder / "empty", "");
  WriteFile(folder / "text", std::string(200, 'x'));
  REQUIRE(mkfifo((folder / "fifo").c_str(), 0600) == 0);
  for (const char* name : {"empty", "text", "fifo", "missing", "."}) {
    CHECK(ElfFile::Open(folder / name) == nullptr);
  }
}

TEST_CASE_METHOD(Guarded, "Corrupt files are read without harm") {
  const TempFolder folder;
  const std::string original = ReadFile(FixturePath("red"));
  const AddressRange code = FixtureCode();
  std::mt19937 random(1);
  int opened = 0;
  for (int round = 0; round < 500; ++round) {
    std::string bytes = original;
    for (int i = 0; i < round; ++i) bytes[random() % bytes.size()] = static_cast<char>(random());
    if (round % 10 == 0) bytes.resize(random() % bytes.size());
    const std::string path = folder / std::to_string(round);
    WriteFile(path, bytes);
    std::unique_ptr<ElfFile> file = ElfFile::Open(path);
    if (file == nullptr) continue;
    ++opened;
    REQUIRE(file->BuildId().size() <= 128);
    if (const Elf64_Shdr* header = file->FindSection(".eh_frame_hdr")) {
      // In this file, offsets are addresses.
      const uintptr_t base = file->Contents(*header).begin - header->sh_offset;
      for (uintptr_t pc = base + code.begin; pc - base < code.end; pc += 16) {
        const std::optional<Fde> fde = FindFde(base + header->sh_offset, pc);
        const std::optional<UnwindRule> rule = fde ? UnwindRule::At(*fde, pc) : std::nullopt;
        Registers registers;
        for (int number = 0; number < Registers::kCount; ++number) registers.Set(number, base);
        if (rule) rule->Step(registers);
      }
    }
    NamesIn(SymbolTable(std::move(file), nullptr), code);
  }
  CHECK(opened > 250);
}

TEST_CASE_METHOD(Guarded, "DWARF expressions") {
  const uintptr_t word = 0x1122334455667788;
  Registers registers;
  registers.Set(Registers::kSp, reinterpret_cast<uintptr_t>(&word) + 8);
  const auto evaluate = [&](const Bytes& bytes) {
    return EvaluateExpression(RangeOf(bytes), registers, std::nullopt);
  };
  CHECK(evaluate({0x77, 0x78, 0x06, 0x23, 0x08}) == word + 8);  // *(sp - 8) + 8
  CHECK(evaluate({0x77, 0x78, 0x94, 0x02}) == 0x7788U);         // Two bytes at sp - 8
  CHECK(evaluate({0x37, 0x32, 0x1c, 0x33, 0x24}) == 40U);       // (7 - 2) << 3
  CHECK(evaluate({0x09, 0xff, 0x30, 0x2d}) == 1U);              // -1 < 0
  CHECK(evaluate({0x31, 0x32, 0x33, 0x17, 0x13, 0x13}) == 3U);  // 1 2 3 rot drop drop
  CHECK(evaluate({0x35, 0x31, 0x28, 0x01, 0x00, 0x36}) == 5U);  // Branches over the 6
  CHECK_FALSE(evaluate({0x76, 0x00}));                          // rbp is not known
  CHECK_FALSE(evaluate({0x30, 0x06}));                          // *0
  CHECK_FALSE(evaluate({0x31, 0x30, 0x1b}));                    // 1 / 0
  CHECK_FALSE(evaluate({0x22}));                                // Adds with an empty stack
  CHECK_FALSE(evaluate({0x2f, 0xfd, 0xff}));                    // Loops for ever
  CHECK_FALSE(evaluate({0x0c, 0x01}));                          // Cut short
}

TEST_CASE("Unwind rules follow remembered and restored state") {
  const Bytes common = {0x0c, 0x07, 0x08, 0x90, 0x01};  // CFA = sp + 8; return address at CFA - 8
  const Bytes own = {0x41, 0x0e, 0x10, 0x83, 0x02,      // 101: CFA = sp + 16; rbx at CFA - 16
                     0x44, 0x0a, 0x0e, 0x08, 0xc3,      // 105: remember; CFA = sp + 8; restore rbx
                     0x41, 0x0b,                        // 106: back to the remembered state
                     0x41, 0x0b};                       // 107: but nothing is remembered now
  const Fde fde{{100, 110}, RangeOf(common), RangeOf(own), 1, -8, Registers::kPc};
  const auto rule_at = [&](uintptr_t pc) {
    const CompactRule rule = CompactRule::From(UnwindRule::At(fde, pc).value()).value();
    return std::pair<int, int>(rule.cfa_offset, rule.slots[0]);
  };
  CHECK(rule_at(100) == std::pair(8, 0));
  CHECK(rule_at(104) == std::pair(16, -2));
  CHECK(rule_at(105) == std::pair(8, 0));
  CHECK(rule_at(106) == std::pair(16, -2));
  CHECK_FALSE(UnwindRule::At(fde, 107));
}

}  // namespace
}  // namespace prof
