#include "output/diff/stable_names.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <utility>

#include "output/frame_spelling.h"
#include "profile/stack_filter.h"

namespace prof {
namespace {

constexpr FunctionId kOverflow = 0;  // As a stack too.

// What follows one of these in a class's name, up to the method or the brackets, is generated.
constexpr absl::string_view kBeforeGeneratedClass[] = {"$$Lambda",
                                                       "LambdaForm$MH",
                                                       "LambdaForm$DMH",
                                                       "LambdaForm$BMH",
                                                       "CGLIB$$",
                                                       "ByGuice$$",
                                                       "$ByteBuddy$",
                                                       "$HibernateProxy$",
                                                       "$MockitoMock$",
                                                       "_$$_jvst",
                                                       "$$InjectedInvoker",
                                                       "GeneratedMethodAccessor",
                                                       "GeneratedConstructorAccessor",
                                                       "GeneratedSerializationConstructorAccessor"};
// A method with one of these in its name ends in a serial number.
constexpr absl::string_view kInNumberedMethod[] = {"lambda$", "$lambda", "access$", "$anonfun$",
                                                   "CGLIB$"};
// What follows one of these in a native symbol tells only which copy or piece it is.
constexpr absl::string_view kBeforeNativeSuffix[] = {
    " [clone ", ".cold",   ".part.",      ".isra.", ".constprop.", ".lto_priv.",
    ".llvm.",   ".__uniq", ".localalias", "@plt",   "@@",          "@GLIBC"};

constexpr absl::string_view kGlue[] = {"*$$Lambda*",
                                       "*LambdaForm$*",
                                       "*$Holder.*",
                                       "*$Proxy.*",
                                       "std::_Function_handler<*",
                                       "std::function<*",
                                       "std::__invoke*",
                                       "std::thread::_State_impl<*"};
// The ways into the JVM differ between the interpreter, C1 and C2.
constexpr absl::string_view kTierEntries[] = {
    "InterpreterRuntime::*", "Runtime1::*",    "OptoRuntime::*", "SharedRuntime::*", "Interpreter",
    "I2C/C2I adapters",      "*Runtime1 stub", "C1 Runtime *",   "C2 Runtime *"};
constexpr absl::string_view kRuntimeNames[] = {
    "java.*",    "javax.*", "jdk.*",       "sun.*",     "com.sun.*", "kotlin.*",
    "scala.*",   "std::*",  "__*",         "pthread_*", "[*",        "operator new*",
    "malloc",    "calloc",  "realloc",     "free",      "_start",    "start_thread",
    "clone",     "clone3",  "*_arraycopy", "* stub",    "libc.so*",  "operator delete*",
    "libjvm.so*"};
constexpr absl::string_view kRuntimeLibraries[] = {
    "libc.*",   "libc-*",   "libm.*",   "libpthread*", "libstdc++*",
    "libc++*",  "libgcc*",  "ld-*",     "libjvm.*",    "libjava.*",
    "libjli.*", "libnio.*", "libnet.*", "libprof.*",   "*vdso*"};

bool MatchesAny(std::span<const absl::string_view> patterns, absl::string_view name) {
  return std::any_of(patterns.begin(), patterns.end(),
                     [&](absl::string_view pattern) { return MatchesPattern(pattern, name); });
}

// Takes out the run of `characters` after each `mark`, if it starts with a digit.
void EraseNumberAfter(std::string& name, absl::string_view mark,
                      const char* characters = "0123456789") {
  for (size_t at = 0; (at = name.find(mark.data(), at, mark.size())) != name.npos;) {
    at += mark.size();
    if (at < name.size() && absl::ascii_isdigit(name[at])) {
      name.erase(at, name.find_first_not_of(characters, at) - at);
    }
  }
}

std::string StableClass(std::string name) {
  for (const absl::string_view mark : kBeforeGeneratedClass) {
    const size_t at = name.find(mark.data(), 0, mark.size());
    if (at == name.npos) continue;
    const size_t end = at + mark.size();
    name.erase(end, name.find_first_of("[;", end) - end);
  }
  // A hidden class's address.
  for (const char* mark : {"/0x0", "+0x0", ".0x0", "/0x7", "+0x7", ".0x7"}) {
    const size_t at = name.rfind(mark);
    if (at != name.npos) name.erase(at, name.find_first_of("[;", at) - at);
  }
  EraseNumberAfter(name, "$Proxy");
  EraseNumberAfter(name, "jdk/proxy");
  EraseNumberAfter(name, "jdk.proxy");
  return name;
}

std::string StableMethod(std::string name) {
  for (const absl::string_view mark : kInNumberedMethod) {
    if (absl::StrContains(name, mark)) name.erase(name.find_last_not_of("0123456789$-") + 1);
  }
  return name;
}

std::string StableSymbol(std::string name) {
  for (const absl::string_view mark : kBeforeNativeSuffix) {
    const size_t at = name.find(mark.data(), 1, mark.size());
    if (at == name.npos) continue;
    const size_t end = at + mark.size();
    // Not the start of a longer word, as in "app.coldStart".
    if (mark != ".cold" || end == name.size() || name[end] == '.') name.erase(at);
  }
  constexpr size_t kRustHash = 19;  // "::h" and 16 digits.
  if (name.size() > kRustHash && name.compare(name.size() - kRustHash, 3, "::h") == 0 &&
      std::all_of(name.end() - kRustHash + 3, name.end(), absl::ascii_isxdigit)) {
    name.erase(name.size() - kRustHash);
  }
  EraseNumberAfter(name, ")#");  // GCC's {lambda(int)#2}
  EraseNumberAfter(name, "$_");  // Clang's $_2
  if (absl::StartsWith(name, "[")) EraseNumberAfter(name, "tid=");
  return name;
}

// The same for every format's way of splitting and spelling a name.
std::string Identity(const Function& function) {
  std::string name = SpellFunction(function, {});
  std::replace(name.begin(), name.end(), '/', '.');
  return function.kind == FunctionKind::kKernel ? name + "_[k]" : name;
}

}  // namespace

Function WithStableName(Function function) {
  function.signature.clear();
  if (function.kind == FunctionKind::kJava || function.kind == FunctionKind::kClass) {
    function.owner = StableClass(std::move(function.owner));
    // A text format leaves the descriptor in the name.
    function.name = StableMethod(function.name.substr(0, function.name.find('(')));
    return function;
  }
  function.name = StableSymbol(std::move(function.name));
  // A text format may not say that a frame is Java's.
  const size_t dot = function.name.rfind('.');
  if (dot != std::string::npos && absl::StrContains(function.name, '$')) {
    function.name =
        StableClass(function.name.substr(0, dot)) + StableMethod(function.name.substr(dot));
  }
  return function;
}

bool IsGlue(const Function& function) { return MatchesAny(kGlue, Identity(function)); }

bool IsTierEntry(const Function& function) {
  if (function.kind == FunctionKind::kJava) return false;
  // C2's stubs are named like "_new_array_Java".
  return MatchesAny(kTierEntries, function.name) ||
         (absl::StartsWith(function.name, "_") && absl::EndsWith(function.name, "_Java"));
}

bool IsRuntime(const Function& function) {
  if (function.kind != FunctionKind::kJava && function.kind != FunctionKind::kNative) return true;
  return IsGlue(function) || MatchesAny(kRuntimeNames, Identity(function)) ||
         (function.kind == FunctionKind::kNative && MatchesAny(kRuntimeLibraries, function.owner));
}

StableStacks::StableStacks(size_t memory_limit) : memory_limit_(SIZE_MAX) {
  std::vector<FunctionId> overflow = {Intern(Function{.name = kOverflowFrame})};
  Intern(overflow);
  memory_limit_ = memory_limit;
}

FunctionId StableStacks::Intern(const Function& function) {
  const Function stable = WithStableName(function);
  std::string identity = Identity(stable);
  if (const auto known = by_name_.find(identity); known != by_name_.end()) return known->second;
  if (dictionary_.bytes() > memory_limit_) return kOverflow;

  const FunctionId id = dictionary_.Intern(stable);
  dictionary_.Intern(Frame{.function = id});
  by_name_.emplace(std::move(identity), id);
  libraries_.push_back(id);
  const size_t offset = stable.name.find("+0x");
  if (stable.kind == FunctionKind::kNative && offset != std::string::npos) {
    const FunctionId library = Intern(Function{.kind = FunctionKind::kNative,
                                               .owner = stable.owner,
                                               .name = stable.name.substr(0, offset)});
    libraries_[id] = library;
  }
  return id;
}

StackId StableStacks::Intern(std::vector<FunctionId>& stack) {
  stack.erase(std::unique(stack.begin(), stack.end()), stack.end());
  if (stack.empty()) stack.push_back(Intern(Function{.name = "[no stack]"}));
  if (dictionary_.bytes() > memory_limit_) {
    is_full_ = true;
    return kOverflow;
  }
  return dictionary_.Intern(std::span<const FrameId>(stack));
}

}  // namespace prof
