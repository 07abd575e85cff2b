#include "engines/alloc/native_survey.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "host/dynamic_object.h"
#include "host/loader.h"

namespace prof {
namespace {

constexpr char kOperatorNew[] = "_Znwm";
// What jemalloc, tcmalloc and mimalloc export when they do not serve as malloc.
constexpr const char* kTelltales[] = {"mallocx", "je_malloc", "_rjem_malloc", "tc_malloc",
                                      "mi_malloc"};

bool CallsAnAllocator(const DynamicObject& object) {
  bool calls = false;
  object.ForEachImport([&](const char* name, uintptr_t& /*slot*/) {
    calls = calls || std::any_of(kNativeFunctions.begin(), kNativeFunctions.end(),
                                 [&](const NativeFunction& function) {
                                   return function.action == NativeFunction::kAllocate &&
                                          strcmp(function.name, name) == 0;
                                 });
  });
  return calls;
}

// musl builds these on malloc and aligned_alloc, whose hooks see its calls too.
bool IsCountedElsewhere([[maybe_unused]] const DynamicObject& object,
                        [[maybe_unused]] absl::string_view name) {
#ifdef __GLIBC__
  return false;
#else
  return object.IsLibc() &&
         (name == "calloc" || name == "posix_memalign" || name == "memalign" || name == "valloc");
#endif
}

// Visits the objects in the loader's order of search, without allocating.
class Surveyor {
 public:
  void Visit(const DynamicObject& object) {
    const bool serves_malloc = !survey_.has_malloc && object.Function("malloc") != 0;
    if (serves_malloc) {
      survey_.has_malloc = true;
      survey_.malloc_is_in_program = object.file_name().empty();
    }
    if (missed_ == nullptr) {
      missed_ = WhatIsMissed(object, serves_malloc);
      missed_in_[object.file_name().copy(missed_in_.data(), NAME_MAX)] = '\0';
    }
    for (size_t i = 0; i < kNativeFunctions.size(); ++i) {
      const NativeFunction& function = kNativeFunctions[i];
      if (defined_[i] || object.Function(function.name) == 0) continue;
      defined_[i] = true;
      if (IsCountedElsewhere(object, function.name)) continue;
      survey_.to_hook[i] =
          function.scope == NativeFunction::kAlways || (serves_malloc && !object.IsLibc());
    }
  }

  AllocatorSurvey Finish() {
    if (missed_ != nullptr) {
      survey_.missed =
          absl::StrCat(missed_in_[0] == '\0' ? "the program" : missed_in_.data(), missed_);
    }
    return survey_;
  }

 private:
  const char* WhatIsMissed(const DynamicObject& object, bool serves_malloc) {
    const bool serves_new = !has_new_ && object.Function(kOperatorNew) != 0;
    has_new_ |= serves_new;
    if (serves_malloc) {
      if (!survey_.malloc_is_in_program) return nullptr;
      return " has malloc linked into it, so only its libraries' calls can be seen";
    }
    if (std::any_of(std::begin(kTelltales), std::end(kTelltales),
                    [&](const char* name) { return object.Function(name) != 0; })) {
      return " has an allocator apart from malloc, whose calls cannot be seen";
    }
    if (serves_new && !CallsAnAllocator(object)) {
      return " has an operator new that does not call malloc, and so cannot be seen";
    }
    return nullptr;
  }

  AllocatorSurvey survey_;
  std::bitset<kNativeFunctions.size()> defined_;
  bool has_new_ = false;
  const char* missed_ = nullptr;
  std::array<char, NAME_MAX + 1> missed_in_{};
};

}  // namespace

AllocatorSurvey SurveyAllocators() {
  Surveyor surveyor;
  ForEachLoadedObject([&](const dl_phdr_info& info) {
    surveyor.Visit(DynamicObject(info));
    return true;
  });
  return surveyor.Finish();
}

}  // namespace prof
