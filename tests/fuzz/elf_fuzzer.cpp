// Fuzzes all that reads ELF, DWARF's unwind rules and mangled names.

#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "binary/debug_files.h"
#include "binary/debug_frame.h"
#include "binary/rust_names.h"
#include "binary/symbol_lookup.h"
#include "binary/symbol_table.h"
#include "binary/unwind_rule.h"

namespace prof {
namespace {

// A rule may point anywhere, as it may in the agent.
void GuardSafeReads() {
  static struct sigaction sanitizers{};
  struct sigaction action{};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int number, siginfo_t* /*info*/, void* context) {
    if (!RecoverFromSafeRead(*static_cast<ucontext_t*>(context)))
      sigaction(number, &sanitizers, nullptr);
  };
  sigaction(SIGSEGV, &action, &sanitizers);
  sigaction(SIGBUS, &action, nullptr);
}

void Step(const std::optional<Fde>& fde, uintptr_t pc) {
  const std::optional<UnwindRule> rule = fde ? UnwindRule::At(*fde, pc) : std::nullopt;
  if (!rule) return;
  Registers registers;
  for (int number = 0; number < Registers::kCount; ++number)
    registers.Set(number, reinterpret_cast<uintptr_t>(&registers));
  rule->Step(registers);
  if (const std::optional<CompactRule> compact = CompactRule::From(*rule)) compact->Step(registers);
}

void Read(std::unique_ptr<ElfFile> file) {
  const AddressRange code = file->Code();
  const Elf64_Shdr* const header = file->FindSection(".eh_frame_hdr");
  const uintptr_t table = header != nullptr ? file->Contents(*header).begin : 0;
  const uintptr_t bias = header != nullptr ? table - header->sh_addr : 0;
  const DebugFrame rules(file->ReadSection(".debug_frame"), 0);
  file->OffsetOf(code.begin);
  LookUpSymbol(*file, "chain");
  std::unique_ptr<ElfFile> debug_file = OpenDebugFile(*file, "/dev/null/lib.so", "/dev/null");
  const SymbolTable symbols(std::move(file), std::move(debug_file));
  for (uintptr_t offset = 0; offset < 1024; offset += 23) {
    const uintptr_t address = code.begin + offset;
    symbols.Find(address);
    Step(FindFde(table, address + bias), address + bias);
    Step(rules.Find(address), address);
  }
}

}  // namespace
}  // namespace prof

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  // After libFuzzer has set its own handlers.
  [[maybe_unused]] static const bool kIsGuarded = (prof::GuardSafeReads(), true);
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  prof::DemangleRust(bytes);
  if (std::unique_ptr<prof::ElfFile> file = prof::ElfFile::FromBytes(bytes))
    prof::Read(std::move(file));
  return 0;
}
