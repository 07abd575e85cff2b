#include "host/java_probe_rules.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "base/text.h"

namespace prof {
namespace {

constexpr char kIsIntrinsic[] = "compiled code has the JVM's own version, which would skip a probe";
constexpr char kSwitchesThreads[] = "the JVM switches virtual threads in it";

// Later releases mark theirs with an annotation. Native ones are not listed.
constexpr struct {
  absl::string_view owner;
  absl::string_view methods;
} kJdk8Intrinsics[] = {
    {"java/lang/Object", "<init>("},
    {"java/lang/Math", "abs(D sin( cos( tan( atan2( sqrt( log( log10( pow( exp( min(I max(I"},
    {"java/lang/Math", "addExact( subtractExact( multiplyExact( *crementExact( negateExact("},
    {"java/lang/Boolean", "booleanValue( valueOf(Z"},
    {"java/lang/Byte", "byteValue( valueOf(B"},
    {"java/lang/Character", "charValue( valueOf(C reverseBytes("},
    {"java/lang/Short", "shortValue( valueOf(S reverseBytes("},
    {"java/lang/Integer", "intValue( valueOf(I reverseBytes( numberOf bitCount( toString(I)"},
    {"java/lang/Long", "longValue( valueOf(J reverseBytes( numberOf bitCount("},
    {"java/lang/Float", "floatValue( valueOf(F floatToIntBits("},
    {"java/lang/Double", "doubleValue( valueOf(D doubleToLongBits("},
    {"java/lang/String", "compareTo( equals( *(Ljava/lang/String;)V indexOf(Ljava/lang/String;)"},
    {"java/lang/StringBu*er", "<init>( append(C append(I append(Ljava/lang/String; toString("},
    {"java/lang/invoke/MethodHandleImpl", "profileBoolean("},
    {"java/lang/ref/Reference", "get("},
    {"java/math/BigInteger", "multiplyToLen( implSquareToLen( implMulAdd( implMontgomery"},
    {"java/nio/Buffer", "checkIndex(I)"},
    {"java/util/Arrays", "copyOf*Ljava/lang/Class;) equals([C"},
    {"sun/misc/Unsafe", "getAndAdd getAndSet"},
    {"sun/nio/cs/ISO_8859_1$Encoder", "*ncodeISOArray("},
    {"sun/security/provider/*", "implCompress0( implCompressMultiBlock0("},
    {"com/sun/crypto/provider/*", "implEncrypt implDecrypt implCrypt( processBlocks("},
};

bool IsJdk8Intrinsic(absl::string_view class_name, const ClassMethod& method) {
  for (const auto& [owner, methods] : kJdk8Intrinsics) {
    if (!MatchesStars(owner, class_name)) continue;
    const std::string signature = absl::StrCat(method.name, method.descriptor);
    for (const absl::string_view start : absl::StrSplit(methods, ' ')) {
      if (MatchesStars(absl::StrCat(start, "*"), signature)) return true;
    }
  }
  return false;
}

}  // namespace

const char* WhyNoProbeFor(uint16_t access) {
  if ((access & ClassMethod::kNative) != 0) return "it is native";
  if ((access & ClassMethod::kAbstract) == 0) return nullptr;
  return "it is abstract; name the classes that implement it";
}

const char* WhyNoProbeIn(const ClassFile& file, const ClassMethod& method, bool is_jdk_8) {
  if (const char* cause = WhyNoProbeFor(method.access)) return cause;
  if (method.name == "finalize" && method.descriptor == "()V" && method.bytecode_size() == 1)
    return "it is empty, and with a probe the JVM would finalize its objects";
  if (file.name() == "jdk/internal/vm/Continuation") return kSwitchesThreads;
  if (is_jdk_8 && IsJdk8Intrinsic(file.name(), method)) return kIsIntrinsic;
  for (const absl::string_view annotation : file.AnnotationsOf(method)) {
    if (MatchesStars("Ljdk/internal/*IntrinsicCandidate;", annotation)) return kIsIntrinsic;
    if (absl::StartsWith(annotation, "Ljdk/internal/vm/annotation/Jvmti")) return kSwitchesThreads;
  }
  return nullptr;
}

uint32_t MostBytesWithProbe(const ClassMethod& method) {
  constexpr uint32_t kLongestCompiled = 8000;
  return method.bytecode_size() <= kLongestCompiled ? kLongestCompiled : UINT16_MAX;
}

bool MayRunWhileMounting(absl::string_view class_name) {
  constexpr absl::string_view kPatterns[] = {"java/lang/*Thread", "java/lang/*Thread$*",
                                             "java/lang/System$*", "jdk/internal/vm/*",
                                             "jdk/internal/misc/*"};
  return std::ranges::any_of(
      kPatterns, [&](absl::string_view pattern) { return MatchesStars(pattern, class_name); });
}

}  // namespace prof
