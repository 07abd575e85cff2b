#include "host/java_near_matches.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <set>
#include <vector>

#include "base/text.h"

namespace prof {
namespace {

constexpr size_t kMostSuggestions = 4;
constexpr size_t kMostClassesSearched = 500;

using Suggestions = std::set<std::string>;

std::string AskWhetherMeant(Suggestions suggestions) {
  if (suggestions.empty()) return "";
  while (suggestions.size() > kMostSuggestions) suggestions.erase(std::prev(suggestions.end()));
  return absl::StrCat(" (did you mean ", absl::StrJoin(suggestions, " or "), "?)");
}

absl::string_view WithoutPackage(absl::string_view class_name) {
  return class_name.substr(class_name.rfind('/') + 1);
}

Suggestions NearMethods(const MethodPattern& pattern, const std::string& class_name,
                        std::span<const DeclaredMethod> methods) {
  Suggestions overloads;
  std::vector<absl::string_view> names;
  for (const DeclaredMethod& method : methods) {
    names.emplace_back(method.name);
    if (MatchesStars(pattern.method, method.name))
      overloads.insert(SpellMethod(class_name, method.name, method.descriptor));
  }
  if (!overloads.empty()) return overloads;
  const bool means_constructor =
      pattern.method == "new" || pattern.method == WithoutPackage(class_name);
  const absl::string_view nearest =
      means_constructor ? "<init>" : NearestWord(pattern.method, names);
  if (nearest.empty()) return {};
  return {SpellMethod(class_name, nearest, "")};
}

// A pattern names the class that has the code, and not one that inherits it.
Suggestions InheritedMethods(const MethodPattern& pattern, jvmtiEnv& jvmti, JNIEnv& jni,
                             jclass type) {
  while ((type = jni.GetSuperclass(type)) != nullptr) {
    for (const DeclaredMethod& method : MethodsOfClass(jvmti, type)) {
      if (method.name.front() != '<' && pattern.MatchesMethod(method.name, method.descriptor))
        return {SpellMethod(NameOfClass(jvmti, type), method.name, pattern.descriptor)};
    }
  }
  return {};
}

Suggestions NearClasses(const MethodPattern& pattern, std::span<const LoadedClass> classes) {
  // The pattern may stop at a class, or at a package.
  const std::string whole = absl::StrCat(pattern.owner, "/", pattern.method);
  std::vector<absl::string_view> names;
  for (const LoadedClass& loaded : classes) {
    if (loaded.name == whole) return {SpellMethod(whole, "*", "")};
    if (pattern.method == "*" && absl::StartsWith(loaded.name, pattern.owner + "/"))
      return {SpellMethod(whole, "*", "")};
    if (loaded.name == absl::StrCat(pattern.owner.substr(0, pattern.owner.rfind('/')), "$",
                                    WithoutPackage(pattern.owner))) {
      return {SpellMethod(loaded.name, pattern.method, pattern.descriptor)};
    }
    names.push_back(WithoutPackage(loaded.name));
  }
  const absl::string_view nearest = NearestWord(WithoutPackage(pattern.owner), names);
  Suggestions suggestions;
  for (const LoadedClass& loaded : classes) {
    if (WithoutPackage(loaded.name) == nearest && !loaded.is_hidden())
      suggestions.insert(SpellMethod(loaded.name, pattern.method, pattern.descriptor));
  }
  return suggestions;
}

}  // namespace

std::string SuggestMethods(const MethodPattern& pattern, const std::string& class_name,
                           std::span<const DeclaredMethod> methods) {
  return AskWhetherMeant(NearMethods(pattern, class_name, methods));
}

std::string SuggestAmongLoaded(const MethodPattern& pattern, jvmtiEnv& jvmti, JNIEnv& jni,
                               std::span<const LoadedClass> classes) {
  Suggestions suggestions;
  size_t searched = 0;
  for (const LoadedClass& loaded : classes) {
    if (!pattern.MatchesClass(loaded.name)) continue;
    if (++searched > kMostClassesSearched) break;
    if (pattern.NamesOneClass())
      suggestions.merge(InheritedMethods(pattern, jvmti, jni, loaded.type));
    suggestions.merge(NearMethods(pattern, loaded.name, MethodsOfClass(jvmti, loaded.type)));
  }
  return AskWhetherMeant(searched == 0 ? NearClasses(pattern, classes) : suggestions);
}

}  // namespace prof
